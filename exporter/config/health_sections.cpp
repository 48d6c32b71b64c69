#include "exporter/config/sections.h"

namespace ibmedic {
namespace {

Codec<VersionRule> version_rule() {
  return scalar<VersionRule>("a version", VersionRule::parse,
                             [](const VersionRule& rule) { return Yaml::of_text(rule.text()); });
}

Setting driver_section(DriverExpectation& driver) {
  return section(
      "driver",
      {
          setting("flavor", driver.flavor, choice<Flavor>("flavor"),
                  "Whose driver should be loaded."),
          setting("version", driver.version, version_rule(),
                  "The target: `24.10-1.1.4.0`, a whole branch (`24.10`), or `\">= 24.10\"`."),
          setting("accept", driver.accept, list_of(version_rule()),
                  "Versions tolerated during a rollout: info, and no repair."),
      });
}

}  // namespace

Setting expect_section(Expectations& expect) {
  return section("expect", {driver_section(expect.driver)});
}

Setting checks_section(HealthSettings& health) {
  Settings checks;
  for (const Check& check : all_checks()) {
    CheckSettings& own = health.checks.find(check.id)->second;
    Settings keys{setting("enabled", own.enabled, boolean(), ""),
                  setting("severity", own.severity, choice<Severity>("severity"), "")};
    checks.push_back(section(std::string(check.id), std::move(keys)));
  }
  return section("checks", std::move(checks), "check");
}

}  // namespace ibmedic
