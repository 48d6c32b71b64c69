#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "host/process/process.h"

namespace ibmedic {

// What /proc/ID/stat says of a process.
struct ProcessState {
  int id = 0;
  std::string name;
  bool is_dead = false;  // all of its threads have ended, and its parent has yet to reap it
  int parent = 0;
  int group = 0;
  int session = 0;
  std::uint64_t start_ticks = 0;
};

Result<ProcessState> state_of(int id);
Result<std::vector<int>> process_ids();
std::vector<ProcessState> process_table();

// Polls, since the kernel tells only a parent that a process has ended.
bool wait_until(Duration patience, const std::function<bool()>& condition);

}  // namespace ibmedic
