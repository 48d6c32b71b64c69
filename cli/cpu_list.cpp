#include "cli/cpu_list.h"

#include "base/text.h"

namespace ibmedic {

std::optional<std::vector<unsigned>> parse_cpu_list(std::string_view text, unsigned limit) {
  std::vector<unsigned> cpus;
  for (const std::string_view range : split(text, ',')) {
    const auto ends = split(range, '-');
    const std::uint64_t first = parse_decimal(ends.front()).value_or(limit);
    const std::uint64_t last = parse_decimal(ends.back()).value_or(limit);
    if (ends.size() > 2 || first > last || last >= limit) return std::nullopt;
    for (auto cpu = static_cast<unsigned>(first); cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace ibmedic
