#include "host/net/http_client.h"

#include <civetweb.h>
#include <fmt/core.h>

#include <future>
#include <mutex>
#include <thread>

namespace ibmedic {
namespace {

using Clock = std::chrono::steady_clock;

Result<std::string> exchange(const HttpAddress& address, const std::string& request,
                             Duration timeout, std::size_t limit) {
  const auto deadline = Clock::now() + timeout;
  char problem[256] = "";
  const std::unique_ptr<mg_connection, void (*)(mg_connection*)> connection(
      mg_connect_client(address.host.c_str(), address.port, 0, problem, sizeof problem),
      mg_close_connection);
  if (!connection) return failure("no connection can be made");
  mg_write(connection.get(), request.data(), request.size());
  if (mg_get_response(connection.get(), problem, sizeof problem,
                      static_cast<int>(std::min<Duration>(timeout, 24h).count())) < 0) {
    return failure("no HTTP answer came");
  }
  const mg_response_info& response = *mg_get_response_info(connection.get());
  if (response.status_code != 200)
    return failure(fmt::format("the answer has the status {}", response.status_code));

  std::string body;
  char buffer[4096];
  for (int size = 0; (size = mg_read(connection.get(), buffer, sizeof buffer)) > 0;) {
    body.append(buffer, static_cast<std::size_t>(size));
    if (body.size() > limit) return invalid(fmt::format("the answer is over {} bytes", limit));
    if (Clock::now() > deadline) return Error{Cause::timed_out, "the answer came too slowly"};
  }
  if (response.content_length > static_cast<long long>(body.size()))
    return failure("the answer is cut short");
  return body;
}

}  // namespace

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
  static std::once_flag prepared;
  std::call_once(prepared, [] { mg_init_library(0); });

  std::string request = fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n", target,
                                    address.port == 80 ? address.host : address.text());
  for (const std::string& header : headers) request += header + "\r\n";
  request += "\r\n";

  // The library has no deadline for looking a name up or for connecting.
  std::packaged_task<Result<std::string>()> task(
      [=] { return exchange(address, request, timeout, limit); });
  auto answer = task.get_future();
  try {
    std::thread(std::move(task)).detach();
  } catch (const std::system_error& error) {
    return failure(error.what());
  }
  auto body = answer.wait_for(timeout) == std::future_status::ready
                  ? answer.get()
                  : Error{Cause::timed_out, "no answer within " + format_duration(timeout)};
  if (!body) return body.error().within(address.text());
  return body;
}

}  // namespace ibmedic
