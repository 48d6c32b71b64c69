#pragma once

#include <optional>
#include <string>

#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

struct HttpsRequest {
  std::string server;  // "host:port" or "[address]:port", perhaps after "https://"
  std::string ca_file;
  std::string method;
  std::string target;
  Strings headers;
  std::string body;
  Duration timeout{};
};

struct HttpsResponse {
  int status = 0;
  std::optional<WallTime> date;
  Duration retry_after{};
  std::string body;
};

// One request on a connection of its own, through no proxy. The server must have a certificate
// for its name or address from that CA and no other.
Result<HttpsResponse> https_request(const HttpsRequest& request);

}  // namespace ibmedic
