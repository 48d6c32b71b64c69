#pragma once

#include <compare>
#include <map>
#include <set>
#include <string>

#include "health/node.h"

// Works out which ports an expected count is about, so that a port of one kind never stands in for
// a dead or missing one of another.
namespace ibmedic {

// The same connector on the same kind of card.
struct PortKind {
  std::string board;
  unsigned connector = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the comparison's own 0 for a pointer.
  auto operator<=>(const PortKind&) const = default;
};
PortKind kind_of(const SeenPort& seen);
PortKind kind_of(const PortRecord& record);

struct KindTally {
  int accounted = 0;  // up, out of sight, or with a finding of its own already
  int suspected = 0;  // down, while like ports are up
  double gbps = 0;    // of the fastest

  int size() const { return accounted + suspected; }
};
using KindTallies = std::map<PortKind, KindTally>;

// The kinds that the count may be about alone: the likeliest, and any that is as fast and has
// enough ports. There is none if the count is a sum of several kinds.
std::vector<PortKind> kinds_meant_by(int count, const KindTallies& kinds);

// A flat count may be that of one board's ports, or the sum of whole boards. Returns how many ports
// are lacking if it is neither, so that it would be met only by borrowing from another board.
int borrowed_ports(int count, const KindTallies& kinds);
// Whether no board has that many ports alone.
bool spans_boards(int count, const KindTallies& kinds);

// The first release's `baseline` wrote one count of every active port, management functions too,
// with the lowest of their rates and the firmware of each board.
bool is_from_flat_baseline(const Node& node);
// Returns how many management ports such a count includes.
int management_ports_in(int count, const Node& node, const KindTallies& kinds);

}  // namespace ibmedic
