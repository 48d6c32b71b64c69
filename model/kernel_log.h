#pragma once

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
};

struct KernelRule {
  std::string_view text;  // found anywhere in a line of mlx4_core or mlx5_core
  KernelEventKind kind;
  std::string_view event;  // its name in metrics
  std::string_view meaning;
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
};
// The events are ordered by their latest line, the newest last.
using KernelEvents = std::vector<KernelEvent>;

}  // namespace ibmedic
