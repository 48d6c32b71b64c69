#pragma once

#include <string>

#include "base/result.h"
#include "base/time.h"

// Keeps `serve` going while the filesystem of its state directory hangs. Once the writer has
// started, all that own_files.h does in that directory is done by a helper process, in order, and
// no caller waits longer than the patience:
//  - A write that is late stays queued, and a newer content of the file takes its place.
//  - A stamp that is late is the last one known, so the file seems unchanged.
//  - Anything else that is late fails.
namespace ibmedic {

// Call before any other thread exists. After an error, each caller does its own work.
Outcome start_state_writer(const std::string& directory, Duration patience);
// Returns once nothing is queued, or the time is over.
void finish_state_writes(Duration patience);

constexpr std::string_view late_state_text = "the state directory does not answer";

template <class T>
bool is_late(const Result<T>& result) {
  return !result && result.error().message.ends_with(late_state_text);
}

// What has become of a write that was late. It is late as long as it is queued.
Outcome outcome_of_late_write(const std::string& path);
// Whether another process would hang in the directory, or miss there what this one knows.
bool is_state_behind();

// While this lives, its thread waits for the directory no longer than the patience in all, so
// that many slow answers cost no more than one that never comes.
class StateAllowance {
 public:
  StateAllowance();
  ~StateAllowance();  // NOLINT(performance-trivially-destructible): only on Windows is it so.
  StateAllowance(const StateAllowance&) = delete;
  StateAllowance& operator=(const StateAllowance&) = delete;
};

}  // namespace ibmedic
