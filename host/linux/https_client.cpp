// CivetWeb's client checks no name, and libcurl would double the program's memory.
#include "host/net/https_client.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <memory>

#include "host/host.h"
#include "host/net/http_response.h"

namespace ibmedic {
namespace {

constexpr std::size_t response_limit = 64 * mebibyte;

class Connection {
 public:
  explicit Connection(Duration timeout) : deadline_(system_now().steady + timeout) {}

  Outcome open(const std::string& server, const std::string& ca_file) {
    ERR_clear_error();
    if (!context_ || SSL_CTX_load_verify_locations(context_.get(), ca_file.c_str(), nullptr) != 1)
      return failure(ca_file + " holds no certificate");
    SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_min_proto_version(context_.get(), TLS1_2_VERSION);
    chain_.reset(BIO_new_ssl_connect(context_.get()));
    if (!chain_ || BIO_set_conn_hostname(chain_.get(), server.c_str()) != 1) return problem();
    BIO_get_ssl(chain_.get(), &session_);
    const char* host = BIO_get_conn_hostname(chain_.get());
    if (host == nullptr) return failure("it names no host");
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session_), host) != 1 &&
        (SSL_set1_host(session_, host) != 1 || SSL_set_tlsext_host_name(session_, host) != 1))
      return problem();
    ERR_clear_error();
    BIO_set_nbio(chain_.get(), 1);
    return repeat([&] { return BIO_do_handshake(chain_.get()); }) > 0 ? Outcome(done) : problem();
  }

  Result<std::string> exchange(std::string_view request) {
    while (!request.empty()) {
      const long sent = repeat([&] {
        return BIO_write(chain_.get(), request.data(), static_cast<int>(request.size()));
      });
      if (sent <= 0) return problem();
      request.remove_prefix(sent);
    }
    std::string response;
    char buffer[16384];
    for (long size = 0;
         (size = repeat([&] { return BIO_read(chain_.get(), buffer, sizeof buffer); })) > 0;) {
      if (response.append(buffer, size).size() > response_limit)
        return failure("the answer is too large");
    }
    return is_late() || response.empty() ? Result<std::string>(problem()) : response;
  }

 private:
  bool is_late() const { return system_now().steady >= deadline_; }

  template <class Step>
  long repeat(Step step) {
    while (!is_late()) {
      const long result = step();
      if (result > 0 || !BIO_should_retry(chain_.get())) return result;
      pollfd wanted{static_cast<int>(BIO_get_fd(chain_.get(), nullptr)),
                    static_cast<short>(BIO_should_read(chain_.get()) ? POLLIN : POLLOUT), 0};
      ::poll(&wanted, 1, static_cast<int>(std::max(deadline_ - system_now().steady, 0ms).count()));
    }
    return -1;
  }

  Error problem() const {
    if (is_late()) return {Cause::timed_out, "no answer in time"};
    if (const long verdict = session_ != nullptr ? SSL_get_verify_result(session_) : X509_V_OK;
        verdict != X509_V_OK)
      return failure(
          fmt::format("its certificate is refused: {}", X509_verify_cert_error_string(verdict)));
    const char* reason = ERR_reason_error_string(ERR_peek_last_error());
    return failure(reason != nullptr ? reason : "the connection failed");
  }

  const Duration deadline_;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_{SSL_CTX_new(TLS_client_method()),
                                                        SSL_CTX_free};
  std::unique_ptr<BIO, void (*)(BIO*)> chain_{nullptr, BIO_free_all};
  SSL* session_ = nullptr;
};

}  // namespace

Result<HttpsResponse> https_request(const HttpsRequest& request) {
  std::string server = request.server.substr(request.server.starts_with("https://") ? 8 : 0);
  if (server.ends_with('/')) server.pop_back();
  if (server.ends_with(']') || !has_text(server, ":")) server += ":443";
  Connection connection(request.timeout);
  // To HTTP/1.0 a server sends no chunks, and ends its answer by closing.
  return connection.open(server, request.ca_file)
      .then([&](auto /*opened*/) {
        return connection.exchange(
            fmt::format("{} {} HTTP/1.0\r\nHost: {}\r\nContent-Length: {}\r\n{}\r\n\r\n{}",
                        request.method, request.target, server, request.body.size(),
                        join(request.headers, "\r\n"), request.body));
      })
      .then(parse_http_response);
}

}  // namespace ibmedic
