#pragma once

#include <map>
#include <string>

#include "base/stored.h"
#include "model/moment.h"

namespace ibmedic {

// The status of an extension that has not ended, and since when it has not been refreshed.
struct SeenStatus {
  WallTime written{};
  Moment first_seen;
  // How old it is known to have been then.
  Duration age{};

  bool operator==(const SeenStatus&) const = default;
};
inline void describe(Fields& fields, SeenStatus& status) {
  fields("written", status.written);
  fields("first_seen", status.first_seen);
  fields("age", status.age);
}

// What the gates remember from one pass to the next. It is stored in the journal, and changes only
// when the node does.
struct GateMemory {
  std::map<std::string, SeenStatus> extensions;  // by type

  bool operator==(const GateMemory&) const = default;
};
inline void describe(Fields& fields, GateMemory& memory) {
  fields("extensions", memory.extensions);
}

}  // namespace ibmedic
