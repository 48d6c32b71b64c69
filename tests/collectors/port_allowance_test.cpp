#include "collectors/ports/port_allowance.h"

#include "support/test.h"

namespace ibmedic {

TEST_CASE("The limit on ports is on their sum, and spares usual cards", "[limits]") {
  const auto admitted = [](PortAllowance& allowance, std::size_t count) {
    Strings ports(count);
    const Outcome outcome = allowance.admit("mlx5_0", ports);
    CHECK(outcome.failed() == (ports.size() < count));
    return ports.size();
  };
  const auto total = PortAllowance::new_total();
  PortAllowance second;
  second.share(total);
  {
    PortAllowance first;
    first.share(total);
    CHECK(admitted(first, 4096) == 4096);
    CHECK(admitted(second, 2) == 2);
    CHECK(admitted(second, 3) == 2);
    // A new list takes the place of the old one.
    CHECK(admitted(first, 4093) == 4093);
    CHECK(admitted(second, 3) == 3);
  }
  // A device that is gone leaves its room to the others.
  CHECK(admitted(second, 4096) == 4096);
}

}  // namespace ibmedic
