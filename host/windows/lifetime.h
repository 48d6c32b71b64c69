#pragma once

#include "host/process/self.h"

// Functions for starting and stopping, which the console, the service and the launcher share.
namespace ibmedic {

void raise_signal(Signal signal);
// These tell the service manager of the state, and do nothing outside a service.
void report_running();
void report_stopped(int exit_code);

// When this variable is set, the log goes to the event log. The launcher and the healing passes
// that it starts inherit it.
constexpr const char* event_log_variable = "IBMEDIC_EVENT_LOG";
void log_to_event_log();

// If this process was started as a launcher, it never returns.
void serve_if_launcher();

}  // namespace ibmedic
