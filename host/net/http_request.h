#pragma once

#include <optional>
#include <string>

#include "base/text.h"
#include "host/net/http_response.h"
#include "host/net/tls_client.h"

namespace ibmedic {

struct HttpRequest {
  std::string server;  // "host:port" or "[address]:port"
  std::optional<TlsClient> tls;
  std::string method = "GET";
  std::string target;
  Strings headers;  // each as "Name: value"
  std::string body;
  Duration timeout{};          // for all of it, from looking the name up to the last byte
  std::size_t body_limit = 0;  // of the answer
};

// The program's one HTTP client. Each request has a connection of its own, uses no proxy and
// follows no redirect. Any number of threads may call it at once. For many requests, see
// send_requests().
Result<HttpResponse> send_request(const HttpRequest& request);

}  // namespace ibmedic
