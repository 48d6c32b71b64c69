#pragma once

#include "healing/gates/gates.h"
#include "support/memory_host.h"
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

// An idle Linux node with the least that opens every gate, and an interface of each kind.
struct LinuxGateNode : GateNode {
  MemoryHost host;

  LinuxGateNode() {
    every_extension = std::vector<Extension>();
    mount("");
    host.write("/proc/1/net/route", std::string("Iface\n"));
    interface("lo", "772");
    interface("eth0", "1", "e1000");
    interface("ens1", "1", "mlx5_core");
    interface("ib0", "32");
  }

  void interface(const std::string& name, const std::string& type, const std::string& driver = "") {
    host.write("/sys/class/net/" + name + "/type", type + "\n");
    if (!driver.empty()) host.link("/sys/class/net/" + name + "/device/driver", "../" + driver);
  }
  void mount(const std::string& lines) {
    host.write("/proc/1/mounts", "/dev/sda1 / ext4 rw 0 0\n" + lines);
  }
  void process(int id, const std::string& name, const std::string& holds = "/dev/null") {
    host.write("/proc/" + std::to_string(id) + "/comm", name + "\n");
    host.link("/proc/" + std::to_string(id) + "/fd/3", holds);
  }

  GateAnswer answer(Gate gate) { return GateNode::answer(host, gate); }
  std::string why(Gate gate) { return GateNode::why(host, gate); }
  // The reasons of the gates that are in that state.
  std::string gates_in(GateState state, GateScope scope = GateScope::all) {
    Strings reasons;
    for (const GateReading& reading : read(host, scope)) {
      if (reading.answer.state == state) reasons.emplace_back(name_of(reading.gate));
    }
    return join(reasons, " ");
  }
};

}  // namespace ibmedic
