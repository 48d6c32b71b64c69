#pragma once

#include <string>
#include <string_view>

#include "collectors/files.h"
#include "model/azure.h"

namespace ibmedic {

constexpr std::size_t agent_file_limit = mebibyte;

// Follows the agent's own rules, odd as some are: "yes" is not "y", and a BOM spoils the first key.
AgentConfig parse_agent_config(std::string_view text);

Reading<AgentConfig> read_agent_config(Files& files);

}  // namespace ibmedic
