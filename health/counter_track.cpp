#include "health/counter_track.h"

#include <algorithm>
#include <cmath>

#include "base/stored.h"

namespace ibmedic {
namespace {

// Each rise is capped, so that no sum of rises can overflow.
constexpr std::uint64_t largest_rise = std::uint64_t{1} << 48;

}  // namespace

std::uint64_t rise_between(std::uint64_t before, std::uint64_t after, bool wraps) {
  if (after >= before) return std::min(after - before, largest_rise);
  constexpr std::uint64_t top = std::uint64_t{1} << 32;
  constexpr std::uint64_t near = top / 16;
  const bool has_wrapped = wraps && before < top && before >= top - near && after < near;
  return has_wrapped ? top - before + after : std::min(after, largest_rise);
}

CounterTrack::Rise CounterTrack::follow(std::uint64_t value, Duration now, bool wraps) {
  const Rise rise{last ? last_at : now, now, last ? rise_between(*last, value, wraps) : 0};
  compared |= last && now > last_at;
  last = value;
  last_at = now;
  return rise;
}

void CounterTrack::add(const Rise& rise) {
  if (rise.amount == 0) return;
  rises.push_back(rise);
  while (rises.size() > rise_limit) {
    const auto span = [](auto first) { return (first + 1)->to - first->from; };
    auto closest = rises.begin();
    for (auto each = rises.begin(); each + 1 < rises.end(); ++each) {
      if (span(each) < span(closest)) closest = each;
    }
    *closest = {closest->from, (closest + 1)->to,
                std::min(closest->amount + (closest + 1)->amount, largest_rise)};
    rises.erase(closest + 1);
  }
}

void CounterTrack::forget_before(Duration time) {
  std::erase_if(rises, [&](const Rise& rise) { return rise.to < time; });
}

void CounterTrack::carry_over_reboot(Duration offset) {
  for (Rise& rise : rises) rise = {rise.from + offset, rise.to + offset, rise.amount};
  *this = {.rises = std::move(rises)};
}

std::uint64_t CounterTrack::since(Duration start) const {
  double total = 0;
  for (const Rise& rise : rises) {
    if (rise.to < start) continue;
    const double share =
        rise.from >= start ? 1 : to_seconds(rise.to - start) / to_seconds(rise.to - rise.from);
    total += share * static_cast<double>(std::min(rise.amount, largest_rise));
  }
  return static_cast<std::uint64_t>(std::llround(std::min(total, 1e18)));
}

void describe(Fields& fields, CounterTrack::Rise& rise) {
  fields("from", rise.from);
  fields("to", rise.to);
  fields("amount", rise.amount);
}

void describe(Fields& fields, CounterTrack& track) {
  fields("last", track.last);
  fields("last_at", track.last_at);
  fields("compared", track.compared);
  fields("rises", track.rises);
}

}  // namespace ibmedic
