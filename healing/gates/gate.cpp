#include "healing/gates/gate.h"

#include "base/stored.h"

namespace ibmedic {
namespace {

constexpr std::size_t evidence_limit = 600;

constexpr auto gate_rows = [] {
  using enum GateTraits::Source;
  return std::array{
#define GATE_ROW(name, ...) GateTraits{.reason = #name, __VA_ARGS__},
#include "healing/gates/list.def"
#undef GATE_ROW
  };
}();

}  // namespace

const GateTraits& traits_of(Gate gate) { return gate_rows[static_cast<int>(gate)]; }

std::string_view name_of(Gate gate) { return traits_of(gate).reason; }

std::string_view name_of(GateState state) {
  switch (state) {
    case GateState::open: return "open";
    case GateState::closed: return "closed";
    case GateState::cannot_tell: return "cannot_tell";
  }
  return {};
}

void describe(Fields& fields, Block& block) {
  fields.required("reason", block.reason);
  fields("detail", block.detail);
  fields("from_node", block.from_node);
  fields("cannot_tell", block.cannot_tell);
}

std::string_view advice_for(const GateReading& reading) {
  if (reading.answer.state == GateState::cannot_tell && reading.gate != Gate::slow_reads)
    return "Make that readable. ibmedic needs to be root, and to see the node's /proc and /sys.";
  return traits_of(reading.gate).advice;
}

Block block_of(const GateReading& reading) {
  const bool cannot_tell = reading.answer.state == GateState::cannot_tell;
  return {reading.gate,
          printable((cannot_tell ? "cannot tell: " : "") + reading.answer.evidence, evidence_limit),
          traits_of(reading.gate).source != GateTraits::Source::policy, cannot_tell};
}

Blocks blocks_of(const GateReadings& readings) {
  Blocks blocks;
  for (const GateReading& reading : readings) {
    if (!reading.answer.is_open()) blocks.push_back(block_of(reading));
  }
  return blocks;
}

bool has_block(const Blocks& blocks, Gate gate) {
  return std::any_of(blocks.begin(), blocks.end(),
                     [&](const Block& block) { return block.reason == gate; });
}

}  // namespace ibmedic
