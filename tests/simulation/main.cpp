// simulation COUNT [FIRST_SEED] runs that many seeded histories of a small cluster. With a COUNT of
// 1 it prints all that happens.
#include <fmt/core.h>

#include "simulation/world.h"

namespace ibmedic::simulation {
namespace {

// A product that does nothing would break no rule either, so each of these must have been seen.
constexpr const char* expected_events[] = {"/reinstall",
                                           "/rollback",
                                           "/unmount",
                                           "/load",
                                           "resumed rollbacks",
                                           "slots taken",
                                           "hooks side by side",
                                           "drains for a fault",
                                           "drains kept",
                                           "nodes given back",
                                           "kills",
                                           "dry runs on a marked node",
                                           "nodes left for a person"};
constexpr std::uint64_t enough_to_see_all = 500;

int simulate(std::uint64_t count, std::uint64_t first_seed) {
  Tally tally;
  int broken = 0;
  for (std::uint64_t seed = first_seed; seed < first_seed + count && broken < 10; ++seed) {
    try {
      World(static_cast<unsigned>(seed), tally, count == 1).run();
    } catch (const BrokenRule& rule) {
      fmt::print("BROKEN in `simulation 1 {}`: {}\n", seed, rule.what());
      ++broken;
    }
  }
  for (const auto& [event, times] : tally) fmt::print("{:>10}  {}\n", times, event);
  for (const char* event : expected_events) {
    if (tally.contains(event) || count < enough_to_see_all) continue;
    fmt::print("NEVER SEEN: {}\n", event);
    ++broken;
  }
  return broken == 0 ? 0 : 1;
}

}  // namespace
}  // namespace ibmedic::simulation

int main(int count, char** arguments) {
  const auto histories = ibmedic::parse_decimal(count > 1 ? arguments[1] : "");
  const auto first_seed = ibmedic::parse_decimal(count > 2 ? arguments[2] : "0");
  if (histories && first_seed) return ibmedic::simulation::simulate(*histories, *first_seed);
  fmt::print(stderr, "usage: simulation COUNT [FIRST_SEED]\n");
  return 2;
}
