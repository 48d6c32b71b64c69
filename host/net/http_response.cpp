#include "host/net/http_response.h"

namespace ibmedic {
namespace {

// "Sun, 06 Nov 1994 08:49:37 GMT"
std::optional<WallTime> parse_date(std::string_view text) {
  constexpr std::string_view months[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                         "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
  const auto words = split_words(text);
  if (words.size() < 5) return std::nullopt;
  const auto clock = split(words[4], ':');
  if (clock.size() != 3) return std::nullopt;
  bool in_range = true;
  const auto number = [&](std::string_view digits, std::uint64_t most) {
    const std::uint64_t value = parse_decimal(digits).value_or(most + 1);
    in_range &= value <= most;
    return in_range ? static_cast<int>(value) : 0;
  };
  const auto month = std::find(std::begin(months), std::end(months), words[2]) - months + 1;
  const auto date =
      std::chrono::year(number(words[3], 9999)) / static_cast<int>(month) / number(words[1], 31);
  const Duration time =
      1h * number(clock[0], 23) + 1min * number(clock[1], 59) + 1s * number(clock[2], 60);
  if (!in_range || !date.ok()) return std::nullopt;
  return std::chrono::sys_days(date) + time;
}

}  // namespace

Result<HttpsResponse> parse_http_response(std::string_view text) {
  const auto head_end = text.find("\r\n\r\n");
  const auto lines = split(text.substr(0, head_end), '\n');
  const auto first = split_words(lines[0]);
  if (head_end == std::string_view::npos || first.size() < 2 ||
      parse_decimal(first[1]).value_or(1000) > 999)
    return failure("the answer is no HTTP");
  HttpsResponse response{.status = static_cast<int>(*parse_decimal(first[1])),
                         .body = std::string(text.substr(head_end + 4))};
  for (const std::string_view line : lines) {
    const std::string name = to_lower(line.substr(0, line.find(':')));
    const std::string_view value = line.substr(line.find(':') + 1);
    if (name == "retry-after")
      response.retry_after =
          std::chrono::seconds(std::min<std::uint64_t>(parse_decimal(value).value_or(0), 3600));
    if (name == "date") response.date = parse_date(value);
  }
  return response;
}

}  // namespace ibmedic
