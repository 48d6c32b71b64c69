#include "collectors/ports/port_allowance.h"

#include "support/test.h"

namespace ibmedic {

TEST_CASE("The limit on ports is on their sum, and spares usual cards", "[limits]") {
  const auto total = PortAllowance::new_total();
  PortAllowance second;
  second.share(total);
  {
    PortAllowance first;
    first.share(total);
    CHECK(first.admit("a", Strings(4096)));
    CHECK(second.admit("b", Strings(2)));
    CHECK(error_of(second.admit("b", Strings(3))) ==
          "b: with its 3 ports, the node has more than the limit of 4096");
    // A new list takes the place of the old one.
    CHECK(first.admit("a", Strings(4093)));
    CHECK(second.admit("b", Strings(3)));
  }
  // A device that is gone leaves its room to the others.
  CHECK(second.admit("b", Strings(4096)));
}

}  // namespace ibmedic
