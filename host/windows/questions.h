#pragma once

#include "host/windows_facts.h"

namespace ibmedic::windows {

Result<System> read_system();
Result<Devices> read_devices();
Result<Adapters> read_adapters();
Result<Protocols> read_protocols();
Result<Connections> read_connections();
Result<CounterSets> read_counter_sets();
Result<Service> read_service(const std::string& name);
Result<Processes> read_processes(bool with_libraries);

}  // namespace ibmedic::windows
