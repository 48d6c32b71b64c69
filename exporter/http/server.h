#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/text.h"
#include "base/time.h"
#include "exporter/http/message.h"
#include "host/net/lobby.h"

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
  // not null, every address accepts only TLS. Once started, it lasts as long as the process.
  static Result<std::unique_ptr<HttpServer>> start(const Strings& addresses, ssl_ctx_st* tls,
                                                   Handler handler);

  explicit HttpServer(Handler handler) : handler_(std::move(handler)) {}

  // The addresses that it listens on. A port of 0 is replaced by the one that the system chose.
  const Strings& addresses() const { return addresses_; }

  // Turns new requests away, and gives those under way a moment to end. The process may then
  // exit.
  void drain(Duration patience);

 private:
  static int answer(mg_connection* connection);
  Outcome open_lobby(std::size_t connections);
  void lend_thread(const mg_context* context, bool is_listening_thread);
  void enter(Lobby::Stage stage) const;
  Response answer(const Request& request);

  Handler handler_;
  ssl_ctx_st* tls_ = nullptr;
  Strings addresses_;
  // Without it, CivetWeb accepts the connections itself, and has all its threads at all times.
  std::unique_ptr<Lobby> lobby_;
  std::atomic<const mg_context*> context_ = nullptr;
  std::atomic<int> requests_{0};
  std::atomic<std::size_t> requests_without_probes_{0};
  std::atomic<bool> draining_{false};
};

bool accepts_gzip(std::string_view accept_encoding);

}  // namespace ibmedic
