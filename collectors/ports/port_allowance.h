#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/text.h"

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

  // These ports replace the earlier ones. If there is no room for them, it cuts them to those of a
  // usual card and fails. The card itself is sound, and must not look as if it did not answer.
  Outcome admit(const std::string& device, Strings& ports);

 private:
  void give_back();

  Total total_;
  std::size_t taken_ = 0;
};

}  // namespace ibmedic
