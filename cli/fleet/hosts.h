#pragma once

#include <vector>

#include "cli/exporter_access.h"

namespace ibmedic::fleet {

constexpr std::size_t host_limit = 10000;
constexpr std::size_t host_file_limit = std::size_t{4} << 20;

using Hosts = std::vector<ExporterAddress>;

// Each argument is a host, a hostlist or @FILE. A host that is named twice counts once.
Result<Hosts> hosts_of_arguments(const Strings& arguments, int usual_port);

// Reads a host or a hostlist from each line. An error names the line.
Result<Hosts> hosts_of_file(std::string_view bytes, int usual_port);

}  // namespace ibmedic::fleet
