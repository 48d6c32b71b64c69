#pragma once

#include "healing/gates/gates.h"
#include "support/test.h"

namespace ibmedic {

// All that the gates need besides a host. Every file is trusted unless it is listed as writable.
struct GateNode : System {
  HealingSettings settings;
  Plan plan{.remedy = {.command = {"/hook"}}};
  Snapshot snapshot;
  Reading<std::vector<Extension>> every_extension;
  GateMemory memory;
  Strings writable;

  GateReadings read(Host& host, GateScope scope = GateScope::all) {
    return read_node_gates({host, *this, settings, plan, snapshot, [&] { return every_extension; },
                            "/config.yaml", "/", "/state", memory},
                           scope);
  }

  GateAnswer answer(Host& host, Gate gate) {
    for (const GateReading& reading : read(host)) {
      if (reading.gate == gate) return reading.answer;
    }
    return GateAnswer::cannot_tell(failure("the gate was not read"));
  }

  // Why the gate is not open; empty if it is.
  std::string why(Host& host, Gate gate) {
    const GateAnswer given = answer(host, gate);
    return given.is_open() ? "" : block_of({gate, given}).detail;
  }

  Outcome check_trusted(const std::string& path, const std::string& /*root*/) override {
    if (contains(writable, path)) return Error{Cause::denied, "others can write to " + path};
    return done;
  }
  Result<bool> is_in_memory(const std::string& /*path*/) override { return false; }

  Completion run(const Command& /*command*/) override { return {}; }
  bool is_alive(const ProcessMark& /*command*/) override { return false; }
  bool end(const ProcessMark& /*command*/) override { return false; }
  void sleep(Duration /*length*/) override {}
  Outcome signal_reboot(const std::string& /*sentinel*/, bool /*wanted*/) override { return {}; }
};

}  // namespace ibmedic
