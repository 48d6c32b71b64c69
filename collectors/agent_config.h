#pragma once

#include <string>
#include <string_view>

#include "collectors/files.h"

namespace ibmedic {

constexpr std::size_t agent_file_limit = mebibyte;

// What ibmedic needs of the Azure Linux agent's waagent.conf.
struct AgentConfig {
  std::string path;
  std::string library_directory = "/var/lib/waagent";
  bool rdma_enabled = false;
  bool extensions_enabled = true;
};

// Follows the agent's own rules, odd as some are: "yes" is not "y", and a BOM spoils the first key.
AgentConfig parse_agent_config(std::string_view text);

Reading<AgentConfig> read_agent_config(Files& files);

}  // namespace ibmedic
