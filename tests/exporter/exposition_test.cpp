#include "exporter/metrics/exposition.h"

#include <limits>

#include "support/test.h"

namespace ibmedic {
namespace {

// Most of a scrape is as in the last one, and a few of its families, labels and values are not.
std::string scrape_with_changes(Exposition& out, unsigned seed) {
  constexpr double others[] = {
      0, 7, 0.125, -3, 1e15, 1e300, std::numeric_limits<double>::infinity()};
  Dice dice(seed);
  for (const char* name : {"first", "second", "third"}) {
    if (dice.one_in(20)) continue;
    auto family = out.gauge(name, {"device", "port"}, "Help.");
    for (const char* device : {"mlx5_0", "a \"quoted\"\nname", "", "mlx5_10"}) {
      if (dice.one_in(20)) continue;
      const double value = dice.one_in(3) ? others[dice.below(std::size(others))] : 42;
      family.add({device, dice.one_in(20) ? "12" : "1"}, value);
    }
  }
  auto alone = out.counter("alone_total", {}, "Help.");
  if (!dice.one_in(3)) alone.add({}, static_cast<double>(dice.below(200)));
  return out.finish();
}

}  // namespace

TEST_CASE("A scrape's text does not depend on the scrapes before it", "[exposition]") {
  Exposition reused;
  for (unsigned seed = 0; seed < 500; ++seed) {
    Exposition fresh;
    REQUIRE(scrape_with_changes(reused, seed) == scrape_with_changes(fresh, seed));
  }
}

TEST_CASE("A series that is marked twice is given once, in every scrape", "[exposition]") {
  Exposition out;
  for (int scrape = 0; scrape < 2; ++scrape) {
    auto family = out.pieced_family({"a_", "info"}, MetricType::gauge, {"name"}, {"Help", "."});
    for (const char* name : {"x", "y", "x"}) family.mark({name});
    CHECK(out.finish() ==
          "# HELP a_info Help.\n# TYPE a_info gauge\na_info{name=\"x\"} 1\na_info{name=\"y\"} 1\n");
  }
}

}  // namespace ibmedic
