#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/text.h"
#include "model/reading.h"

namespace ibmedic {

// One device's part of the limit on ports. A device in switchdev mode has a port for each virtual
// function, so the limit is on the sum. A usual card takes nothing from it, and so is read whatever
// the others claim.
class PortAllowance {
 public:
  using Total = std::shared_ptr<std::atomic<std::size_t>>;
  static Total new_total() { return std::make_shared<Total::element_type>(0); }

  PortAllowance() = default;
  PortAllowance(const PortAllowance&) = delete;
  PortAllowance& operator=(const PortAllowance&) = delete;
  ~PortAllowance() { give_back(); }

  // Only the first call has an effect, so a later one does not disturb a read that is stuck.
  void share(const Total& total) {
    if (!total_) total_ = total;
  }

  // Returns the ports, or an error if there is no room for them. They replace the earlier ones.
  Reading<Strings> admit(const std::string& device, Reading<Strings> ports);

 private:
  void give_back();

  Total total_;
  std::size_t taken_ = 0;
};

}  // namespace ibmedic
