#include "model/cable.h"

#include <fmt/core.h>

#include <cmath>

#include "base/stored.h"

namespace ibmedic {
namespace {

constexpr std::size_t cable_reason_limit = 512;

std::string celsius_text(double value) { return fmt::format("{:.1f} °C", value); }
std::string volts_text(double value) { return fmt::format("{:.3f} V", value); }
std::string current_text(double value) { return fmt::format("{:.1f} mA", value * 1e3); }

constexpr ModuleQuantity all_module_quantities[] = {
    {&CableModule::temperature, "temperature", "temperature", "celsius", false, celsius_text},
    {&CableModule::voltage, "voltage", "supply voltage", "volts", false, volts_text},
    {&CableModule::receive_power, "receive_power", "receive power", "watts", true, power_text},
    {&CableModule::transmit_power, "transmit_power", "transmit power", "watts", true, power_text},
    {&CableModule::bias, "bias", "laser bias", "amperes", true, current_text},
};

struct FallReason {
  unsigned first;
  unsigned last;
  std::string_view words;
};
constexpr FallReason fall_reasons[] = {
    {0, 0, "none"},
    {1, 1, "unknown"},
    {2, 2, "high error rate"},
    {3, 6, "lock lost"},
    {9, 9, "too many minor errors"},
    {10, 10, "retransmission timeout"},
    {11, 11, "heartbeat errors"},
    {12, 12, "credit watchdog"},
    {13, 13, "link integrity errors"},
    {14, 14, "buffer overrun"},
    {15, 15, "command"},
    {16, 16, "command with a high error rate"},
    {17, 17, "command"},
    {18, 18, "command with a high error rate"},
    {20, 20, "remote fault"},
    {21, 21, "other end began to train"},
    {22, 22, "command"},
    {23, 23, "cable unplugged"},
    {24, 24, "module unreadable"},
    {25, 25, "module too hot"},
    {26, 27, "module power"},
    {28, 30, "recovery from a high error rate"},
    {31, 31, "credit watchdog"},
    {32, 34, "other end switched off"},
    {35, 35, "other end too hot"},
    {36, 36, "other end switched off"},
    {37, 37, "other end reset"},
    {38, 38, "reset"},
};

// A file or a capture can hold anything, so what is read from it is put within bounds.
void describe_cable_text(Fields& fields, const char* key, std::string& text,
                         std::size_t limit = label_limit) {
  fields(key, text);
  if (std::string shown = printable(text, limit); shown != text) text = std::move(shown);
}

template <class T>
void describe_lanes(Fields& fields, const char* key, std::vector<T>& lanes) {
  fields(key, lanes);
  if (lanes.size() > lane_limit) lanes.resize(lane_limit);
}

}  // namespace

std::string FecBin::errors() const {
  return fewest == most ? std::to_string(most) : fmt::format("{}-{}", fewest, most);
}

std::string CableModule::text() const {
  const std::string name(trim(vendor + " " + part_number));
  return fmt::format("{}, serial number {}", name.empty() ? "unnamed" : name,
                     serial_number.empty() ? "unknown" : serial_number);
}

std::span<const ModuleQuantity> module_quantities() { return all_module_quantities; }

std::string power_text(double watts) {
  constexpr double darkness = 0.11e-6;  // just over -40 dBm, the least that a module reports
  return watts < darkness ? "no light" : fmt::format("{:.1f} dBm", 10 * std::log10(watts) + 30);
}

std::string fall_reason_text(unsigned code) {
  for (const FallReason& reason : fall_reasons) {
    if (code >= reason.first && code <= reason.last) return std::string(reason.words);
  }
  return fmt::format("code {}", code);
}

std::string fall_text(const LinkFall& fall, LinkEnd told_by) {
  const bool is_others = fall.blamed && fall.blamed != told_by && fall.other_ends_reason > 1;
  const std::string reason = fall_reason_text(is_others ? fall.other_ends_reason : fall.reason);
  if (!fall.blamed) return reason;
  return fmt::format("{}, at {} receiver", reason,
                     fall.blamed == LinkEnd::local ? "the card's" : "the far end's");
}

std::string LinkDiagnosis::text() const {
  return message.empty() ? fmt::format("code {}", code)
                         : fmt::format("{} (code {})", message, code);
}

// A stuck bus, a bad EEPROM, heat, a short circuit, three limits of power, and three faults of the
// module's state machines.
bool LinkDiagnosis::blames_module() const {
  constexpr unsigned codes[] = {1026, 1027, 1030, 1031, 1032, 1035, 1040, 1042, 1047, 1048};
  return contains(codes, code);
}

std::optional<double> CableDay::ratio_of(const std::optional<double>& errors) const {
  return errors && bits >= 1 ? std::optional(*errors / bits) : std::nullopt;
}

std::string_view name_of(CableObstacle obstacle) {
  switch (obstacle) {
    case CableObstacle::none: return "none";
    case CableObstacle::not_read: return "not_read";
    case CableObstacle::link_down: return "link_down";
    case CableObstacle::unsupported: return "unsupported";
    case CableObstacle::no_access: return "no_access";
    case CableObstacle::refused: return "refused";
    case CableObstacle::no_answer: return "no_answer";
  }
  return {};
}

void describe(Fields& fields, BitErrorCounts& counts) {
  fields("milliseconds", counts.milliseconds);
  fields("bits", counts.bits);
  describe_lanes(fields, "raw", counts.raw);
  fields("corrected", counts.corrected);
  fields("effective", counts.effective);
  fields("symbol", counts.symbol);
  fields("link_downs", counts.link_downs);
}

void describe(Fields& fields, BitErrorRatios& ratios) {
  fields("raw", ratios.raw);
  fields("effective", ratios.effective);
  fields("symbol", ratios.symbol);
  fields("worst_lane", ratios.worst_lane);
}

void describe(Fields& fields, FecBin& bin) {
  fields("fewest", bin.fewest);
  fields("most", bin.most);
  fields("blocks", bin.blocks);
}

void describe(Fields& fields, Retransmissions& blocks) {
  fields("received", blocks.received);
  fields("rejected", blocks.rejected);
  fields("sent", blocks.sent);
  fields("resent", blocks.resent);
}

void describe(Fields& fields, GaugeLimits& limits) {
  fields("low", limits.low);
  fields("high", limits.high);
}

void describe(Fields& fields, ModuleGauge& gauge) {
  describe_lanes(fields, "values", gauge.values);
  fields("limits", gauge.limits);
}

void describe(Fields& fields, CableModule& module) {
  describe_cable_text(fields, "type", module.type);
  describe_cable_text(fields, "vendor", module.vendor);
  describe_cable_text(fields, "part_number", module.part_number);
  describe_cable_text(fields, "serial_number", module.serial_number);
  fields("meters", module.meters);
  fields("has_failed", module.has_failed);
  for (const ModuleQuantity& quantity : all_module_quantities)
    fields(quantity.key, module.*quantity.gauge);
}

void describe(Fields& fields, LinkFall& fall) {
  fields("reason", fall.reason);
  fields("other_ends_reason", fall.other_ends_reason);
  fields("blamed", fall.blamed);
}

void describe(Fields& fields, LinkDiagnosis& diagnosis) {
  fields("code", diagnosis.code);
  describe_cable_text(fields, "message", diagnosis.message, cable_reason_limit);
}

void describe(Fields& fields, CableDay& day) {
  fields("day_ms", day.day);
  fields("bits", day.bits);
  fields("raw_errors", day.raw_errors);
  fields("symbol_errors", day.symbol_errors);
  describe_lanes(fields, "receive_power", day.receive_power);
}

void describe(Fields& fields, CableEnd& end) {
  fields("obstacle", end.obstacle);
  describe_cable_text(fields, "reason", end.reason, cable_reason_limit);
  fields("is_by_ethtool", end.is_by_ethtool);
  fields("read_at", end.read_at);
  fields("comparable_since", end.comparable_since);
  fields("counts", end.counts);
  fields("ratios", end.ratios);
  fields("averages", end.averages);
  describe_cable_text(fields, "fec", end.fec);
  fields("fec_histogram", end.fec_histogram);
  const auto overlaps = [](const FecBin& one, const FecBin& next) {
    return one.fewest > one.most || next.fewest <= one.most;
  };
  std::vector<FecBin>& bins = end.fec_histogram;
  if (std::adjacent_find(bins.begin(), bins.end(), overlaps) != bins.end()) bins.clear();
  fields("retransmissions", end.retransmissions);
  fields("module", end.module);
  fields("cable_widths", end.cable_rating.widths);
  fields("cable_speeds", end.cable_rating.speeds);
  fields("last_fall", end.last_fall);
  fields("diagnosis", end.diagnosis);
  fields("has_given_counts", end.has_given_counts);
  fields("has_given_module", end.has_given_module);
  fields("earlier", end.earlier);
}

void describe(Fields& fields, CableView& view) {
  fields("local", view.local);
  fields("peer", view.peer);
}

}  // namespace ibmedic
