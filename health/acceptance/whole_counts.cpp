#include "health/acceptance/whole_counts.h"

#include <fmt/core.h>

#include <numeric>
#include <set>

#include "base/words.h"
#include "health/checks/advice.h"
#include "health/checks/cable_words.h"
#include "health/checks/link_history.h"

namespace ibmedic {

Judge judge_kernel_fault, judge_overheating;

namespace acceptance {
namespace {

// Counts that are above zero. They are a fault once one of them has reached its limit.
struct Tally {
  Strings observed;
  Strings limits;
  bool is_fault = false;

  // A limit of 0 is switched off.
  void add(std::string_view counter, std::uint64_t count, std::uint64_t limit,
           std::string_view where = "") {
    if (count == 0 || limit == 0) return;
    observed.push_back(fmt::format("{} {}{}", counter, count, where));
    const std::string allowed = fmt::format("{} under {}", counter, limit);
    if (!contains(limits, allowed)) limits.push_back(allowed);
    is_fault |= count >= limit;
  }

  void report(Verdict& verdict, const std::string& subject, const std::string& lead,
              std::string_view keys, const std::string& advice) const {
    if (observed.empty()) return;
    verdict.report(
        {.subject = subject,
         .observed = join(observed, ", "),
         .expected = fmt::format("{} in all (checks.{})", join(limits, ", "), keys),
         .message = fmt::format("{}: {}.", lead, join(observed, ", ")),
         .advice = is_fault ? advice
                            : "That is within the limits. Accept the node if the count stays the "
                              "same under load.",
         .at_most = is_fault ? Severity::critical : Severity::info});
  }
};

std::uint64_t limit_of(const Node& node, const ErrorRule& rule) {
  return static_cast<std::uint64_t>(node.limits.error_limits.find(rule.counter)->second);
}

// The command that clears the counters of one end. Those of 64 bits take -x.
std::string perfquery_for(const SeenPort& seen, LinkEnd end) {
  const bool is_wide =
      end == LinkEnd::local ? seen.port.wide_errors : far_counters_of(seen)->wide_errors;
  std::string command = fmt::format("perfquery -R{} -C {} -P {}", is_wide ? " -x" : "",
                                    shell_word(seen.device.name), seen.port.number);
  if (end == LinkEnd::local) return command;
  const auto& address = seen.fabric->survey.peer_address;
  if (!address || !seen.fabric->peer) return command + " LID PORT";
  return fmt::format("{} {} {}", command, address->lid, seen.fabric->peer->port);
}

std::string advice_to_count_anew(const Node& node, const SeenPort& seen, bool has_own,
                                 bool has_far) {
  if (is_hosted(seen.device, seen.model)) return std::string(hosted_link_advice);
  const bool can_clear = takes_mads(seen.device, seen.port) && !node.snapshot.is_windows;
  Strings commands;
  if (has_own) commands.push_back("`" + perfquery_for(seen, LinkEnd::local) + "`");
  if (has_far) commands.push_back("`" + perfquery_for(seen, LinkEnd::peer) + "`");
  return fmt::format("{} Then {}, put load on the link, and check again.{}",
                     advice_for_bad_link(seen),
                     can_clear ? "clear the counts with " + join(commands, " and ") : "reboot",
                     has_far ? " The far end's counts can be older than this boot." : "");
}

// The far end's link_downed is left out, since each boot of this node adds to it.
void judge_falls(const Node& node, Verdict& verdict) {
  for (const SeenPort& seen : node.ports) {
    if (!is_link_up(seen.port)) continue;
    const std::uint64_t falls = falls_since_boot(node, seen).value_or(0);
    Tally tally;
    tally.add(downs_by_counter, falls, static_cast<std::uint64_t>(node.limits.flaps));
    tally.report(verdict, seen.subject, seen.link() + " has gone down since boot",
                 fmt::format("{}.flaps", name_of(CheckId::link_flapping)),
                 last_fall_words(node, seen) + advice_to_count_anew(node, seen, true, false));
  }
}

void judge_link_counts(const Node& node, Verdict& verdict) {
  for (const SeenPort& seen : node.ports) {
    if (!is_link_up(seen.port) || node.is_explained(seen.subject)) continue;
    Tally tally;
    // Returns true if that end has counted anything.
    const auto add_end = [&](const auto& count_of_counter, std::string_view where) {
      const std::size_t before = tally.observed.size();
      tally.add(symbol_errors, count_of_counter(symbol_errors),
                symbol_error_limit(node, seen.port.rate.or_empty()), where);
      for (const ErrorRule& rule : error_rules()) {
        if (!rule.is_transport)
          tally.add(rule.counter, count_of_counter(rule.counter), limit_of(node, rule), where);
      }
      return tally.observed.size() > before;
    };
    const AgentCounters* far = far_counters_of(seen);
    const auto at_card = [&](std::string_view name) {
      return seen.port.counters.or_empty().find(name).value_or(0);
    };
    const auto at_far_end = [&](std::string_view name) -> std::uint64_t {
      const auto found = far->values.find(std::string(name));
      return found == far->values.end() ? 0 : found->second;
    };
    const bool has_own = add_end(at_card, "");
    const bool has_far = far != nullptr && add_end(at_far_end, " at the far end");
    tally.report(verdict, seen.subject, seen.link() + " has counted errors",
                 name_of(CheckId::link_errors), advice_to_count_anew(node, seen, has_own, has_far));
  }
}

void judge_transport_counts(const Node& node, Verdict& verdict) {
  for (const SeenPort& seen : node.ports) {
    if (!seen.port.active() || node.is_explained(seen.subject) ||
        node.is_explained(seen.device.name))
      continue;
    Tally tally;
    for (const ErrorRule& rule : error_rules()) {
      const auto count = seen.port.hardware_counters.or_empty().find(rule.counter);
      if (rule.is_transport) tally.add(rule.counter, count.value_or(0), limit_of(node, rule));
    }
    tally.report(verdict, seen.subject, seen.link() + " has lost packets or connections since boot",
                 name_of(CheckId::link_errors),
                 "The fault can be anywhere on the path, and `ibmedic probe --hosts` tells this "
                 "port from its partners. A reboot clears the counts.");
  }
}

void judge_averages_of(const Node& node, const SeenPort& seen, const CableView& cable,
                       Verdict& verdict) {
  Strings observed;
  Strings expected;
  bool loses_data = false;
  for (const LinkEnd end : every(LinkEnd())) {
    const BitErrorRatios averages = averages_at(cable.at(end));
    const auto exceeds = [&](std::string_view kind, std::optional<double> ratio, double limit) {
      if (ratio.value_or(0) <= limit * (1 + 1e-9)) return false;
      observed.push_back(fmt::format("a {} error ratio of {:.1e} at {}{}", kind, ratio.value_or(0),
                                     end_words(end), module_words(cable, end)));
      const std::string allowed = fmt::format("a {} error ratio up to {:g}", kind, limit);
      if (!contains(expected, allowed)) expected.push_back(allowed);
      return true;
    };
    if (exceeds("symbol", averages.symbol, node.limits.long_errors.ratio)) {
      loses_data = true;
    } else {
      exceeds("raw bit", averages.raw, node.limits.raw_error_ratio);
    }
  }
  if (observed.empty()) return;
  verdict.report(
      {.subject = seen.subject,
       .observed = join(observed, "; "),
       .expected = join(expected, ", ") + " (checks.link_quality)",
       .message = fmt::format("Since its counters were cleared, {} has averaged {}.", seen.link(),
                              join(observed, ", and ")),
       .advice = fmt::format("{} Then clear that end's counters with `mlxlink --pc`, put load on "
                             "the link, and check again.",
                             advice_for_bad_link(seen)),
       .at_most = loses_data ? Severity::critical : Severity::warning});
}

void judge_averages(const Node& node, Verdict& verdict) {
  Strings young;
  for (const SeenPort& seen : node.ports) {
    const CableView* cable = cable_of(node, seen);
    if (cable == nullptr || !is_link_up(seen.port) || node.is_explained(seen.subject)) continue;
    judge_averages_of(node, seen, *cable, verdict);
    const auto is_young = [&](const CableEnd& end) {
      return end.counts && end.counts->bits &&
             static_cast<double>(*end.counts->bits) * node.limits.long_errors.ratio < 1;
    };
    if (is_young(cable->local) || is_young(cable->peer)) young.push_back(seen.subject);
  }
  if (young.empty()) return;
  verdict.note(
      fmt::format("Too few bits have crossed {} since the counters were cleared to prove a "
                  "symbol error ratio of {:g}. Check again when the links have been up for longer.",
                  join(young, ", "), node.limits.long_errors.ratio));
}

// The history has just followed these counters, and knows which of them are the card's.
void judge_pcie_counts(const Node& node, Verdict& verdict) {
  std::set<std::string> counted;
  for (const PciFunction* card : node.cards) {
    const auto record = node.history.cards.find(card->address);
    if (record == node.history.cards.end()) continue;
    Tally tally;
    for (const auto& [name, track] : record->second.pcie_errors) {
      const auto words = split_words(name);
      if (words.size() != 2 || !counted.insert(name).second) continue;
      const bool is_below = words[1] == fatal_below_root_port;
      tally.add(is_below ? "fatal" : words[1], track.last.value_or(0),
                words[1] == "correctable" ? node.limits.pcie_correctable : 1,
                fmt::format(" {} {}", is_below ? "below" : "at", words[0]));
    }
    const std::string subject = node.subject_of(*card);
    tally.report(verdict, subject, "The PCIe path of " + subject + " has counted errors since boot",
                 name_of(CheckId::pcie_errors),
                 "`dmesg | grep AER` names the device that reported them. Reseat the card and its "
                 "riser, or try another slot. A reboot clears the counts.");
  }
}

// The checks of the kernel's log are the usual ones, with windows that reach back to the boot.
constexpr StricterCheck stricter_rows[] = {
    {CheckId::kernel_fault, judge_kernel_fault},        {CheckId::pcie_errors, judge_pcie_counts},
    {CheckId::overheating, judge_overheating},          {CheckId::link_flapping, judge_falls},
    {CheckId::link_errors, judge_link_counts},          {CheckId::link_quality, judge_averages},
    {CheckId::transport_errors, judge_transport_counts}};

}  // namespace

std::span<const StricterCheck> stricter_checks() { return stricter_rows; }

// A virtual function's link_downed may never move, and IPoIB's carrier stands in. It changes two
// or three times until the interface is up, and twice for each fall.
std::optional<std::uint64_t> falls_since_boot(const Node& node, const SeenPort& seen) {
  const auto counted = link_downed_of(seen.port);
  if (counted && (!seen.is_virtual() || *counted > 0)) return counted;
  const IpoibInterface* interface =
      parent_interface_on(InterfacesByPort(node.snapshot), seen.device, seen.port);
  if (interface == nullptr) return std::nullopt;
  return (std::max<std::uint64_t>(*interface->carrier_changes, 2) - 2) / 2;
}

BitErrorRatios averages_at(const CableEnd& end) {
  BitErrorRatios averages = end.averages;
  if (!end.counts || end.counts->bits.value_or(0) == 0) return averages;
  const BitErrorCounts& counts = *end.counts;
  const auto bits = static_cast<double>(counts.bits.value_or(0));
  if (!averages.symbol && counts.symbol)
    averages.symbol = static_cast<double>(*counts.symbol) / bits;
  // Firmware that does not count by lane leaves the lanes at zero.
  const double raw = std::max(std::accumulate(counts.raw.begin(), counts.raw.end(), 0.0),
                              static_cast<double>(counts.corrected.value_or(0)));
  if (!averages.raw && (counts.corrected || !counts.raw.empty())) averages.raw = raw / bits;
  return averages;
}

const AgentCounters* far_counters_of(const SeenPort& seen) {
  if (seen.fabric == nullptr) return nullptr;
  const auto& counters = seen.fabric->survey.peer_counters;
  return counters ? &*counters : nullptr;
}

}  // namespace acceptance
}  // namespace ibmedic
