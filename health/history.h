#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "health/counter_track.h"
#include "health/settings.h"
#include "model/snapshot.h"

namespace ibmedic {

using CounterTracks = std::map<std::string, CounterTrack, std::less<>>;

// The names of the three tracks that count how often a link went down.
constexpr const char* downs_by_counter = "link_downed";
constexpr const char* downs_by_state = "state";
constexpr const char* carrier_changes = "carrier_changes";
// The track of a far end's counter has this before the counter's name.
constexpr const char* peer_prefix = "peer/";
// The kind of PCIe error that only the root port has counted.
constexpr std::string_view fatal_below_root_port = "fatal_below";

struct CableEndRecord {
  std::string serial_number;
  Duration comparable_since{};  // of the counts that its track follows
};

struct PortRecord {
  // The card that was last seen here.
  std::string device;
  std::string card;  // its identity
  std::string node_guid;
  std::string board_id;
  unsigned number = 0;
  // A ticket needs these most when the card is gone.
  std::string port_guid;
  std::string firmware_version;
  std::string part_number;
  std::string serial_number;

  // The members of this group are kept across a reboot.
  std::string up_as;  // the link layer on which it was last up; empty if it never was
  double best_gbps = 0;
  // What `ack` has accepted.
  bool retired = false;
  double accepted_gbps = 0;
  Strings accepted_saturated;
  std::uint64_t acknowledgements = 0;
  // The look that learnt of the link's last fall. The one before is kept in case the last turns out
  // to have been the driver's doing.
  std::optional<WallTime> last_down;
  std::optional<WallTime> down_before;
  std::map<std::string, CableEndRecord> cable_ends;  // "local" and "peer"

  // The members from here on describe the current boot. Only the rises in `tracks` outlast it.
  bool up_since_boot = false;
  // Whether the link was up at the last collection. It is unset while the device is gone.
  std::optional<bool> up;
  std::optional<Duration> up_at;  // the last collection that saw it up
  std::optional<Duration> gone_since;
  std::uint64_t registration = 0;
  // After a driver reload, link_downed may rise once more before the port is active again.
  bool reload_pending = false;
  std::string counter_source;
  // The GUID and port of the far end whose counters the tracks follow.
  std::string peer;
  Strings holders;  // the workloads that held the card at the last look
  CounterTracks tracks;

  const CounterTrack* track(std::string_view name) const;
};

struct CardRecord {
  CounterTracks pcie_errors;                   // by "<address> <kind>"
  std::optional<Duration> log_accepted_until;  // by `ack`
};

// When something was first seen.
struct Mark {
  Duration steady{};
  bool before_this_boot = false;
};

// How long rises are kept. Each is the most that any command's config has needed, so that one with
// short windows takes nothing from the others.
struct Retention {
  Duration downs{};
  Duration errors{};
  Duration pcie{};
  Duration symbol_errors{};  // at the ends of a cable
};

// A stored history was damaged.
struct HistoryLoss {
  WallTime noticed{};
  bool is_restored = false;  // from a copy that has the ports, but maybe not the latest counts
};

using DeviceFilter = std::function<bool(const std::string& name)>;

// What the checks remember. Times are the steady clock's, and so belong to one boot.
struct History {
  static constexpr int format_version = 1;

  Machine machine;
  std::string boot_id;
  Duration seen_at{};
  std::optional<WallTime> seen_on;  // the same moment, by the wall clock
  Duration reading_time{};          // how long that look took
  Retention retention;
  std::optional<HistoryLoss> loss;
  std::map<std::string, PortRecord> ports;  // by identity
  std::map<std::string, CardRecord> cards;  // by PCI address
  std::map<std::string, Mark> marks;        // by mark_of()

  bool is_of_other_machine(const Machine& here) const {
    return machine.other_hardware_than(here) || machine.other_system_than(here);
  }

  // Updates the history from a snapshot. Returns true if it learned something that a later snapshot
  // would not show again, and so should be saved. A device that the filter hides is not gone.
  bool advance(const Snapshot& snapshot, const HealthSettings& settings,
               const DeviceFilter& filter = {});

  // Accepts a port, a device or a card as it is in the snapshot. False for an unknown subject.
  bool accept(const std::string& subject, const Snapshot& snapshot);
};
void describe(Fields& fields, History& history);

// Returns the key under which the extension's status is timed, or an empty string if its age does
// not matter.
std::string mark_of(const Extension& extension);

// The checks and the history share these definitions.
bool is_link_up(const Port& port);
std::optional<std::uint64_t> link_downed_of(const Port& port);
// A virtual function's link_downed may never move, and a saturated one cannot.
bool counts_its_downs(const Snapshot& snapshot, const Device& device, const Port& port);
// The port's own IPoIB interface, if it counts its carrier's changes.
const IpoibInterface* parent_interface_on(const InterfacesByPort& interfaces, const Device& device,
                                          const Port& port);
// The error counters that have stopped at their maximum.
Strings saturated_counters(const Port& port);

}  // namespace ibmedic
