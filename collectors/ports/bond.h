#pragma once

#include <string>

#include "collectors/files.h"
#include "model/rdma.h"

namespace ibmedic {

// Returns the name of the bond that carries the RoCE port at this path, or an empty text.
std::string find_bond(Files& files, const std::string& port_path);
Reading<Bond> read_bond(Files& files, const std::string& name);

}  // namespace ibmedic
