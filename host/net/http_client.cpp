#include "host/net/http_client.h"

#include <fmt/core.h>

#include "host/net/http_request.h"

namespace ibmedic {

// A URL parser would not help here, because most of the forms, such as ":10315", are not URLs.
Result<HttpAddress> HttpAddress::parse(std::string_view text, int default_port) {
  const Error wrong = invalid(quote(text) + " is not an address, such as 127.0.0.1:8080");
  if (text.starts_with("http://")) text.remove_prefix(7);
  if (text.ends_with('/')) text.remove_suffix(1);
  const auto parts = split(text, ':');
  const std::uint64_t port = parts.size() == 2 ? parse_decimal(parts[1]).value_or(0) : default_port;
  const bool plain = to_lower(parts[0]).find_first_not_of(
                         "abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string::npos;
  if (text.empty() || parts.size() > 2 || !plain || port == 0 || port > 65535) return wrong;
  return HttpAddress{std::string(parts[0].empty() ? "127.0.0.1" : parts[0]),
                     static_cast<int>(port)};
}

Result<std::string> http_get(const HttpAddress& address, const std::string& target,
                             const Strings& headers, Duration timeout, std::size_t limit) {
  auto response = send_request({.server = address.text(),
                                .target = target,
                                .headers = headers,
                                .timeout = timeout,
                                .body_limit = limit});
  if (!response) return response.error().within(address.text());
  if (response->status != 200)
    return failure(
        fmt::format("{}: the answer has the status {}", address.text(), response->status));
  return std::move(response->body);
}

}  // namespace ibmedic
