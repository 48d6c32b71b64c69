#include "cli/command.h"

namespace ibmedic {

#define COMMAND_ROW(name, set_up, ...) SetUpCommand set_up;
#include "cli/list.def"
#undef COMMAND_ROW

std::span<const CommandKind> all_commands() {
  using enum CommandKind::Needs;
  static constexpr CommandKind commands[] = {
#define COMMAND_ROW(words, function, ...) {.name = (words), .set_up = (function), __VA_ARGS__},
#include "cli/list.def"
#undef COMMAND_ROW
  };
  return commands;
}

}  // namespace ibmedic
