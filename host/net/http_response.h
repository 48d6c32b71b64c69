#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace ibmedic {

// A header that cannot be read counts as not sent.
struct HttpResponse {
  int status = 0;
  std::optional<WallTime> date;
  Duration retry_after{};  // an hour at most
  std::string body;
};

// Gives the next bytes of a connection, and none at its end. They last until the next call.
using ByteSource = std::function<Result<std::string_view>()>;

// Reads one answer. It holds no more than `body_limit` and 64 KiB of headers, whatever comes.
Result<HttpResponse> read_http_response(const ByteSource& source, std::size_t body_limit);

}  // namespace ibmedic
