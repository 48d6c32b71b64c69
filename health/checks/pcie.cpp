// The path between a card and the processor.
#include <fmt/core.h>

#include <set>

#include "base/words.h"
#include "health/check.h"

namespace ibmedic {
namespace {

template <class T>
std::optional<T> lesser(const Reading<T>& one, const Reading<T>& other) {
  if (one && other) return std::min(*one, *other);
  if (one || other) return one ? *one : *other;
  return std::nullopt;
}

struct Link {
  double speed = 0;
  unsigned width = 0;

  std::string text() const { return fmt::format("{:g} GT/s x{}", speed, width); }
  // The first two generations spend two bits in ten on encoding, and later ones two in 130.
  double gbps() const { return speed * width * (speed < 8 ? 0.8 : 128.0 / 130); }
};

struct Hop {
  const PcieEnd& lower;
  Link actual;
  Link possible;
};

// The devices on a path pair up into links: the card with a switch's downstream port, and the
// switch's upstream port with the root port. A link can reach only the speed and width that both of
// its ends support.
std::vector<Hop> hops_of(const PciFunction& card) {
  std::vector<Hop> hops;
  const auto& path = card.path;
  for (std::size_t index = 0; index < path.size(); index += 2) {
    const PcieEnd& lower = path[index];
    const PcieEnd& upper =
        path[index + 1 < path.size() || index == 0 ? std::min(index + 1, path.size() - 1)
                                                   : index - 1];
    // A virtual function has no link of its own, whatever the bridge above it says.
    if (!lower.speed || !lower.width || !lower.max_speed || !lower.max_width) continue;
    hops.push_back(
        {lower,
         {*lesser(lower.speed, upper.speed), *lesser(lower.width, upper.width)},
         {*lesser(lower.max_speed, upper.max_speed), *lesser(lower.max_width, upper.max_width)}});
  }
  return hops;
}

void note_narrow_slot(const Node& node, const PciFunction& card, const Hop& hop, Verdict& verdict) {
  const Link card_can{*hop.lower.max_speed, *hop.lower.max_width};
  const Device* device = node.device_on(card);
  if (device == nullptr) return;
  for (const SeenPort& seen : node.ports_of(*device)) {
    if (!seen.port.active() || !seen.port.rate) continue;
    if (hop.possible.gbps() >= std::min(card_can.gbps(), seen.port.rate->gbps)) continue;
    return verdict.note(
        fmt::format("The slot of {} offers {}, which is slower than its link; the card can do {}.",
                    seen.device.name, hop.possible.text(), card_can.text()));
  }
}

bool has_counted_anything(const History& history) {
  for (const auto& [address, card] : history.cards) {
    for (const auto& [name, track] : card.pcie_errors) {
      if (!track.rises.empty() || (!track.compared && track.last > 0U)) return true;
    }
  }
  return false;
}

}  // namespace

void judge_pcie_degraded(const Node& node, Verdict& verdict) {
  // Each link is judged once, although the functions of one card share its link, and the cards
  // behind one switch share the switch's upstream link.
  std::set<std::string> judged;
  for (const PciFunction* card : node.cards) {
    if (!card->path.empty() && card->path[0].speed.failed())
      verdict.unknown(
          why_missing(card->path[0].speed.error(), "the PCIe link of " + card->address));
    for (const Hop& hop : hops_of(*card)) {
      verdict.applies();
      if (!judged.emplace(slot_of(hop.lower.address)).second) continue;
      const bool is_own = hop.lower.address == card->address;
      if (hop.actual.speed >= hop.possible.speed && hop.actual.width >= hop.possible.width) {
        if (is_own) note_narrow_slot(node, *card, hop, verdict);
        continue;
      }
      const std::string subject = node.subject_of(*card);
      verdict.report(
          {.subject = subject,
           .observed = hop.actual.text(),
           .expected = hop.possible.text() + " (what both ends of the link can do)",
           .message = fmt::format("The PCIe link {} {} runs at {}, not {}.",
                                  is_own ? "of" : "at " + hop.lower.address + ", above", subject,
                                  hop.actual.text(), hop.possible.text()),
           .advice = "Power the node off and on. If it stays, reseat the card and its riser, and "
                     "check the slot's settings in the BIOS."});
    }
  }
}

void judge_pcie_errors(const Node& node, Verdict& verdict) {
  const Thresholds& limits = node.limits;
  const bool is_quiet = limits.pcie_correctable > 0 && !has_counted_anything(node.history);
  std::set<std::string> counted;
  for (const PciFunction* card : node.cards) {
    const auto record = node.history.cards.find(card->address);
    if (record == node.history.cards.end() || record->second.pcie_errors.empty()) continue;
    verdict.applies();
    if (is_quiet) return;
    Strings observed;
    bool is_surely_own = false;
    for (const auto& [name, track] : record->second.pcie_errors) {
      const auto words = split_words(name);
      if (words.size() != 2 || !counted.insert(name).second) continue;
      const std::uint64_t limit = words[1] == "correctable" ? limits.pcie_correctable : 1;
      if (const std::uint64_t count = track.since(node.now - limits.pcie_window); count >= limit) {
        const bool is_below = words[1] == fatal_below_root_port;
        observed.push_back(is_below ? fmt::format("{} fatal below {}", count, words[0])
                                    : fmt::format("{} {} at {}", count, words[1], words[0]));
        is_surely_own |= !is_below || !card->shares_root_port();
      } else if (!track.compared && track.last >= limit) {
        verdict.unknown(fmt::format(
            "the errors at {} have been read only once, so their age is not known", words[0]));
      }
    }
    if (observed.empty()) continue;
    const std::string subject = node.subject_of(*card);
    verdict.report(
        {.subject = subject,
         .observed = join(observed, ", "),
         .expected = fmt::format("no uncorrectable error, and under {} correctable ones within {} "
                                 "(checks.pcie_errors)",
                                 limits.pcie_correctable, format_duration(limits.pcie_window)),
         .message =
             fmt::format("The PCIe {} is counting errors: {}.",
                         is_surely_own ? "link of " + subject
                                       : "root port that " + subject + " shares with other devices",
                         join(observed, ", ")),
         .advice =
             fmt::format("{} `ibmedic ack {}` starts the count again.",
                         is_surely_own ? "Reseat the card and its riser, or try another slot."
                                       : "`dmesg | grep AER` names the device that reported them.",
                         shell_word(subject))});
  }
}

}  // namespace ibmedic
