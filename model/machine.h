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
  void learn(const Machine& seen) {
    if (!seen.hardware.empty()) hardware = seen.hardware;
    if (!seen.system.empty()) system = seen.system;
  }

 private:
  static bool differ(const std::string& one, const std::string& other) {
    return !one.empty() && !other.empty() && one != other;
  }
};
void describe(Fields& fields, Machine& machine);

}  // namespace ibmedic
