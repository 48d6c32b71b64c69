#pragma once

#include "host/process/self.h"

// What the console, the service manager and the launcher share.
namespace ibmedic {

void raise_signal(Signal signal);
// Each does nothing outside a service.
void report_running();
void report_stopped(int exit_code);

// It holds for the launcher and the passes that it starts too.
constexpr const char* event_log_variable = "IBMEDIC_EVENT_LOG";
void log_to_event_log();

// If this process was started as a launcher, it never returns.
void serve_if_launcher();

}  // namespace ibmedic
