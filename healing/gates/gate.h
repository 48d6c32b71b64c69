// What a gate is, and what it answers. The rows are in list.def.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace ibmedic {

class Fields;

enum class Gate {
#define GATE_ROW(reason, ...) reason,
#include "healing/gates/list.def"
#undef GATE_ROW
};

constexpr auto every(Gate /*kind*/) {
  return std::array{
#define GATE_ROW(reason, ...) Gate::reason,
#include "healing/gates/list.def"
#undef GATE_ROW
  };
}

struct GateTraits {
  // What decides it. `policy` needs only the journal, the config and the clock. `idle_node` is
  // closed while something depends on the loaded driver, so a before-step may open it.
  enum class Source { policy, node, idle_node, cluster };

  std::string_view reason;
  Source source = Source::policy;
  // It opens by itself before long, so a drain that has begun is kept meanwhile.
  bool passes = false;
  // The one thing that an operator can do while it is closed.
  std::string_view advice;
};
const GateTraits& traits_of(Gate gate);
// The gate's reason, which is public as a label and in the journal.
std::string_view name_of(Gate gate);

enum class GateState { open, closed, cannot_tell };
std::string_view name_of(GateState state);

// An answer has no default, so that a gate cannot open by an oversight.
struct GateAnswer {
  static GateAnswer open(std::string proof) { return {GateState::open, std::move(proof)}; }
  static GateAnswer closed(std::string cause) { return {GateState::closed, std::move(cause)}; }
  // It is closed by something that a job may own, so draining the node may open it.
  static GateAnswer closed_by_job(std::string cause) {
    return {GateState::closed, std::move(cause), true};
  }
  static GateAnswer cannot_tell(const Error& error) {
    return {GateState::cannot_tell, error.message};
  }

  bool is_open() const { return state == GateState::open; }

  GateState state;
  std::string evidence;
  bool may_end_with_jobs;

 private:
  GateAnswer(GateState given, std::string text, bool of_job = false)
      : state(given), evidence(std::move(text)), may_end_with_jobs(of_job) {}
};

struct GateReading {
  Gate gate;
  GateAnswer answer;
};
using GateReadings = std::vector<GateReading>;

// A gate that is not open, as the journal keeps it.
struct Block {
  Gate reason = Gate::journal;
  std::string detail;
  // Set if only another pass can tell whether it is still closed.
  bool from_node = false;
  bool cannot_tell = false;

  // Whether it is likely to open by itself before long.
  bool passes() const { return cannot_tell || traits_of(reason).passes; }
  bool operator==(const Block&) const = default;
};
void describe(Fields& fields, Block& block);
using Blocks = std::vector<Block>;

// The one thing that an operator can do about a gate that is not open.
std::string_view advice_for(const GateReading& reading);

Block block_of(const GateReading& reading);
// Returns a block for each gate that is closed or cannot tell.
Blocks blocks_of(const GateReadings& readings);
bool has_block(const Blocks& blocks, Gate gate);

}  // namespace ibmedic
