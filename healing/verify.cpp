#include "healing/verify.h"

#include <fmt/core.h>

#include "healing/gates/mounts.h"

namespace ibmedic {
namespace {

// The modules that jobs need, and that a repair must bring back. The stack's inner modules are left
// out, since they differ from one driver to the next.
constexpr const char* kept_modules[] = {"ib_uverbs",      "ib_umad",     "ib_ipoib", "rdma_ucm",
                                        "nvidia_peermem", "nv_peer_mem", "ko2iblnd", "beegfs"};

void add_missing(Strings& all, const Strings& more) {
  for (const std::string& each : more) {
    if (!contains(all, each)) all.push_back(each);
  }
}

}  // namespace

std::string driver_text(const Snapshot& snapshot) {
  const auto loaded = snapshot.driver.then([](const Driver& driver) { return driver.loaded; });
  if (loaded) return to_text(*loaded);
  return snapshot.driver && loaded.absent() ? "none" : "unknown";
}

Baseline take_baseline(Host& host, const Observation& now, const std::optional<Baseline>& unmet) {
  Baseline baseline;
  // Ports are recorded by PCI address and number, since a driver reload can rename every device.
  for (const Device& device : now.snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty()) {
      if (port.active()) baseline.ports.push_back(identity_of(device, port.number));
    }
  }
  for (const std::string module : kept_modules) {
    if (host.status("/sys/module/" + module) ||
        contains(now.snapshot.driver.or_empty().modules.or_empty(), module))
      baseline.modules.push_back(module);
  }
  const auto mounts = read_mounts(host);
  for (const Mount& mount : mounts.or_empty()) {
    // The automounter takes its own mounts away when it likes.
    const bool comes_and_goes =
        std::any_of(mounts->begin(), mounts->end(), [&](const Mount& other) {
          return other.type == "autofs" && (mount.place + "/").starts_with(other.place + "/");
        });
    if ((mount.uses_rdma() || mount.is_remote()) && !comes_and_goes)
      baseline.mounts.push_back(mount.place);
  }
  for (const CheckResult& result : now.assessment.checks) {
    if (result.status == Status::critical) baseline.critical_checks.push_back(result.check);
  }
  if (!unmet) return baseline;
  add_missing(baseline.ports, unmet->ports);
  add_missing(baseline.modules, unmet->modules);
  add_missing(baseline.mounts, unmet->mounts);
  baseline.critical_checks = unmet->critical_checks;
  return baseline;
}

std::optional<std::string> still_wrong(Host& host, const JournalEntry& attempt,
                                       const Observation& now) {
  const auto& findings = now.assessment.findings;
  for (const Finding& treated : attempt.findings) {
    for (const Finding& finding : findings) {
      if (finding.check == treated.check &&
          (finding.severity != Severity::info || now.assessment.settling))
        return fmt::format("{} persists: {}", finding.check, finding.message);
    }
    const CheckResult* result = now.assessment.result_of(treated.check);
    if (result != nullptr && result->status == Status::unknown)
      return fmt::format("{} is unknown: {}", treated.check, result->unknown_because);
  }

  const Baseline present = take_baseline(host, now, {});
  for (const auto& [list, noun, state] : {std::tuple(&Baseline::ports, "port", "up"),
                                          {&Baseline::modules, "the module", "loaded"},
                                          {&Baseline::mounts, "the mount", "there"}}) {
    for (const std::string& name : attempt.before.*list) {
      if (!contains(present.*list, name))
        return fmt::format("{} {} was {} before and is not now", noun, name, state);
    }
  }
  for (const Finding& finding : findings) {
    // A new critical finding fails only a disruptive remedy. The others mend one small thing, which
    // may uncover the next fault.
    if (attempt.disruptive && finding.severity == Severity::critical &&
        !contains(attempt.before.critical_checks, finding.check))
      return fmt::format("{} is new: {}", finding.check, finding.message);
  }
  return std::nullopt;
}

}  // namespace ibmedic
