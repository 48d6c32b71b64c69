#pragma once

#include "agent/cluster_link.h"
#include "agent/monitor.h"
#include "cli/command.h"
#include "healing/pass.h"

namespace ibmedic {

// Connects a healing pass to this machine and its scheduler.
class LocalPass {
 public:
  LocalPass(const Options& options, const SharedConfig& config, IncidentStore::Access access);

  // It prints what it has to say. The result refers to this object.
  PassContext context();
  Incidents incidents() { return incidents_->current(); }

 private:
  Observation observe();
  Reading<std::vector<Extension>> read_every_extension();

  const Options& options_;
  SharedConfig config_;
  std::shared_ptr<Host> host_;
  std::string rootfs_;
  std::unique_ptr<HealingStore> store_;
  std::unique_ptr<System> system_;
  std::shared_ptr<IncidentStore> incidents_;
  Monitor monitor_;
  std::string boot_id_;
  std::optional<ClusterLink> cluster_;
};

}  // namespace ibmedic
