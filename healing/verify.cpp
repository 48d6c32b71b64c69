#include "healing/verify.h"

#include <fmt/core.h>

#include <set>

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

// Automounted file systems are left out, since they are unmounted when idle.
std::set<std::string> lasting_network_mounts(const std::vector<Mount>& mounts) {
  std::set<std::string_view> automatic;
  for (const Mount& mount : mounts) {
    if (mount.type == "autofs") automatic.insert(mount.place);
  }
  std::set<std::string> places;
  for (const Mount& mount : mounts) {
    if (!mount.uses_rdma() && !mount.is_remote()) continue;
    std::string_view above = mount.place;
    while (has_text(above, "/") && !automatic.contains(above))
      above = above.substr(0, above.rfind('/'));
    if (!automatic.contains(above)) places.insert(mount.place);
  }
  return places;
}

// All of a baseline but the mounts.
Baseline ports_modules_and_checks(Host& host, const Observation& now) {
  Baseline baseline;
  // Ports are recorded by PCI address and number, since a driver reload can rename every device.
  for (const Device& device : now.snapshot.devices.or_empty()) {
    // A multi-plane card's management device is known only by a name that can change, and the
    // card's own port covers its planes.
    if (device.role == DeviceRole::subnet_management) continue;
    for (const Port& port : device.ports.or_empty()) {
      if (port.active()) baseline.ports.push_back(identity_of(device, port.number));
    }
  }
  for (const std::string module : kept_modules) {
    if (host.status("/sys/module/" + module) ||
        contains(now.snapshot.driver.or_empty().modules.or_empty(), module))
      baseline.modules.push_back(module);
  }
  for (const CheckResult& result : now.assessment.checks) {
    if (result.status == Status::critical) baseline.critical_checks.push_back(result.check);
  }
  return baseline;
}

}  // namespace

std::string driver_text(const Snapshot& snapshot) {
  const auto loaded = snapshot.driver.then([](const Driver& driver) { return driver.loaded; });
  if (loaded) return to_text(*loaded);
  return snapshot.driver && loaded.absent() ? "none" : "unknown";
}

Result<Baseline> take_baseline(Host& host, const Observation& now,
                               const std::optional<Baseline>& unmet) {
  const auto table = now.snapshot.is_windows ? std::vector<Mount>() : read_mounts(host);
  if (!table) return table.error();
  Baseline baseline = ports_modules_and_checks(host, now);
  std::set<std::string> mounts = lasting_network_mounts(*table);
  std::size_t count = mounts.size();
  if (unmet) {
    add_missing(baseline.ports, unmet->ports);
    add_missing(baseline.modules, unmet->modules);
    baseline.critical_checks = unmet->critical_checks;
    mounts.insert(unmet->mounts.begin(), unmet->mounts.end());
    count = std::max<std::size_t>(mounts.size(), unmet->mounts.size() + unmet->unnamed_mounts);
  }
  for (const std::string& place : mounts) {
    if (baseline.mounts.size() < Baseline::mount_limit) baseline.mounts.push_back(place);
  }
  baseline.unnamed_mounts = count - baseline.mounts.size();
  return baseline;
}

std::optional<std::string> harm_done(Host& host, const JournalEntry& attempt,
                                     const Observation& now) {
  // The baseline lacks the ports that could not be read, so they must be readable now.
  const auto& devices = now.snapshot.devices;
  if (attempt.disruptive && devices.failed()) return "the ports cannot be read";
  for (const Device& device : devices.or_empty()) {
    if (attempt.disruptive && !device.answered())
      return "the ports of " + device.name + " cannot be read";
  }
  const Baseline& before = attempt.before;
  const Baseline present = ports_modules_and_checks(host, now);
  for (const std::string& port : before.ports) {
    if (!contains(present.ports, port)) return "port " + port + " was up before and is not now";
  }
  for (const std::string& module : before.modules) {
    if (!contains(present.modules, module))
      return "the module " + module + " was loaded before and is not now";
  }
  const std::set<std::string> mounts = lasting_network_mounts(read_mounts(host).or_empty());
  for (const std::string& place : before.mounts) {
    if (!mounts.contains(place)) return "the mount " + place + " was there before and is not now";
  }
  if (const auto count = before.mounts.size() + before.unnamed_mounts; mounts.size() < count)
    return fmt::format("{} network mounts were there before, and {} are now", count, mounts.size());
  for (const Finding& finding : now.assessment.findings) {
    // A new critical finding fails only a disruptive remedy. The others mend one small thing, which
    // may uncover the next fault.
    if (attempt.disruptive && finding.severity == Severity::critical &&
        !contains(before.critical_checks, finding.check))
      return fmt::format("{} is new: {}", finding.check, finding.message);
  }
  return std::nullopt;
}

std::optional<std::string> still_wrong(Host& host, const JournalEntry& attempt,
                                       const Observation& now) {
  for (const Finding& treated : attempt.findings) {
    for (const Finding& finding : now.assessment.findings) {
      if (finding.check == treated.check &&
          (finding.severity != Severity::info || now.assessment.settling))
        return fmt::format("{} persists: {}", finding.check, finding.message);
    }
    const CheckResult* result = now.assessment.result_of(treated.check);
    if (result != nullptr && result->status == Status::unknown)
      return fmt::format("{} is unknown: {}", treated.check, result->unknown_because);
  }
  return harm_done(host, attempt, now);
}

}  // namespace ibmedic
