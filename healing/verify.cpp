#include "healing/verify.h"

#include <fmt/core.h>

namespace ibmedic {

Strings active_ports(const Snapshot& snapshot) {
  Strings ports;
  for (const Device& device : snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty()) {
      if (port.active()) ports.push_back(identity_of(device, port.number));
    }
  }
  return ports;
}

std::string driver_text(const Snapshot& snapshot) {
  const auto loaded = snapshot.driver.then([](const Driver& driver) { return driver.loaded; });
  if (loaded) return to_text(*loaded);
  return snapshot.driver && loaded.absent() ? "none" : "unknown";
}

std::optional<std::string> still_wrong(const JournalEntry& attempt, const Observation& now) {
  for (const Finding& treated : attempt.findings) {
    for (const Finding& finding : now.assessment.findings) {
      if (finding.check == treated.check && finding.severity != Severity::info) {
        return fmt::format("{} persists: {}", finding.check, finding.message);
      }
    }
    const CheckResult* result = now.assessment.result_of(treated.check);
    if (result != nullptr && result->status == Status::unknown) {
      return fmt::format("{} is unknown: {}", treated.check, result->unknown_because);
    }
  }
  const Strings up = active_ports(now.snapshot);
  for (const std::string& port : attempt.ports_before) {
    if (!contains(up, port)) return fmt::format("port {} was up before and is not now", port);
  }
  return std::nullopt;
}

}  // namespace ibmedic
