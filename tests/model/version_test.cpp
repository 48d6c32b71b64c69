#include "model/version.h"

#include "support/test.h"

namespace ibmedic {
namespace {

bool allows(const char* rule, const char* version) {
  return VersionRule::parse(rule)->allows(*Version::parse(version));
}

Version random_version(Dice& dice) {
  std::string text = std::to_string(dice.below(3));
  for (auto parts = dice.below(6); parts > 0; --parts) {
    text += (dice.one_in(4) ? "-" : ".") + std::string(dice.below(2), '0') +
            std::to_string(dice.below(3) * 5);
  }
  return *Version::parse(text);
}

}  // namespace

TEST_CASE("Versions parse from every form in which they are found") {
  using Numbers = std::vector<std::uint64_t>;
  CHECK(Version::parse("MLNX_OFED_LINUX-5.0-2.1.8.0:\n")->text() == "5.0-2.1.8.0");
  CHECK(Version::parse("OFED-internal-23.07-0.5.1")->numbers() == Numbers{23, 7, 0, 5, 1});
  CHECK(Version::parse("23.10-2.1.3-site3")->numbers() == Numbers{23, 10, 2, 1, 3});
  for (const char* text : {"", "latest", "1.0 or so", "99999999999999999999.1"})
    CHECK(Version::parse(text).failed());
  for (const char* text : {"> 24.10", "<= 5", "==1", ">="})
    CHECK(VersionRule::parse(text).failed());
}

TEST_CASE("A module's short version matches its bundle's") {
  CHECK(allows("5.8-3.0.7.0", "5.8-3.0.7"));
  CHECK(allows("23.10-2.1.3.1", "23.10-2.1.3"));
  CHECK(allows(">= 23.10-2.1.3.1", "23.10-2.1.3"));
  CHECK(allows("24.10", "24.10-1.1.4"));
  CHECK(allows(">=5.9", "23.04-0.5.3"));
  CHECK_FALSE(allows("24.1", "24.10-1.1.4"));
  CHECK_FALSE(allows("24.10-1.1.4.0", "24.10-2.1.8"));
  CHECK_FALSE(allows(">= 24.10", "24.04-0.7.0"));
  CHECK_FALSE(allows("5.0-0.3.7.0", "5.0-0"));
}

TEST_CASE("Version order is total, and 'at least' follows it") {
  Dice dice(3);
  for (int round = 0; round < 5000; ++round) {
    const Version a = random_version(dice);
    const Version b = random_version(dice);
    const Version c = random_version(dice);
    INFO(a.text() << " " << b.text() << " " << c.text());
    REQUIRE(std::is_lt(a.order(b)) == std::is_gt(b.order(a)));
    REQUIRE(a.same_release(b) == b.same_release(a));
    REQUIRE(VersionRule::parse(a.text())->allows(a));
    if (std::is_lteq(a.order(b)) && std::is_lteq(b.order(c))) REQUIRE(std::is_lteq(a.order(c)));
    const bool at_least = VersionRule::parse(">= " + a.text())->allows(b);
    if (std::is_gteq(b.order(a))) REQUIRE(at_least);
    if (std::is_lt(b.order(a)) && !a.same_release(b)) REQUIRE_FALSE(at_least);
  }
}

}  // namespace ibmedic
