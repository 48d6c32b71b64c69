#pragma once

#include <functional>
#include <string>

#include "base/text.h"

// Windows's services. On Linux each of these fails.
namespace ibmedic {

// Registers this program as a service, or gives the existing service new arguments. It also makes
// the folder for the config.
Outcome install_own_service(const Strings& arguments);
// Stops the service and removes it. The config and the state are left in place.
Outcome uninstall_own_service();
// Runs `work` as the service, with the log going to the event log. It returns only if this process
// was not started by the service manager.
Error run_as_service(const std::function<int()>& work);

Outcome start_service(const std::string& name);

}  // namespace ibmedic
