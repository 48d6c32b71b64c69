#pragma once

#include <memory>
#include <optional>

#include "host/net/http_request.h"
#include "host/net/name_lookup.h"
#include "host/net/socket.h"

struct bio_st;

namespace ibmedic {

// One request and its answer, on a connection of their own. No call blocks.
class HttpExchange {
 public:
  // The request must outlive the exchange.
  HttpExchange(const HttpRequest& request, ServerAddresses addresses);

  // Does what can be done now. Until there is an outcome, call it again when awaited() is ready.
  std::optional<Result<HttpResponse>> advance();

  SocketWait awaited() const { return {socket_, event_}; }
  std::size_t bytes_held() const { return reader_.bytes_held(); }

 private:
  enum class Stage { starting, connecting, greeting, sending, receiving };
  using Step = std::optional<Result<HttpResponse>>;

  Step connect_to_next(int last_error);
  Outcome add_tls();
  Step receive();
  bool must_wait();
  Error problem() const;

  const HttpRequest& request_;
  ServerAddresses addresses_;
  const void* next_address_;
  Stage stage_ = Stage::starting;
  int socket_ = -1;
  SocketEvent event_ = SocketEvent::writable;
  std::unique_ptr<bio_st, void (*)(bio_st*)> chain_;
  std::string unsent_;
  HttpResponseReader reader_;
  bool has_received_ = false;
};

}  // namespace ibmedic
