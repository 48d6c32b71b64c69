#pragma once

#include <map>
#include <string>

#include "host/process/privileged_reader.h"
#include "model/reading.h"

// Reads the Access Control Services of PCIe bridges. Config space is never written.
namespace ibmedic {

// Walks the extended capabilities in a function's config space, and reads nothing but their headers
// and ACS's control word. The result is absent only if the whole list was walked and has no ACS.
Reading<unsigned> find_acs_control(OpenFile& config);

// Gives the control word of each of these bridges.
std::map<std::string, Reading<unsigned>> find_acs_of_bridges(Host& host, const Strings& addresses);
// This is the part of find_acs_of_bridges() that needs privilege. It takes two numbers for each
// bridge: the domain, and the bus, device and function.
Result<std::string> read_acs_of_bridges(Host& host, const ReadArguments& bridges);

}  // namespace ibmedic
