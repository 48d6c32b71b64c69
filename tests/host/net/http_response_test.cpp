#include "host/net/http_response.h"

#include "support/test.h"

namespace ibmedic {

TEST_CASE("An HTTP answer gives its status, its body, and a date only if that exists") {
  const auto dated = [](const std::string& date) {
    return parse_http_response("HTTP/1.0 429 Busy\r\ndate: " + date +
                               "\r\nRetry-After: 7\r\n\r\nbody");
  };
  const auto response = dated("Sun, 06 Nov 1994 08:49:37 GMT");
  REQUIRE(error_of(response) == "no error");
  CHECK(response->status == 429);
  CHECK(response->body == "body");
  CHECK(response->retry_after == 7s);
  CHECK(format_time(response->date.value_or(WallTime())) == "1994-11-06T08:49:37Z");
  for (const char* wrong : {"", "Sun, 31 Nov 1994 08:49:37 GMT", "Sun, 06 Now 1994 08:49:37 GMT",
                            "Sun, 06 Nov 1994 24:49:37 GMT", "Sun, 06 Nov 99999 08:49:37 GMT"})
    CHECK(!dated(wrong)->date);
  CHECK(error_of(parse_http_response("HTTP/1.0 200 OK\r\n")) == "the answer is no HTTP");
}

}  // namespace ibmedic
