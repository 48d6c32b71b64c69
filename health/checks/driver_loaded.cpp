// The driver in memory, against the one on disk and against what is expected.
#include <fmt/core.h>

#include "health/check.h"
#include "health/checks/advice.h"

namespace ibmedic {
namespace {

bool differs(const DriverBuild& loaded, const DriverBuild& on_disk,
             const Reading<Version>& disk_version) {
  const bool checksums_differ = loaded.source_checksum && on_disk.source_checksum &&
                                *loaded.source_checksum != *on_disk.source_checksum;
  if (checksums_differ) return true;
  if (loaded.version && disk_version) return !loaded.version->same_release(*disk_version);
  if (loaded.flavor != on_disk.flavor) return true;
  // A version on one side only is a difference where both sides were really read.
  return on_disk.built_for_kernel && !loaded.version.failed() &&
         static_cast<bool>(loaded.version) != static_cast<bool>(on_disk.version);
}

// Whether the driver that runs is the wanted one, and the one on disk is not. With no expectation,
// a vendor's stack whose ofed_info is still installed was not meant to go.
bool would_lose_driver(const Node& node, const Driver& driver, const DriverBuild& on_disk) {
  const DriverExpectation& expect = node.expect.driver;
  if (expect.flavor && on_disk.flavor != *expect.flavor) return true;
  if (expect.version)
    return on_disk.version ? !expect.version->allows(*on_disk.version)
                           : on_disk.flavor == Flavor::inbox;
  return !expect.flavor && driver.bundle_version && driver.loaded->flavor == Flavor::vendor &&
         on_disk.flavor == Flavor::inbox;
}

std::string stale_advice(const Node& node, const Driver& driver, const DriverBuild& on_disk) {
  if (const auto obstacle = why_not_reloaded(node, on_disk))
    return fmt::format("Do not reload the driver: {}. {}", obstacle->cause, obstacle->advice);
  if (!would_lose_driver(node, driver, on_disk)) {
    return "Reload the driver or reboot, once the node is idle. If the old one returns, it is in "
           "the initramfs: build that again.";
  }
  return fmt::format(
      "Do not reload or reboot yet, which would lose the driver that runs. {}",
      driver.loaded->flavor == Flavor::vendor
          ? "First rebuild it for this kernel with DKMS, as the remedy rebuild-dkms does, or "
            "install it again."
          : "First install it again, and remove the other.");
}

}  // namespace

void judge_driver_stale(const Node& node, Verdict& verdict) {
  const Driver& driver = node.snapshot.driver.or_empty();
  if (node.is_driver_external || node.devices.empty() || !driver.loaded ||
      driver.installed.absent())
    return;
  if (!driver.installed)
    return verdict.unknown(why_missing(driver.installed.error(), "the driver on disk"));
  // A finding of drift, even as info, already says whether a reload is enough.
  if (node.is_explained()) return;

  DriverBuild on_disk = *driver.installed;
  const auto disk_version = installed_version(driver);
  verdict.applies();
  if (!differs(*driver.loaded, on_disk, disk_version)) {
    if (disk_version.failed())
      verdict.unknown(why_missing(disk_version.error(), "the version on disk"));
    return;
  }
  on_disk.version = disk_version;
  const std::string loaded = to_text(*driver.loaded);
  const std::string other = to_text(on_disk) == loaded ? "another build of it" : to_text(on_disk);
  verdict.report(
      {.subject = "driver",
       .observed = loaded,
       .expected = to_text(on_disk) + " (what is on disk)",
       .message = fmt::format("The loaded driver is {}, but {} is on disk.", loaded, other),
       .advice = stale_advice(node, driver, on_disk)});
}

void judge_module_missing(const Node& node, Verdict& verdict) {
  if (node.expect.modules.empty()) return;
  const auto loaded =
      node.snapshot.driver.then([](const Driver& driver) { return driver.modules; });
  if (!loaded) return verdict.blind(why_missing(loaded.error(), "the loaded modules"));
  if (node.is_explained()) return;
  verdict.applies();
  Strings judged;
  for (const std::string& name : node.expect.modules) {
    const std::string module = loaded_name_of(name);
    if (contains(*loaded, module) || contains(judged, module)) continue;
    judged.push_back(module);
    const auto [cause, advice] = why_not_loaded(node, module);
    verdict.report({.subject = module,
                    .observed = "not loaded",
                    .expected = "loaded (expect.modules)",
                    .message = fmt::format("The module {} is not loaded{}{}.", module,
                                           cause.empty() ? "" : ": ", cause),
                    .advice = advice});
  }
}

}  // namespace ibmedic
