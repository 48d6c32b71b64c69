#pragma once

namespace ibmedic {

class Fields;

// What the gates remember from one pass to the next. It is stored in the journal.
struct GateMemory {
  bool operator==(const GateMemory&) const = default;
};
inline void describe(Fields& /*fields*/, GateMemory& /*memory*/) {}

}  // namespace ibmedic
