#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace ibmedic {

enum class KernelEventKind {
  fault,     // the card has stopped working
  recovery,  // it works again after a fault
  start,     // the driver has taken it on afresh
  warning,
  heat,
  power,
  timeout,  // a fault only if the card does not answer afterwards
  remark,   // no finding of its own, but it can explain one
};

// What a line says of the cable in the card's port.
enum class CableState { unsaid, plugged, unplugged, faulty };

struct KernelRule {
  std::string_view text;  // found anywhere in a line of mlx4_core or mlx5_core
  KernelEventKind kind;
  std::string_view event;  // its name in metrics
  std::string_view meaning;
  CableState cable = CableState::unsaid;
};
// A line belongs to the first rule that matches it.
std::span<const KernelRule> kernel_rules();

// The lines of one kind about one card, since boot or as far back as the kernel's log goes.
struct KernelEvent {
  std::string pci_address;
  // The rule that matched the latest of these lines.
  const KernelRule* rule = nullptr;
  std::uint64_t count = 0;
  Duration latest{};  // by the steady clock
  // The latest line, made printable, and its time by the log's own clock.
  std::string line;
  Duration stamp{};
  // How often it has happened with no quiet hour in between. Lines in quick succession count once.
  unsigned times_in_a_row = 1;

  // What the line adds to the rule's meaning: a cable's error, or a syndrome. It may be empty.
  std::string detail() const;
  // The port that the line names. Only mlx4 names one, since its ports share a PCI function.
  std::optional<unsigned> port() const;
};
// The events are ordered by their latest line, the newest last.
using KernelEvents = std::vector<KernelEvent>;

// The kernel's latest word on why it did not load a module.
struct ModuleRefusal {
  enum class Reason { symbols, version, signature, blacklist };

  std::string module;  // empty for a signature, where most kernels do not say whose it was
  Reason reason{};
  std::string line;  // made printable
  Duration stamp{};
};
using ModuleRefusals = std::vector<ModuleRefusal>;

}  // namespace ibmedic
