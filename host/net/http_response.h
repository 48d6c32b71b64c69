#pragma once

#include <memory>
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

// Reads one answer. It fails as soon as the body is larger than `body_limit`, or the headers are
// larger than 64 KiB.
class HttpResponseReader {
 public:
  explicit HttpResponseReader(std::size_t body_limit);
  ~HttpResponseReader();

  // Takes the next bytes of the connection, or no bytes at its end. Returns nothing while it needs
  // more.
  std::optional<Result<HttpResponse>> take(std::string_view bytes);
  std::size_t bytes_held() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ibmedic
