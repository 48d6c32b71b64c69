#include "collectors/ports/port_allowance.h"

#include <fmt/core.h>

#include <utility>

namespace ibmedic {

Outcome PortAllowance::admit(const std::string& device, Strings& ports) {
  constexpr std::size_t ports_of_usual_card = 2;
  constexpr std::size_t limit = 4096;
  give_back();
  if (ports.size() <= ports_of_usual_card) return done;
  std::size_t before = *total_;
  while (before + ports.size() <= limit) {
    if (!total_->compare_exchange_weak(before, before + ports.size())) continue;
    taken_ = ports.size();
    return done;
  }
  const std::size_t count = ports.size();
  ports.resize(ports_of_usual_card);
  return invalid(fmt::format(
      "{}: with its {} ports, the node has more than the limit of {}; only the first {} are read",
      device, count, limit, ports_of_usual_card));
}

void PortAllowance::give_back() {
  if (taken_ > 0) *total_ -= std::exchange(taken_, 0);
}

}  // namespace ibmedic
