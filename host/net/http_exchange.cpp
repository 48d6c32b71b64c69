// OpenSSL makes the connection and llhttp reads the answer. No whole client fits: CivetWeb's does
// not check the name in a certificate, Debian 12's cpp-httplib has a timeout for each read but none
// for a whole request, and libcurl would double the program's memory.
#include "host/net/http_exchange.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <system_error>

namespace ibmedic {
namespace {

// A server that never pauses must not keep the others from their turn.
constexpr int reads_in_a_turn = 16;

std::string message_of(const HttpRequest& request) {
  std::string_view host = request.server;
  if (!request.tls && host.ends_with(":80")) host.remove_suffix(3);
  std::string message = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n",
                                    request.method, request.target, host);
  if (request.method != "GET")
    message += fmt::format("Content-Length: {}\r\n", request.body.size());
  for (const std::string& header : request.headers) message += header + "\r\n";
  return message + "\r\n" + request.body;
}

}  // namespace

HttpExchange::HttpExchange(const HttpRequest& request, ServerAddresses addresses)
    : request_(request),
      addresses_(std::move(addresses)),
      next_address_(addresses_.list.get()),
      chain_(nullptr, BIO_free_all),
      unsent_(message_of(request)),
      reader_(request.body_limit) {}

HttpExchange::Step HttpExchange::advance() {
  // OpenSSL keeps the errors of all connections in one queue.
  ERR_clear_error();
  if (stage_ == Stage::starting) return connect_to_next(0);
  if (stage_ == Stage::connecting) {
    if (const int error = BIO_sock_error(socket_); error != 0) return connect_to_next(error);
    if (const Outcome added = request_.tls ? add_tls() : done; !added) return added.error();
    stage_ = request_.tls ? Stage::greeting : Stage::sending;
  }
  if (stage_ == Stage::greeting) {
    if (BIO_do_handshake(chain_.get()) <= 0) return must_wait() ? Step() : Step(problem());
    stage_ = Stage::sending;
  }
  while (!unsent_.empty()) {
    const int sent = BIO_write(chain_.get(), unsent_.data(), static_cast<int>(unsent_.size()));
    if (sent <= 0) return must_wait() ? Step() : Step(problem());
    unsent_.erase(0, sent);
  }
  event_ = SocketEvent::readable;
  return std::exchange(stage_, Stage::receiving) == Stage::receiving ? receive() : Step();
}

HttpExchange::Step HttpExchange::connect_to_next(int last_error) {
  stage_ = Stage::connecting;
  while (const auto* address = static_cast<const BIO_ADDRINFO*>(next_address_)) {
    next_address_ = BIO_ADDRINFO_next(address);
    chain_.reset();
    ERR_clear_error();
    socket_ = BIO_socket(BIO_ADDRINFO_family(address), stream_socket, 0, 0);
    if (socket_ >= 0) {
      chain_.reset(BIO_new_socket(socket_, BIO_CLOSE));
      // A connection that is under way fails without an error.
      if (BIO_connect(socket_, BIO_ADDRINFO_address(address), BIO_SOCK_NONBLOCK) == 1 ||
          ERR_peek_error() == 0)
        return std::nullopt;
    }
    last_error = ERR_GET_REASON(ERR_peek_error());
  }
  return failure("no connection can be made: " + std::system_category().message(last_error));
}

Outcome HttpExchange::add_tls() {
  BIO* const tls = BIO_new_ssl(request_.tls->context.get(), /*client=*/1);
  if (tls == nullptr) return problem();
  chain_.reset(BIO_push(tls, chain_.release()));
  SSL* session = nullptr;
  BIO_get_ssl(tls, &session);
  const std::string& other_name = request_.tls->server_name;
  const char* name = (other_name.empty() ? addresses_.host : other_name).c_str();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name) != 1 &&
      (SSL_set1_host(session, name) != 1 || SSL_set_tlsext_host_name(session, name) != 1))
    return problem();
  return done;
}

// Many servers close the socket without ending TLS first, so an error after the first bytes counts
// as the end of the stream. The reader notices if that cuts the answer short.
HttpExchange::Step HttpExchange::receive() {
  char buffer[16384];  // It holds a whole record of TLS, so nothing stays behind in OpenSSL.
  for (int turn = 0; turn < reads_in_a_turn; ++turn) {
    const int size = BIO_read(chain_.get(), buffer, sizeof buffer);
    if (size <= 0 && must_wait()) break;
    if (size <= 0 && !has_received_) return problem();
    has_received_ = true;
    if (Step outcome = reader_.take(std::string_view(buffer, std::max(size, 0)))) return outcome;
  }
  return std::nullopt;
}

bool HttpExchange::must_wait() {
  event_ = BIO_should_read(chain_.get()) ? SocketEvent::readable : SocketEvent::writable;
  return BIO_should_retry(chain_.get());
}

Error HttpExchange::problem() const {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  SSL* session = nullptr;
  if (request_.tls) BIO_get_ssl(chain_.get(), &session);
  if (const long verdict = session != nullptr ? SSL_get_verify_result(session) : X509_V_OK;
      verdict != X509_V_OK)
    return failure(
        fmt::format("its certificate is refused: {}", X509_verify_cert_error_string(verdict)));
  if (stage_ == Stage::greeting)
    return failure(
        fmt::format("TLS cannot be set up: {}", reason != nullptr ? reason : "it hangs up"));
  return failure(reason != nullptr ? reason : "no HTTP answer came");
}

}  // namespace ibmedic
