#pragma once

#include <functional>
#include <string>

#include "base/text.h"

// Windows's services. On Linux each of these fails.
namespace ibmedic {

// Registers this program, or gives it new arguments, and makes the folder for its config.
Outcome install_own_service(const Strings& arguments);
// Stops it first. Config and state stay.
Outcome uninstall_own_service();
// Returns only if the service manager did not start this process. The log goes to the event log.
Error run_as_service(const std::function<int()>& work);

Outcome start_service(const std::string& name);

}  // namespace ibmedic
