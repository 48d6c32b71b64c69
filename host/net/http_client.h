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

  // "host", "host:port", ":port" for this machine, or any of them after "http://".
  static Result<HttpAddress> parse(std::string_view text, int default_port);
  std::string text() const { return host + ":" + std::to_string(port); }
};

// One plain GET, through no proxy and following no redirect. Any status but 200 is an error. It
// returns by the timeout, whatever the other side does.
Result<std::string> http_get(const HttpAddress& address, const std::string& target,
                             const Strings& headers, Duration timeout, std::size_t limit);

}  // namespace ibmedic
