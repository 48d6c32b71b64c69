#pragma once

#include "healing/pass.h"
#include "healing/remedies/hook_interface.h"

namespace ibmedic {

// What the parts of one pass share: the journal, and the latest look at the node.
class PassState {
 public:
  PassState(const PassContext& given, Journal loaded);

  const PassContext& context;
  const HealingSettings& settings;
  Journal journal;
  Observation seen;

  Moment now() const { return {context.host.now(), seen.snapshot.system.boot_id.or_empty()}; }
  void observe() { seen = context.observe(); }
  // Writes only what has changed.
  Outcome save();
  // Starts an empty journal, after the one on disk has been set aside.
  void start_afresh();

  // Plans the repairs for the node as it was last seen. Their blocks are only the gates that the
  // journal and the clock decide.
  std::vector<Plan> plan(const Journal& past) const;
  // The caller must keep the collectors from opening RDMA devices meanwhile, or they would be taken
  // for a job.
  std::vector<Block> closed_node_gates(const Plan& plan, bool with_idle_gates) const;
  // Runs the operator's gate commands.
  std::vector<Block> closed_own_gates(const Plan& plan) const;

  Command command_for(const Plan& plan, Step step, const Strings& arguments,
                      Duration timeout) const;
  JournalEntry entry_for(const Plan& plan) const;

 private:
  std::string saved_text_;
};

}  // namespace ibmedic
