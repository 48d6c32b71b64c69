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

// Returns the next bytes of a connection, or no bytes at its end. They are valid until the next
// call.
using ByteSource = std::function<Result<std::string_view>()>;

// Reads one answer. It fails as soon as the body is larger than `body_limit`, or the headers are
// larger than 64 KiB.
Result<HttpResponse> read_http_response(const ByteSource& source, std::size_t body_limit);

}  // namespace ibmedic
