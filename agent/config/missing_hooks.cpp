#include "agent/config/missing_hooks.h"

#include <fmt/core.h>

#include <future>
#include <thread>

#include "host/own_files.h"

namespace ibmedic {
namespace {

struct NamedProgram {
  std::string key;
  std::string path;
};

std::vector<NamedProgram> programs_of(const HealingSettings& healing) {
  std::vector<NamedProgram> programs;
  const auto add = [&](const std::string& key, const Commands& commands) {
    for (std::size_t index = 0; index < commands.size(); ++index)
      programs.push_back({fmt::format("{}[{}]", key, index), commands[index].front()});
  };
  add("healing.gates", healing.gates);
  for (std::size_t index = 0; index < healing.remedies.size(); ++index) {
    const Remedy& remedy = healing.remedies[index];
    const std::string key = fmt::format("healing.remedies[{}]", index);
    programs.push_back(
        {remedy.use.empty() ? key + ".command" : key, healing.command_of(remedy).front()});
    add(key + ".gates", remedy.gates);
    add(key + ".before", remedy.before);
    add(key + ".rollback", remedy.rollback);
    add(key + ".after", remedy.after);
  }
  return programs;
}

// A hook may be on a filesystem that hangs because the fabric is down, which is when this program
// must still start. The thread is joined, which start_thread() cannot do, since the caller goes on
// to fork.
Strings keys_of_missing(std::vector<NamedProgram> programs) {
  std::packaged_task<Strings()> look([all = std::move(programs)] {
    Strings keys;
    for (const auto& [key, path] : all) {
      if (file_stamp(path) == 0) keys.push_back(key);
    }
    return keys;
  });
  auto missing = look.get_future();
  try {
    std::thread thread(std::move(look));
    if (missing.wait_for(1s) != std::future_status::ready) {
      thread.detach();
      return {};
    }
    thread.join();
  } catch (const std::system_error&) {
    return {};
  }
  return missing.get();
}

}  // namespace

void warn_of_missing_hooks(Config& config) {
  auto programs = programs_of(config.healing);
  if (programs.empty()) return;
  // The path is left out, since a warning is served over HTTP and a command must not be.
  for (const std::string& key : keys_of_missing(std::move(programs)))
    config.warn(key, "the program does not exist, or this process may not see it");
}

}  // namespace ibmedic
