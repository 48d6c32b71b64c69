#include "healing/gates/routes.h"

#include "support/memory_host.h"
#include "support/test.h"

namespace ibmedic {

TEST_CASE("An empty table of mounts or routes is no sign that there are none") {
  MemoryHost host;
  CHECK(error_of(read_mounts(host)) == "no error");
  CHECK(RoutesOverCards(host, {}).default_route().is(""));
  host.write("/proc/1/mounts", std::string());
  host.write("/proc/1/net/route", std::string());
  CHECK_THAT(error_of(read_mounts(host)), Contains("/proc/1/mounts: "));
  CHECK_THAT(error_of(RoutesOverCards(host, {}).default_route()), Contains("/proc/1/net/route: "));
}

}  // namespace ibmedic
