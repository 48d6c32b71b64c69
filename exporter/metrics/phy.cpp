#include <fmt/core.h>

#include "exporter/metrics/families.h"

namespace ibmedic {
namespace {

struct LabelledEnd {
  std::string_view device;
  std::string_view port;
  std::string_view end;
  const CableEnd& read;
};

// A lane's number as a label's value.
std::string_view lane_label(std::size_t lane) {
  return std::string_view("01234567").substr(lane, 1);
}

void add_phy_state(const std::vector<LabelledEnd>& ends, Exposition& out) {
  auto unknown = out.gauge("ib_phy_unknown", {"device", "port", "end", "reason"},
                           "1 for an end of the cable that has no values, with the reason.");
  auto time = out.gauge("ib_phy_read_timestamp_seconds", {"device", "port", "end", "source"},
                        "When that end was read, by `mad` or by `ethtool`.");
  auto fall = out.gauge("ib_phy_last_down_info",
                        {"device", "port", "end", "reason", "other_end_reason", "blamed"},
                        "Why the link last went down, and whose receiver gave up: `local`, `peer` "
                        "or `unknown`.");
  auto diagnosis = out.gauge("ib_phy_diagnosis_info", {"device", "port", "end", "code", "message"},
                             "What the firmware says of the link. Its code is 0 for a sound one.");
  for (const auto& [device, port, end, read] : ends) {
    if (!read.is_read()) {
      unknown.add({device, port, end, name_of(read.obstacle)}, 1);
      continue;
    }
    time.add({device, port, end, read.is_by_ethtool ? "ethtool" : "mad"},
             to_seconds(read.read_at.wall.time_since_epoch()));
    if (const auto& last = read.last_fall) {
      fall.add({device, port, end, fall_reason_text(last->reason),
                fall_reason_text(last->other_ends_reason),
                last->blamed ? name_of(*last->blamed) : "unknown"},
               1);
    }
    if (const auto& said = read.diagnosis)
      diagnosis.add({device, port, end, std::to_string(said->code), printable(said->message)}, 1);
  }
}

void add_phy_errors(const std::vector<LabelledEnd>& ends, Exposition& out) {
  const Labels labels{"device", "port", "end"};
  auto bits = out.counter("ib_phy_received_bits_total", labels, "Bits that this end has received.");
  auto raw = out.counter("ib_phy_raw_errors_total", {"device", "port", "end", "lane"},
                         "Wrong bits before forward error correction (FEC).");
  auto corrected =
      out.counter("ib_phy_corrected_errors_total", labels, "Wrong bits that FEC has corrected.");
  auto effective = out.counter("ib_phy_effective_errors_total", labels, "Errors left after FEC.");
  auto symbol = out.counter("ib_phy_symbol_errors_total", labels,
                            "Errors left after FEC and retransmission.");
  auto ratio = out.gauge("ib_phy_bit_error_ratio", {"device", "port", "end", "stage"},
                         "`raw`, `effective` or `symbol` errors for each bit, between the last two "
                         "reads; the firmware's own average until there are two.");
  for (const auto& [device, port, end, read] : ends) {
    if (!read.counts) continue;
    bits.add({device, port, end}, read.counts->bits);
    for (std::size_t lane = 0; lane < read.counts->raw.size(); ++lane)
      raw.add({device, port, end, lane_label(lane)}, static_cast<double>(read.counts->raw[lane]));
    corrected.add({device, port, end}, read.counts->corrected);
    effective.add({device, port, end}, read.counts->effective);
    symbol.add({device, port, end}, read.counts->symbol);
    ratio.add({device, port, end, "raw"}, read.ratios.raw);
    ratio.add({device, port, end, "effective"}, read.ratios.effective);
    ratio.add({device, port, end, "symbol"}, read.ratios.symbol);
  }
}

void add_phy_correction(const std::vector<LabelledEnd>& ends, Exposition& out) {
  auto fec = out.gauge("ib_phy_fec_info", {"device", "port", "end", "mode"}, "The FEC in use.");
  auto histogram = out.counter("ib_phy_fec_blocks_total", {"device", "port", "end", "errors"},
                               "FEC blocks, by how many wrong symbols they had.");
  auto blocks = out.counter("ib_phy_retransmission_blocks_total", {"device", "port", "end", "kind"},
                            "Blocks `received`, `rejected`, `sent` and `resent`, on a link with "
                            "physical layer retransmission.");
  for (const auto& [device, port, end, read] : ends) {
    if (!read.fec.empty()) fec.add({device, port, end, read.fec}, 1);
    for (const FecBin& bin : read.fec_histogram)
      histogram.add({device, port, end, bin.errors()}, static_cast<double>(bin.blocks));
    if (!read.retransmissions) continue;
    const auto& [received, rejected, sent, resent] = *read.retransmissions;
    for (const auto& [kind, count] : {std::pair("received", received),
                                      {"rejected", rejected},
                                      {"sent", sent},
                                      {"resent", resent}})
      blocks.add({device, port, end, kind}, static_cast<double>(count));
  }
}

struct GaugeFamilies {
  std::string name;
  std::string help;
  std::string limit_name;
  std::string limit_help;
};

const GaugeFamilies& families_of(const ModuleQuantity& quantity) {
  static const auto all = [] {
    std::vector<GaugeFamilies> made;
    for (const ModuleQuantity& each : module_quantities()) {
      made.push_back({fmt::format("ib_cable_{}_{}", each.key, each.unit),
                      fmt::format("The module's {}.", each.words),
                      fmt::format("ib_cable_{}_limit_{}", each.key, each.unit),
                      fmt::format("The `low` and the `high` {} at which it raises its own alarm.",
                                  each.words)});
    }
    return made;
  }();
  return all[&quantity - module_quantities().data()];
}

void add_module_gauge(const std::vector<LabelledEnd>& ends, const ModuleQuantity& quantity,
                      Exposition& out) {
  const GaugeFamilies& names = families_of(quantity);
  auto values = quantity.is_by_lane
                    ? out.gauge(names.name, {"device", "port", "end", "lane"}, names.help)
                    : out.gauge(names.name, {"device", "port", "end"}, names.help);
  auto limits = out.gauge(names.limit_name, {"device", "port", "end", "limit"}, names.limit_help);
  for (const auto& [device, port, end, read] : ends) {
    if (!read.module) continue;
    const ModuleGauge& gauge = (*read.module).*quantity.gauge;
    if (gauge.values.empty()) continue;
    if (!quantity.is_by_lane) values.add({device, port, end}, gauge.values[0]);
    for (std::size_t lane = 0; quantity.is_by_lane && lane < gauge.values.size(); ++lane)
      values.add({device, port, end, lane_label(lane)}, gauge.values[lane]);
    if (!gauge.limits) continue;
    limits.add({device, port, end, "low"}, gauge.limits->low);
    limits.add({device, port, end, "high"}, gauge.limits->high);
  }
}

void add_cable_modules(const std::vector<LabelledEnd>& ends, Exposition& out) {
  auto info = out.gauge(
      "ib_cable_info", {"device", "port", "end", "vendor", "part_number", "serial_number", "type"},
      "The module at that end: `copper`, `active_cable`, `transceiver` or `unknown`.");
  auto length = out.gauge("ib_cable_length_meters", {"device", "port", "end"},
                          "The cable's length, where the module gives one.");
  for (const auto& [device, port, end, read] : ends) {
    if (!read.module) continue;
    const CableModule& module = *read.module;
    info.add(
        {device, port, end, module.vendor, module.part_number, module.serial_number, module.type},
        1);
    length.add({device, port, end}, module.meters);
  }
  for (const ModuleQuantity& quantity : module_quantities()) add_module_gauge(ends, quantity, out);
}

}  // namespace

void add_phy_metrics(const Snapshot& snapshot, Exposition& out) {
  std::vector<LabelledEnd> ends;
  for (const auto& [subject, view] : snapshot.cables.or_empty()) {
    const std::string_view name = subject;
    const auto colon = name.rfind(':');
    for (const LinkEnd end : every(LinkEnd()))
      ends.push_back({name.substr(0, colon), name.substr(colon + 1), name_of(end), view.at(end)});
  }
  add_phy_state(ends, out);
  add_phy_errors(ends, out);
  add_phy_correction(ends, out);
  add_cable_modules(ends, out);
}

}  // namespace ibmedic
