#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cli/commands.h"

namespace ibmedic {

struct CommandKind {
  enum class Needs { nothing, config, node };

  std::string_view name;  // "heal history" for a nested one
  int (*run)(const Options& options, const SharedConfig& config);
  Needs needs;  // `node`: it reads the node and then ends, so a stuck read must not keep it
  std::string_view summary;
  bool replays = false;  // it can take its node from a capture
  std::string_view example;
};
std::span<const CommandKind> all_commands();

struct CommandLine {
  Options options;
  const CommandKind* command = nullptr;  // none: print `text` and stop
  std::string text;
};

Result<CommandLine> parse_command_line(const Strings& arguments);

// What there is to type, for the manual and for completion.
struct Flag {
  std::string command;  // empty: any
  std::string name;
  std::string value;  // empty for a switch
  std::string default_value;
  std::string help;
};
std::vector<Flag> all_flags();

}  // namespace ibmedic
