#pragma once

#include <memory>
#include <string>

#include "host/process/process.h"

namespace ibmedic {

// What a pass does to the machine that it runs on, besides reading the node and keeping its
// journal. The simulation puts a model in its place.
class System {
 public:
  virtual ~System() = default;

  virtual Completion run(const Command& command) = 0;
  // These two are about a command and all that it has started.
  virtual bool is_alive(const ProcessMark& command) = 0;
  virtual bool end(const ProcessMark& command) = 0;
  virtual void sleep(Duration length) = 0;

  // See host/own_files.h.
  virtual Outcome check_trusted(const std::string& path, const std::string& root) = 0;
  virtual Result<bool> is_in_memory(const std::string& path) = 0;

  // Writes or removes the node's file that asks for a reboot.
  virtual Outcome signal_reboot(const std::string& sentinel, bool wanted) = 0;
};

std::unique_ptr<System> open_local_system(std::string rootfs);

}  // namespace ibmedic
