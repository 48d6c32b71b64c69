#include "host/net/http_response.h"

#include "host/host.h"
#include "support/test.h"

namespace ibmedic {
namespace {

// Hands the text to the parser in pieces of the given size, as a slow connection would.
Result<HttpResponse> parse_http_response(std::string_view text, std::size_t piece_size = mebibyte,
                                         std::size_t body_limit = 100) {
  HttpResponseReader reader(body_limit);
  for (;; text.remove_prefix(std::min(piece_size, text.size()))) {
    if (auto outcome = reader.take(text.substr(0, piece_size))) return *outcome;
  }
}

}  // namespace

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

TEST_CASE("An HTTP answer reads the same in any pieces, and no part of it passes for the whole") {
  const std::string head = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nRetry-After: 12\r\n";
  for (const std::string& text :
       {head + "Content-Length: 5\r\n\r\nhello",
        head + "Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"}) {
    for (std::size_t size = 1; size < text.size(); ++size) {
      const auto response = parse_http_response(text, size);
      REQUIRE(error_of(response) == "no error");
      REQUIRE((response->status == 200 && response->body == "hello"));
      REQUIRE(response->retry_after == 12s);
      REQUIRE(parse_http_response(text.substr(0, size)).failed());
    }
  }
}

TEST_CASE("An HTTP answer may fill its size limits, but not pass them") {
  const std::string start = "HTTP/1.1 200 OK\r\n";
  CHECK(parse_http_response(start + "\r\n" + std::string(100, 'x'), 7));
  CHECK(error_of(parse_http_response(start + "\r\n" + std::string(101, 'x'), 7)) ==
        "the answer is over 100 bytes");
  CHECK(parse_http_response(start + "A: " + std::string(65535, 'x') + "\r\n\r\n"));
  CHECK(error_of(parse_http_response(start + "A: " + std::string(65536, 'x') + "\r\n\r\n")) ==
        "the answer's headers are over 65536 bytes");
}

}  // namespace ibmedic
