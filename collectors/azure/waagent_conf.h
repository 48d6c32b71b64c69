#pragma once

#include <string>
#include <string_view>

#include "collectors/files.h"
#include "model/azure.h"

namespace ibmedic {

constexpr std::size_t agent_file_limit = mebibyte;

// Parses waagent.conf by the rules of Azure's agent, even the odd ones: only "y" turns a setting on
// and "yes" does not, and a BOM makes the first key unrecognisable.
AgentConfig parse_agent_config(std::string_view text);

Reading<AgentConfig> read_agent_config(Files& files);

}  // namespace ibmedic
