// What each command's file needs. The commands' rows are in list.def.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "agent/options.h"
#include "cli/flags.h"

namespace ibmedic {

constexpr int exit_failure = 1;
constexpr int exit_bad_usage = 3;
constexpr int exit_npd_unknown = 2;

using SharedConfig = std::shared_ptr<const Config>;

// Runs a command whose flags have been parsed, and returns its exit code.
using RunCommand = std::function<int(const Options& options, const SharedConfig& config)>;

// Declares a command's own flags, and returns what runs it with their values.
using SetUpCommand = RunCommand(Flags& flags);

struct CommandKind {
  // A command that needs the `node` reads it and then ends, so a stuck read must not keep it alive.
  enum class Needs { nothing, config, node };

  std::string_view name;  // "heal history" for a nested one
  SetUpCommand* set_up = nullptr;
  Needs needs = Needs::nothing;
  Purpose purpose = Purpose::show;
  bool replays = false;  // It can take its node from a capture.
  std::string_view summary;
  std::string_view example;
};
std::span<const CommandKind> all_commands();

// Says why on standard error, and returns `exit_code`.
int refuse(const Error& error, int exit_code = exit_failure);
// Prints the text, or refuses with the error.
int conclude(const Result<std::string>& text);

}  // namespace ibmedic
