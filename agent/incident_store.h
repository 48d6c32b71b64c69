#pragma once

#include <mutex>
#include <string>

#include "agent/options.h"
#include "health/incidents.h"
#include "host/state_file.h"

namespace ibmedic {

// Keeps the incidents in the state directory, which all commands share. Where that
// cannot be written, they live as long as the process. Any number of threads may use it.
class IncidentStore {
 public:
  enum class Access { read_only, read_write };

  IncidentStore(std::string directory, Access access, Looker looker = Looker::actor,
                Sight sight = {});
  IncidentStore(const Options& options, Access access, Looker looker);
  // This one reads and stores nothing.
  explicit IncidentStore(Incidents incidents);

  // Returns the incidents that are stored now, or none.
  static Incidents peek(const std::string& directory);

  // Works out whether this process is a guest, which it stays until the next call.
  bool is_guest(const std::shared_ptr<const Config>& config);
  // Fills in the look's `looker`, `sight` and `outlook`.
  Incidents advance(NodeView look, const IncidentRules& rules);
  // Includes what other processes have stored since.
  Incidents current();

 private:
  void reload();
  void store();

  const std::string directory_;
  const Access access_;
  const Looker looker_;
  const Sight sight_;
  std::mutex mutex_;
  StateFile<Incidents> file_;
  Incidents incidents_;
  bool is_stored_ = true;
  bool is_damaged_ = false;

  std::shared_ptr<const Config> config_;
  std::string outlook_;  // of that config
  bool is_guest_ = false;
  // Holding this tells other commands that a keeper runs.
  std::unique_ptr<FileLock> keeper_lock_;
};

}  // namespace ibmedic
