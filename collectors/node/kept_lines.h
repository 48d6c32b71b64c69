#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/kernel_log.h"

namespace ibmedic {

// The kernel overwrites its log, within minutes on a noisy node, while the trouble that a line told
// of can last for weeks. So the latest line of each kind is kept in the state directory until the
// next boot. A failure is not reported, since it only leaves the log as the kernel has it.
class KeptLines {
 public:
  KeptLines(std::string state_directory, std::string boot_id);

  // Takes the whole log, as KernelLog::read_new() gives it, and puts back what has dropped out.
  std::string restore(std::string_view log);
  void keep(const KernelEvents& events, const ModuleRefusals& refusals);

  struct Line {
    Duration stamp{};
    std::string text;

    bool operator==(const Line&) const = default;
  };

 private:
  bool can_store() const { return !directory_.empty() && !boot_id_.empty(); }

  std::string directory_;
  std::string boot_id_;
  std::vector<Line> stored_;
};

}  // namespace ibmedic
