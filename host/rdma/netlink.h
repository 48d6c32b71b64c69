#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/text.h"

// Each call opens its own socket, which keeps ib_core from being unloaded until the call returns.
// No socket is opened unless an RDMA device exists, since opening one would load ib_core.
namespace ibmedic {

// The kernel's number for each device, by name.
Result<Counts> read_rdma_indexes();

// What hw_counters/ shows, in one request. It fails if the index is no longer that device's.
Result<Counts> read_rdma_statistics(const std::string& device, unsigned index, unsigned port);

// For each device, how many objects of each kind ("qp", "mr") exist. It costs the card nothing.
Result<std::map<std::string, Counts>> read_rdma_resources();

// How many of a device's objects each kernel module owns; those of user processes count under the
// empty name. Each queue pair costs a firmware command.
enum class RdmaObject { queue_pair, memory_region };
Result<Counts> read_rdma_owners(unsigned index, RdmaObject kind);

// For each device, the thread that made each verbs context. That is 0 if it has ended, or is
// outside our PID namespace. It costs the card nothing, and needs Linux 5.14.
using ContextOwners = std::map<std::string, std::vector<std::uint32_t>>;
Result<ContextOwners> read_rdma_context_owners();

}  // namespace ibmedic
