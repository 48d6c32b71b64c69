#pragma once

#include <string>

#include "cli/command.h"

namespace ibmedic {

struct CommandLine {
  Options options;
  const CommandKind* command = nullptr;  // Without one, the program prints `text` and stops.
  RunCommand run;
  std::string text;
};

Result<CommandLine> parse_command_line(const Strings& arguments);

// A flag as the manual and the shell's completion show it.
struct Flag {
  std::string command;  // Empty for a flag that every command takes.
  std::string name;
  std::string value;  // Empty for a switch.
  std::string default_value;
  std::string help;
};
std::vector<Flag> all_flags();

}  // namespace ibmedic
