#pragma once

#include <memory>

#include "base/result.h"
#include "base/text.h"

namespace ibmedic {

// A small process that starts one fixed command on request, and can do nothing else. It lets the
// process that listens on the network give up the right to execute.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // Starts the command, detached, with these of its optional arguments. Does not wait.
  virtual Outcome launch(const Strings& options) = 0;
};

// Call before any thread or socket exists. The launcher ends when its owner does.
Result<std::unique_ptr<Launcher>> start_launcher(const Strings& command,
                                                 const Strings& allowed_options);

// If this process is a systemd service, wraps the command so that it runs as a unit of its own.
// Otherwise a restart of the service would kill it, and the service's sandbox would confine it.
Strings outside_own_service(const Strings& command, const std::string& unit);

// Keeps only what reading needs: CAP_DAC_READ_SEARCH for Azure's files and CAP_SYSLOG for the
// kernel's log. Call before any thread exists.
Outcome give_up_capabilities(bool binds_low_port);

// From here on, no thread or child of this process can start a program.
Outcome give_up_executing();

}  // namespace ibmedic
