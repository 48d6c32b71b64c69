#pragma once

#include <mutex>
#include <string>

#include "health/incidents.h"
#include "host/state_file.h"

namespace ibmedic {

// Keeps the incidents in the state directory, which `serve`, `report` and `heal` share. Where that
// cannot be written, they live as long as the process. Any number of threads may use it.
class IncidentStore {
 public:
  enum class Access { read_only, read_write };

  IncidentStore(std::string directory, Access access);

  Incidents advance(const NodeView& look, const RelapseRule& rule);
  // Includes what other processes have stored since.
  Incidents current();

 private:
  void reload();

  const std::string directory_;
  const Access access_;
  std::mutex mutex_;
  StateFile<Incidents> file_;
  Incidents incidents_;
  bool is_stored_ = true;
};

}  // namespace ibmedic
