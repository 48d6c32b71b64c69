#include "agent/ticket/cable_facts.h"

#include <fmt/core.h>

#include "agent/text/cable_summary.h"

namespace ibmedic {
namespace {

constexpr std::size_t cable_days_shown = 8;

class CableFacts {
 public:
  void add(std::string_view key, std::string_view label, const std::string& text) {
    if (!text.empty()) facts.push_back({key, label, printable(text, 1024)});
  }

  void add_module(const CableModule& module) {
    add("vendor", "Maker", module.vendor);
    add("part_number", "Part number", module.part_number);
    add("serial_number", "Serial number", module.serial_number);
    add("type", "Type", cable_kind_text(module));
    add("state", "State", module.has_failed ? "fault" : "");
    constexpr std::string_view labels[] = {"Temperature", "Voltage", "Receives", "Transmits",
                                           "Bias"};
    for (std::size_t index = 0; index < std::size(labels); ++index) {
      const ModuleQuantity& quantity = module_quantities()[index];
      add(quantity.key, labels[index], gauge_text(module, quantity));
    }
  }

  void add_errors(const CableEnd& end) {
    const auto with_ratio = [](const std::string& count, const std::optional<double>& ratio) {
      return count.empty() || !ratio ? count : count + " (ratio " + ratio_text(ratio) + ")";
    };
    const auto number = [](const std::optional<std::uint64_t>& count) {
      return count ? std::to_string(*count) : "";
    };
    const BitErrorCounts counts = end.counts.value_or(BitErrorCounts());
    Strings lanes;
    for (const std::uint64_t errors : counts.raw) lanes.push_back(std::to_string(errors));
    add("received_bits", "Bits received", number(counts.bits));
    add("raw_errors", "Raw errors",
        with_ratio(lanes.empty() ? number(counts.corrected) : join(lanes, ", "), end.ratios.raw));
    add("effective_errors", "After FEC",
        with_ratio(number(counts.effective), end.ratios.effective));
    add("symbol_errors", "Symbol errors", with_ratio(number(counts.symbol), end.ratios.symbol));
    add("fec", "FEC", end.fec);
    Strings bins;
    for (const FecBin& bin : end.fec_histogram) {
      if (bin.blocks > 0) bins.push_back(fmt::format("{}: {}", bin.errors(), bin.blocks));
    }
    add("fec_histogram", "FEC histogram", join(bins, ", "));
    if (const auto& blocks = end.retransmissions) {
      add("retransmissions", "Retransmitted",
          fmt::format("{} of {} sent; rejected {} of {} received", blocks->resent, blocks->sent,
                      blocks->rejected, blocks->received));
    }
  }

  TicketFacts facts;
};

std::string cable_day_text(const CableDay& day) {
  Strings parts;
  if (const auto raw = day.ratio_of(day.raw_errors)) parts.push_back("raw " + ratio_text(raw));
  if (day.symbol_errors) parts.push_back(fmt::format("symbol errors {:.0f}", *day.symbol_errors));
  Strings light;
  for (const double watts : day.receive_power) light.push_back(power_text(watts));
  if (!light.empty()) parts.push_back("received at least " + join(light, ", "));
  return format_time(day.day).substr(0, 10) + "  " + join(parts, "; ");
}

}  // namespace

std::vector<TicketCableEnd> cable_for_ticket(const CableView* view, const CableRecord* record) {
  std::vector<TicketCableEnd> ends;
  for (const LinkEnd which : every(LinkEnd())) {
    const CableEnd* now = view != nullptr ? &view->at(which) : nullptr;
    const bool is_current = now != nullptr && now->is_read();
    const CableEnd* last =
        record != nullptr && record->at(which).last ? &*record->at(which).last : nullptr;
    const CableEnd* end = is_current ? now : last;
    const std::string reason = now != nullptr ? now->reason : "it cannot be read now";
    if (end == nullptr) {
      if (now != nullptr) ends.push_back({which, {{"read_at", "Read at", failure(reason)}}});
      continue;
    }
    CableFacts made;
    made.add("read_at", "Read at", format_time(end->read_at.wall));
    if (!is_current) made.add("last_seen_because", "Last seen", "since then, " + reason);
    // The driver gives no module for IPoIB, but a read by MAD may have.
    if (end->module) {
      made.add_module(*end->module);
    } else if (last != nullptr && last->module) {
      made.add("last_module", "Last module", last->module->text());
    }
    made.add_errors(*end);
    if (end->last_fall) made.add("last_fall", "Last fall", fall_text(*end->last_fall, which));
    if (end->diagnosis) made.add("diagnosis", "Firmware says", end->diagnosis->text());
    TicketCableEnd& added = ends.emplace_back(TicketCableEnd{which, std::move(made.facts)});
    if (record == nullptr) continue;
    const std::span<const CableDay> days = record->at(which).days;
    for (const CableDay& day : days.last(std::min(days.size(), cable_days_shown)))
      added.days.push_back(cable_day_text(day));
  }
  return ends;
}

}  // namespace ibmedic
