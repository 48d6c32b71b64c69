#pragma once

#include "healing/gates/gates.h"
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
  bool has_ended_attempt = false;

  Moment now() const { return {context.host.now(), seen.snapshot.system.boot_id.or_empty()}; }
  void observe() { seen = context.observe(); }
  // Writes only what has changed.
  Outcome save();
  // Starts an empty journal, in place of one that came from another machine.
  void start_afresh();

  Circumstances circumstances() const;
  // Plans the repairs for the node as it was last seen. Their blocks are only the gates that the
  // journal and the clock decide.
  std::vector<Plan> plan(const Journal& past) const;
  // The caller must keep the collectors from opening RDMA devices meanwhile.
  GateReadings read_node_gates(const Plan& plan, GateScope scope);
  // Runs the operator's gate commands.
  GateReadings read_own_gates(const Plan& plan) const;
  // Runs a shipped hook's own checks. `details` gets what the hook says that it would do.
  GateReading read_precondition(const Plan& plan, Strings& details) const;

  Command command_for(const Plan& plan, Step step, const Strings& arguments,
                      Duration timeout) const;
  JournalEntry entry_for(const Plan& plan) const;

 private:
  Journal saved_;
};

// Adds the gates that are not open.
void add_blocks(Blocks& blocks, const GateReadings& readings);

}  // namespace ibmedic
