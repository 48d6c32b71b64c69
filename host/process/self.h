#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

// This process: its signals, its streams and what it costs.
namespace ibmedic {

// Call first in main().
void prepare_process();

Result<std::string> own_executable();
std::string absolute_path(const std::string& path);

std::string host_name();

Outcome print(std::string_view text);
void print_error(std::string_view text);
bool output_is_terminal();
bool errors_go_to_terminal();
// Whether the reader of a pipe has gone.
bool output_is_closed();
Result<std::string> environment_variable(const std::string& name);

enum class Signal { none, reload, stop };

// Call before any thread exists; from then on the signals arrive only through wait_for_signal().
void catch_signals();
// Lets a signal end the process again, for a step that may hang. catch_signals() undoes it.
void release_signals();
Signal wait_for_signal(Duration patience);

// Runs `work` in a child and returns its exit code as soon as it has one. A process cannot end
// while one of its threads is stuck in the kernel, and a caller such as a job prolog must not
// wait for that. Call before any thread exists.
Result<int> run_abandonable(const std::function<int()>& work);

struct ProcessUsage {
  double cpu_seconds = 0;
  Result<double> start_time_seconds;
  Result<std::uint64_t> resident_bytes;
  Result<std::uint64_t> virtual_bytes;
  Result<std::uint64_t> threads;
  Result<std::uint64_t> open_files;
  Result<std::uint64_t> open_file_limit;
};
ProcessUsage process_usage();

}  // namespace ibmedic
