#pragma once

#include <memory>
#include <string>

#include "host/own_files.h"
#include "model/moment.h"

namespace ibmedic {

// What the reconciler last learned from the scheduler. It only saves requests: without it, the
// scheduler is asked.
struct MarksNote {
  static constexpr int format_version = 1;

  // A note counts only for this node and this boot, so that none outlives a cloned image.
  std::string node;
  Moment at;
  bool is_unmarked = false;
  // cluster.max_excluded has refused the node's mark for a fault.
  bool was_refused = false;

  bool is_about(const std::string& node_name, const Moment& now) const {
    return node == node_name && now.is_in_boot_of(at);
  }
};

class MarksStore {
 public:
  virtual ~MarksStore() = default;

  // Only its holder writes the node's marks. It is null where there can be no lock, as in a state
  // directory that cannot be written. No pass can run there either.
  virtual Result<std::unique_ptr<FileLock>> lock() = 0;
  // Returns an empty note unless there is one that a writer of marks could have removed.
  virtual MarksNote load() = 0;
  virtual void save(const MarksNote& note) = 0;
  virtual void forget() = 0;
};

// Any number of threads may use it.
std::unique_ptr<MarksStore> open_marks_store(const std::string& state_directory);

}  // namespace ibmedic
