#include "host/linux/process_table.h"

#include <thread>

#include "host/linux/descriptor.h"
#include "host/own_files.h"

namespace ibmedic {

Result<ProcessState> state_of(int id) {
  const auto line = read_own_file("/proc/" + std::to_string(id) + "/stat", attribute_limit);
  if (!line) return line.error();
  // The command name, which ends at the last bracket, can hold spaces and brackets of its own.
  const std::size_t name_start = line->find('(') + 1;
  const std::size_t name_end = line->rfind(')');
  const auto fields = split_words(std::string_view(*line).substr(name_end + 1));
  if (fields.size() < 20) return invalid("too few fields");
  const auto number = [&](std::size_t index) { return parse_decimal(fields[index]).value_or(0); };
  const std::uint64_t threads = number(17);
  return ProcessState{.id = id,
                      .name = line->substr(name_start, name_end - name_start),
                      .is_dead = (fields[0] == "Z" || fields[0] == "X") && threads <= 1,
                      .parent = static_cast<int>(number(1)),
                      .group = static_cast<int>(number(2)),
                      .session = static_cast<int>(number(3)),
                      .start_ticks = number(19)};
}

Result<std::vector<int>> process_ids() {
  const auto names = list_directory("/proc", "/proc");
  if (!names) return names.error();
  std::vector<int> ids;
  for (const std::string& name : *names) {
    if (const auto id = parse_decimal(name)) ids.push_back(static_cast<int>(*id));
  }
  return ids;
}

std::vector<ProcessState> process_table() {
  std::vector<ProcessState> table;
  for (const int id : process_ids().or_empty()) {
    if (auto state = state_of(id)) table.push_back(std::move(*state));
  }
  return table;
}

bool wait_until(Duration patience, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (Duration pause = 1ms; !condition(); pause = std::min<Duration>(pause * 2, 100ms)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace ibmedic
