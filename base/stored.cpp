#include "base/stored.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

// The bounds leave room for sums and differences, so that no stored number can overflow one.
Result<std::int64_t> read_bounded(const Json& json, std::int64_t bound) {
  auto number = json.integer();
  if (number && (*number > bound || *number < -bound)) return invalid("out of range");
  return number;
}

}  // namespace

void describe(Fields& fields, Instant& instant) {
  fields.required("wall_ms", instant.wall);
  fields.required("steady_ms", instant.steady);
}

namespace stored {

Outcome Room::take(std::size_t entries, std::size_t size_of_each) {
  constexpr std::size_t mebibytes = 48;
  taken_ += entries * size_of_each;
  if (taken_ <= mebibytes << 20) return done;
  return invalid(fmt::format("its entries would take more than the limit of {} MiB", mebibytes));
}

Result<Duration> read_milliseconds(const Json& json) {
  return read_bounded(json, most_milliseconds).then([](auto count) {
    return Result(Duration(count));
  });
}

Result<int> read_small_integer(const Json& json) {
  return read_bounded(json, 1 << 30).then([](auto value) {
    return Result(static_cast<int>(value));
  });
}

Result<Json> open_document(std::string_view text, int newest_version) {
  auto json = Json::parse(text);
  if (!json) return json;
  const auto version = (*json)["version"].integer();
  if (version.value_or(0) < 1) return invalid("it has no format version");
  if (*version > newest_version) {
    return failure(fmt::format("format version {} is from a newer ibmedic; this one reads up to {}",
                               *version, newest_version));
  }
  return json;
}

}  // namespace stored
}  // namespace ibmedic
