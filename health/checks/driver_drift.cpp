#include <fmt/core.h>

#include "health/check.h"
#include "health/checks/advice.h"

namespace ibmedic {
namespace {

std::string to_text(const DriverExpectation& expect) {
  Strings parts;
  if (expect.flavor) parts.emplace_back(name_of(*expect.flavor));
  if (expect.version) parts.push_back(expect.version->text());
  return join(parts, " ");
}

// The loaded driver is the one that counts. With none loaded, it is the one that would be.
Reading<DriverBuild> effective_build(const Driver& driver) {
  if (!driver.loaded.absent()) return driver.loaded;
  auto build = driver.installed;
  if (build) build->version = installed_version(driver);
  return build;
}

}  // namespace

void judge_driver_drift(const Node& node, Verdict& verdict) {
  const DriverExpectation& expect = node.expect.driver;
  if (!expect.version && !expect.accept.empty())
    verdict.note("expect.driver.accept has no effect without expect.driver.version.");
  if (!expect.flavor && !expect.version) return;
  const auto build = node.snapshot.driver.then(effective_build);
  if (build.absent() && node.is_explained()) return;
  if (!build) return verdict.blind(why_missing(build.error(), "the driver"));

  const bool right_flavor = !expect.flavor || build->flavor == *expect.flavor;
  // Only an inbox module is known to go without a version.
  const bool version_unknown =
      build->version.failed() || (!build->version && build->flavor != Flavor::inbox);
  if (right_flavor && expect.version && version_unknown) {
    return verdict.blind(why_missing(build->version.error(), "the driver's version"));
  }
  const auto allows = [&](const VersionRule& rule) {
    return build->version &&
           (node.snapshot.is_windows ? branch_of(rule) : rule).allows(*build->version);
  };
  verdict.applies();
  if (right_flavor && (!expect.version || allows(*expect.version))) return;

  const bool accepted =
      right_flavor && std::any_of(expect.accept.begin(), expect.accept.end(), allows);
  const auto on_disk = installed_version(*node.snapshot.driver);
  std::string advice = "Install the expected driver and load it, or correct expect.driver.";
  const bool is_on_disk =
      expect.version && on_disk && expect.version->allows(*on_disk) && node.snapshot.driver->loaded;
  if (is_on_disk)
    advice = "The expected version is on disk: reload the driver or reboot, once the node is idle.";
  const DriverBuild next = is_on_disk ? node.snapshot.driver->installed.or_empty()
                                      : DriverBuild{.module = build->module};
  if (const auto obstacle = why_not_reloaded(node, next))
    advice = fmt::format("Do not reload the driver: {}. {}", obstacle->cause, obstacle->advice);
  verdict.report(
      {.subject = "driver",
       .observed = to_text(*build),
       .expected = to_text(expect) + " (expect.driver)",
       .message = fmt::format("The driver is {}, not {}{}.", to_text(*build), to_text(expect),
                              accepted ? "; expect.driver.accept tolerates it" : ""),
       .advice = accepted ? "Nothing yet: the rollout will replace it." : advice,
       .at_most = accepted ? Severity::info : Severity::critical});
}

}  // namespace ibmedic
