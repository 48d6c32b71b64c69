#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

struct HttpAddress {
  std::string host;
  int port = 80;

  // Takes "host", "host:port", or ":port" for this machine. Each may have "http://" in front.
  static Result<HttpAddress> parse(std::string_view text, int default_port);
  std::string text() const { return host + ":" + std::to_string(port); }
};

// Sends one GET without TLS through send_request(), and returns the body. Any status but 200 is an
// error. It returns within the timeout, whatever the other side does.
Result<std::string> http_get(const HttpAddress& address, const std::string& target,
                             const Strings& headers, Duration timeout, std::size_t limit);

}  // namespace ibmedic
