#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/process/privileged_reader.h"

// Finds the processes that have a /dev/infiniband/uverbsN open, by their descriptors in /proc.
namespace ibmedic {

class Fields;

using ProcessId = std::uint32_t;

struct OpenNode {
  ProcessId process = 0;
  std::string node;  // "uverbs0"
  std::string link;  // "/proc/4242/fd/7"
};

struct OpenNodes {
  std::vector<OpenNode> open;
  // How many processes showed their descriptors, and how many were refused to us.
  std::uint64_t seen = 0;
  std::uint64_t denied = 0;
  std::string first_failure;
};
void describe(Fields& fields, OpenNodes& nodes);

// The ids are in rising order.
Result<std::vector<ProcessId>> list_processes(Host& host);

// Returns the node that a descriptor's link names, or nothing if it names another file.
std::string_view verbs_node_in(std::string_view link_target);

// Looks at these processes, or at all if none is given.
Result<OpenNodes> find_open_nodes(Host& host, const std::vector<ProcessId>& processes);
// This is the part of find_open_nodes() that needs privilege. The names of other open files never
// leave it.
Result<std::string> read_open_nodes(Host& host, const ReadArguments& processes);

}  // namespace ibmedic
