#pragma once

#include <string>

namespace ibmedic {

class Fields;

// Tells a machine from the one whose image it was cloned from. Each part is a hash, and is empty
// where it cannot be read.
struct Machine {
  std::string hardware;  // the firmware's UUID, which only root can read
  std::string system;    // /etc/machine-id, which a diskless node makes anew at each boot

  bool other_hardware_than(const Machine& other) const { return differ(hardware, other.hardware); }
  bool other_system_than(const Machine& other) const { return differ(system, other.system); }
  // The hardware decides where it is known. A diskless node has a new system at every boot, and
  // would otherwise lose its attempt limits each time.
  bool is_other_than(const Machine& other) const {
    const bool knows_hardware = !hardware.empty() && !other.hardware.empty();
    return knows_hardware ? other_hardware_than(other) : other_system_than(other);
  }
  void learn(const Machine& seen) {
    if (!seen.hardware.empty()) hardware = seen.hardware;
    if (!seen.system.empty()) system = seen.system;
  }
  bool operator==(const Machine&) const = default;

 private:
  static bool differ(const std::string& one, const std::string& other) {
    return !one.empty() && !other.empty() && one != other;
  }
};
void describe(Fields& fields, Machine& machine);

}  // namespace ibmedic
