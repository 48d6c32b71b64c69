#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/text.h"
#include "base/time.h"
#include "exporter/http/message.h"

struct mg_connection;
struct mg_context;
struct ssl_ctx_st;

namespace ibmedic {

// An HTTP server on CivetWeb. It compresses answers with gzip, and leaves all routing to the
// handler.
class HttpServer {
 public:
  using Handler = std::function<Response(const Request&)>;

  // Addresses are written as Prometheus exporters take them: ":10315", "[::1]:10315". If `tls` is
  // not null, every address accepts only TLS.
  static Result<std::unique_ptr<HttpServer>> start(const Strings& addresses, ssl_ctx_st* tls,
                                                   Handler handler);

  explicit HttpServer(Handler handler) : handler_(std::move(handler)) {}
  ~HttpServer();

  // The addresses that it listens on. A port of 0 is replaced by the one that the system chose.
  const Strings& addresses() const { return addresses_; }

  // Turns new requests away, and gives those under way a moment to end. The process may then
  // exit, without the two seconds that CivetWeb takes to stop its threads.
  void drain(Duration patience);

 private:
  static int answer(mg_connection* connection);

  Handler handler_;
  ssl_ctx_st* tls_ = nullptr;
  Strings addresses_;
  mg_context* context_ = nullptr;
  std::atomic<int> requests_{0};
  std::atomic<bool> draining_{false};
};

bool accepts_gzip(std::string_view accept_encoding);

}  // namespace ibmedic
