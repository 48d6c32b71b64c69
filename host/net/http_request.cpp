// OpenSSL makes the connection and llhttp reads the answer. No whole client fits: CivetWeb's does
// not check the name in a certificate, Debian 12's cpp-httplib has a timeout for each read but none
// for a whole request, and libcurl would double the program's memory.
#include "host/net/http_request.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <future>
#include <memory>
#include <thread>

#include "host/net/socket.h"

namespace ibmedic {
namespace {

Error no_answer_within(Duration timeout) {
  return {Cause::timed_out, "no answer within " + format_duration(timeout)};
}

class Connection {
 public:
  explicit Connection(Duration timeout) : timeout_(timeout), deadline_(Clock::now() + timeout) {}

  Outcome open(const std::string& server, const std::optional<std::string>& ca_file) {
    chain_.reset(BIO_new_connect(server.c_str()));
    if (!chain_ || BIO_get_conn_hostname(chain_.get()) == nullptr)
      return failure("it names no host");
    BIO* const socket = chain_.get();
    BIO_set_nbio(socket, 1);
    if (ca_file) {
      if (Outcome added = add_tls(BIO_get_conn_hostname(socket), *ca_file); !added) return added;
    }
    if (repeat(socket, [&] { return BIO_do_connect(socket); }) <= 0)
      return is_late() ? problem() : failure("no connection can be made");
    ERR_clear_error();
    if (ca_file && repeat(chain_.get(), [&] { return BIO_do_handshake(chain_.get()); }) <= 0)
      return problem();
    return done;
  }

  Outcome send(std::string_view bytes) {
    while (!bytes.empty()) {
      const long sent = repeat(chain_.get(), [&] {
        return BIO_write(chain_.get(), bytes.data(), static_cast<int>(bytes.size()));
      });
      if (sent <= 0) return problem();
      bytes.remove_prefix(sent);
    }
    return done;
  }

  // Many servers close the socket without ending TLS first, so an error after the first bytes
  // counts as the end of the stream. The parser notices if that cuts the answer short.
  Result<std::string_view> receive() {
    const long size =
        repeat(chain_.get(), [&] { return BIO_read(chain_.get(), buffer_, sizeof buffer_); });
    if (size <= 0 && (is_late() || !has_received_)) return problem();
    has_received_ = true;
    return std::string_view(buffer_, std::max(size, 0L));
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool is_late() const { return Clock::now() >= deadline_; }

  Outcome add_tls(const char* host, const std::string& ca_file) {
    const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_client_method()),
                                                               SSL_CTX_free);
    if (!context || SSL_CTX_load_verify_locations(context.get(), ca_file.c_str(), nullptr) != 1)
      return failure(ca_file + " holds no certificate");
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
    BIO* const tls = BIO_new_ssl(context.get(), /*client=*/1);
    if (tls == nullptr) return problem();
    chain_.reset(BIO_push(tls, chain_.release()));
    BIO_get_ssl(tls, &session_);
    const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session_), host) == 1;
    if (!is_address &&
        (SSL_set1_host(session_, host) != 1 || SSL_set_tlsext_host_name(session_, host) != 1))
      return problem();
    return done;
  }

  // Repeats a call on the non-blocking socket until it succeeds, fails for good, or the deadline
  // passes.
  template <class Step>
  long repeat(BIO* bio, Step step) {
    while (!is_late()) {
      const long result = step();
      if (result > 0 || !BIO_should_retry(bio)) return result;
      wait_for_socket(static_cast<int>(BIO_get_fd(bio, nullptr)),
                      BIO_should_read(bio) ? SocketEvent::readable : SocketEvent::writable,
                      std::chrono::ceil<Duration>(deadline_ - Clock::now()));
    }
    return -1;
  }

  Error problem() const {
    if (is_late()) return no_answer_within(timeout_);
    if (const long verdict = session_ != nullptr ? SSL_get_verify_result(session_) : X509_V_OK;
        verdict != X509_V_OK)
      return failure(
          fmt::format("its certificate is refused: {}", X509_verify_cert_error_string(verdict)));
    const char* reason = ERR_reason_error_string(ERR_peek_last_error());
    return failure(reason != nullptr ? reason : "no HTTP answer came");
  }

  const Duration timeout_;
  const Clock::time_point deadline_;
  std::unique_ptr<BIO, void (*)(BIO*)> chain_{nullptr, BIO_free_all};
  SSL* session_ = nullptr;
  char buffer_[16384];
  bool has_received_ = false;
};

std::string message_of(const HttpRequest& request) {
  std::string_view host = request.server;
  if (!request.ca_file && host.ends_with(":80")) host.remove_suffix(3);
  std::string message = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n",
                                    request.method, request.target, host);
  if (request.method != "GET")
    message += fmt::format("Content-Length: {}\r\n", request.body.size());
  for (const std::string& header : request.headers) message += header + "\r\n";
  return message + "\r\n" + request.body;
}

Result<HttpResponse> exchange(const HttpRequest& request) {
  Connection connection(request.timeout);
  if (Outcome opened = connection.open(request.server, request.ca_file); !opened)
    return opened.error();
  if (Outcome sent = connection.send(message_of(request)); !sent) return sent.error();
  return read_http_response([&] { return connection.receive(); }, request.body_limit);
}

}  // namespace

Result<HttpResponse> send_request(const HttpRequest& request) {
  // OpenSSL must not tear itself down at exit, since a thread that was left behind may still use
  // it.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  std::packaged_task<Result<HttpResponse>()> task([request] {
    auto response = exchange(request);
    OPENSSL_thread_stop();  // A static OpenSSL on Windows does not notice that a thread ends.
    return response;
  });
  auto response = task.get_future();
  // Looking up a name cannot be interrupted, so the request has a thread that can be left behind.
  std::thread thread;
  try {
    thread = std::thread(std::move(task));
  } catch (const std::system_error& error) {
    return failure(error.what());
  }
  if (response.wait_for(request.timeout) != std::future_status::ready) {
    thread.detach();
    return no_answer_within(request.timeout);
  }
  thread.join();
  return response.get();
}

}  // namespace ibmedic
