#include "collectors/phy/record.h"

#include <numeric>

#include "host/host.h"
#include "host/state_file.h"

namespace ibmedic {
namespace {

using OptionalCount = std::optional<std::uint64_t>;

bool has_fallen(const OptionalCount& before, const OptionalCount& after) {
  return before && after && *after < *before;
}

// A link counts a burst of errors when it trains, and that says nothing of the cable.
bool can_be_compared(const CountsBaseline& baseline, const CableEnd& end, Duration now) {
  if (!end.counts || baseline.is_by_ethtool != end.is_by_ethtool || now <= baseline.read_at)
    return false;
  const BitErrorCounts& before = baseline.counts;
  const BitErrorCounts& after = *end.counts;
  for (const auto count :
       {&BitErrorCounts::milliseconds, &BitErrorCounts::bits, &BitErrorCounts::corrected,
        &BitErrorCounts::effective, &BitErrorCounts::symbol}) {
    if (has_fallen(before.*count, after.*count)) return false;
  }
  return before.link_downs == after.link_downs &&
         std::equal(before.raw.begin(), before.raw.end(), after.raw.begin(), after.raw.end(),
                    std::less_equal<>());
}

std::optional<double> count_between(const OptionalCount& before, const OptionalCount& after) {
  return before && after ? std::optional(static_cast<double>(*after - *before)) : std::nullopt;
}

std::optional<unsigned> lane_with_most(const std::vector<double>& errors) {
  const auto worst = std::max_element(errors.begin(), errors.end());
  if (errors.size() < 2 || *worst * 2 <= std::accumulate(errors.begin(), errors.end(), 0.0))
    return std::nullopt;
  return static_cast<unsigned>(worst - errors.begin());
}

// A fixed count of days is kept, whatever their age, so that a step of the clock loses none.
CableDay& day_in(std::vector<CableDay>& days, WallTime now) {
  const WallTime today = std::chrono::floor<std::chrono::days>(now);
  for (CableDay& day : days) {
    if (day.day == today) return day;
  }
  while (days.size() >= EndRecord::day_limit) days.erase(days.begin());
  return days.emplace_back(CableDay{today});
}

std::optional<CableDay> day_nearest_a_week_ago(const std::vector<CableDay>& days, WallTime now) {
  const WallTime today = std::chrono::floor<std::chrono::days>(now);
  const auto distance = [&](const CableDay& day) {
    return std::chrono::abs(today - day.day - 168h);
  };
  std::optional<CableDay> nearest;
  for (const CableDay& day : days) {
    if (day.day < today && (!nearest || distance(day) < distance(*nearest))) nearest = day;
  }
  return nearest;
}

void take_differences(EndRecord& record, const CountsBaseline& baseline,
                      const BitErrorCounts& after, CableEnd& end, double gbps) {
  const BitErrorCounts& before = baseline.counts;
  const double bits = count_between(before.bits, after.bits)
                          .value_or(gbps * 1e9 * to_seconds(end.read_at.steady - baseline.read_at));
  if (bits < 1) return;
  std::vector<double> lanes;
  for (std::size_t lane = 0; lane < after.raw.size(); ++lane)
    lanes.push_back(static_cast<double>(after.raw[lane] - before.raw[lane]));
  // Firmware that does not count by lane leaves the lanes at zero.
  const double of_lanes = std::accumulate(lanes.begin(), lanes.end(), 0.0);
  auto raw = count_between(before.corrected, after.corrected);
  if (of_lanes > 0 || (!raw && !lanes.empty())) raw = of_lanes;
  const auto symbol = count_between(before.symbol, after.symbol);

  const auto ratio = [&](const std::optional<double>& errors) {
    return errors ? std::optional(std::min(*errors / bits, 1.0)) : std::nullopt;
  };
  end.ratios = {ratio(raw), ratio(count_between(before.effective, after.effective)), ratio(symbol),
                lane_with_most(lanes)};
  CableDay& day = day_in(record.days, end.read_at.wall);
  day.bits += bits;
  if (raw) day.raw_errors = day.raw_errors.value_or(0) + *raw;
  if (symbol) day.symbol_errors = day.symbol_errors.value_or(0) + *symbol;
}

void follow_counts(EndRecord& record, CableEnd& end, double gbps) {
  if (!end.counts) return;
  const BitErrorCounts counts = *end.counts;
  const Duration now = end.read_at.steady;
  end.comparable_since = now;
  end.ratios.worst_lane = lane_with_most({counts.raw.begin(), counts.raw.end()});
  if (record.baseline && can_be_compared(*record.baseline, end, now)) {
    end.comparable_since = record.baseline->comparable_since;
    take_differences(record, *record.baseline, counts, end, gbps);
  }
  record.baseline = {counts, now, end.comparable_since, end.is_by_ethtool};
  record.has_given_counts = true;
}

void follow_light(EndRecord& record, const CableEnd& end) {
  if (!end.module || end.module->receive_power.values.empty()) return;
  const std::vector<double>& now = end.module->receive_power.values;
  std::vector<double>& lowest = day_in(record.days, end.read_at.wall).receive_power;
  if (lowest.size() != now.size()) lowest = now;
  for (std::size_t lane = 0; lane < now.size(); ++lane)
    lowest[lane] = std::min(lowest[lane], now[lane]);
}

StateFile<CableRecord> cable_file(const std::string& directory, std::string identity) {
  const auto is_awkward = [](char letter) {
    return !is_digit(letter) && (letter < 'a' || letter > 'z') && letter != '.';
  };
  std::replace_if(identity.begin(), identity.end(), is_awkward, '-');
  return {directory + "/cable-" + identity + ".json", {.size_limit = mebibyte}};
}

}  // namespace

void CableRecord::follow(CableView read, const Instant& now, double gbps) {
  bool is_new_cable = false;
  for (const LinkEnd end : every(LinkEnd())) {
    const std::string serial = read.at(end).serial_number();
    if (serial.empty()) continue;
    const std::string before = std::exchange(at(end).serial_number, serial);
    is_new_cable |= !before.empty() && before != serial;
  }
  for (const LinkEnd which : every(LinkEnd())) {
    EndRecord& record = at(which);
    CableEnd& end = read.at(which);
    // What either module sends is what the other receives, so both ends start afresh.
    if (is_new_cable) {
      record.baseline.reset();
      record.last.reset();
      record.days.clear();
    }
    end.read_at = now;
    follow_counts(record, end, gbps);
    follow_light(record, end);
    end.earlier = day_nearest_a_week_ago(record.days, now.wall);
    const bool had_module = record.last && record.last->module;
    end.has_given_counts = record.has_given_counts;
    end.has_given_module = end.module || had_module;
    if (end.is_read() && (end.module || !had_module)) record.last = end;
  }
  read_at = now;
  view = std::move(read);
}

void describe(Fields& fields, CableBackoff& backoff) {
  fields("was_answered", backoff.was_answered);
  fields("intervals", backoff.intervals);
  fields("since", backoff.since);
  fields("obstacle", backoff.obstacle);
  fields("reason", backoff.reason);
  backoff.reason = printable(backoff.reason, 256);
  backoff.intervals = std::clamp(backoff.intervals, 0, CableBackoff::longest);
}

void describe(Fields& fields, CountsBaseline& baseline) {
  fields("counts", baseline.counts);
  fields("read_at", baseline.read_at);
  fields("comparable_since", baseline.comparable_since);
  fields("is_by_ethtool", baseline.is_by_ethtool);
}

void describe(Fields& fields, EndRecord& record) {
  fields("rests", record.memory.backoffs);
  fields("local_port", record.memory.local_port);
  fields("numbers_tried", record.memory.numbers_tried);
  fields("baseline", record.baseline);
  fields("has_given_counts", record.has_given_counts);
  fields("last", record.last);
  fields("serial_number", record.serial_number);
  fields("days", record.days);
}

void describe(Fields& fields, CableRecord& record) {
  fields("node_guid", record.node_guid);
  fields("firmware_signs", record.firmware_fingerprint);
  fields("link_signs", record.link_fingerprint);
  fields("far_end", record.peer);
  fields("has_asked_peer", record.has_asked_peer);
  fields("read_at", record.read_at);
  fields("view", record.view);
  fields("local", record.local_end);
  fields("peer", record.peer_end);
}

CableRecord load_cable_record(const std::string& state_directory, const std::string& identity,
                              const std::string& node_guid) {
  if (state_directory.empty()) return {.node_guid = node_guid};
  CableRecord record = cable_file(state_directory, identity).load().or_empty();
  return record.node_guid == node_guid ? record : CableRecord{.node_guid = node_guid};
}

Outcome store_cable_record(const std::string& state_directory, const std::string& identity,
                           const CableRecord& record) {
  if (state_directory.empty()) return done;
  if (Outcome made = make_directories(state_directory); !made) return made;
  return cable_file(state_directory, identity).save(record);
}

}  // namespace ibmedic
