#include "cli/command_line.h"
#include "cli/hook.h"
#include "host/own_files.h"
#include "host/process/memory.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

// A mistyped path must not pass for a healthy node without devices.
Outcome check_paths(const HostPaths& paths) {
  for (const auto& [flag, path] : {std::pair("--path.rootfs", paths.rootfs),
                                   {"--path.sysfs", paths.sysfs},
                                   {"--path.procfs", paths.procfs}}) {
    if (!path.empty() && !is_directory(path))
      return invalid(std::string(flag) + ": " + path + " is not a directory");
  }
  return done;
}

// node-problem-detector takes every code above 1 as unknown, but its protocol defines only 2 for
// that.
int bad_usage_code(const Strings& arguments) {
  bool for_npd = false;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string word = to_lower(arguments[at]);
    for_npd |= word == "--format=npd" ||
               (word == "npd" && at > 0 && to_lower(arguments[at - 1]) == "--format");
  }
  return for_npd ? exit_npd_unknown : exit_bad_usage;
}

int run(const Strings& arguments) {
  // The words after `hook` are the remedy's arguments, and not flags of this program.
  if (own_platform().is_windows && !arguments.empty() && arguments[0] == "hook")
    return run_hook({arguments.begin() + 1, arguments.end()});
  const int bad_usage = bad_usage_code(arguments);
  auto line = parse_command_line(arguments);
  if (!line) return refuse(line.error(), bad_usage);
  if (line->command == nullptr) return conclude(line->text);
  Options& options = line->options;
  const CommandKind& command = *line->command;
  log::configure(options.log_level, options.log_format);
  // The loader's pages are released before the config is read, to keep the peak of memory low.
  if (options.purpose == Purpose::serve) release_startup_pages();
  // An operator must be able to pause healing while the config is broken.
  if (command.needs == CommandKind::Needs::nothing) return line->run(options, nullptr);

  const auto config =
      (options.replay_file.empty() ? check_paths(options.paths) : load_replay(options))
          .then([&](auto /*checked*/) { return load_config(options); });
  if (!config) return refuse(config.error(), bad_usage);
  if (command.needs == CommandKind::Needs::config) return line->run(options, *config);
  const auto exit_code = run_abandonable([&] { return line->run(options, *config); });
  return exit_code ? *exit_code : refuse(exit_code.error(), bad_usage);
}

}  // namespace
}  // namespace ibmedic

int main(int count, char** arguments) {
  ibmedic::prepare_process();
  return ibmedic::run(ibmedic::command_arguments(count, arguments));
}
