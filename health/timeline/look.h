#pragma once

#include <map>
#include <optional>
#include <string>

#include "health/history.h"
#include "model/moment.h"

// What the timeline last saw of the node. Events are the differences between this and a snapshot.
// It holds nothing that changes on a quiet node, so it is stored only when something has happened.
namespace ibmedic {

// When a fact was last seen to hold, by the steady clock. It takes no part in comparisons, since a
// look that only confirms the facts is not worth a write.
struct LastSeen {
  Duration steady{};

  bool operator==(const LastSeen& /*other*/) const { return true; }
};

struct PortLook {
  std::optional<bool> is_up;
  std::optional<std::uint64_t> link_downed;
  std::string counter_source;
  // Falls that the state has shown and link_downed has yet to count.
  std::uint64_t uncounted_falls = 0;
  // IPoIB's carrier changes, while it has a carrier and link_downed cannot count.
  std::optional<std::uint64_t> carrier_changes;
  // A link that a reboot or a driver reload took down has until then to come back.
  std::optional<Duration> due_back_at;
  Duration fell_at{};  // the last look that found a fall
  LastSeen link_seen;

  std::string rate;
  LastSeen rate_seen;

  std::string peer_id;  // its GUID and port
  std::string peer;
  LastSeen peer_seen;

  std::map<std::string, std::string> serial_numbers;  // of the cable's modules, by end
  LastSeen cable_seen;

  Counts transport_errors;
  LastSeen errors_seen;
  // The events about them that came in close succession, and when the last one came.
  int error_streak = 0;
  Duration errors_told_at{};
  bool has_untold_errors = false;

  bool operator==(const PortLook&) const = default;
};

struct CardLook {
  std::string name;
  std::string node_guid;
  std::uint64_t registration = 0;
  bool is_gone = false;
  std::string firmware;
  LastSeen firmware_seen;
  Strings workloads;
  std::map<std::string, PortLook> ports;  // by number

  bool operator==(const CardLook&) const = default;
};

// The latest of one card's lines of one kind in the kernel's log.
struct KernelLook {
  Duration stamp{};
  std::uint64_t count = 0;

  bool operator==(const KernelLook&) const = default;
};

struct Look {
  bool has_looked = false;
  int boot = 0;  // as the timeline counts them
  std::string boot_id;
  std::string kernel;
  // The last look by both clocks. The wall clock's time is given as if it were a steady one.
  LastSeen seen;
  LastSeen seen_by_wall;
  // When the collection that was stored last had surely ended.
  LastSeen read_until;

  std::map<std::string, CardLook> cards;  // by identity
  std::string driver;
  std::string driver_checksum;
  LastSeen driver_seen;
  std::map<std::string, KernelLook> kernel_lines;  // by "<address> <event>"
  LastSeen kernel_log_seen;
  // When each finding began, by subject and check.
  std::map<std::string, std::map<std::string, Moment>> findings;
  std::optional<Moment> last_repair;  // when it ended

  bool is_in_boot_of(const Snapshot& snapshot) const;
  // Whether another process has stored what it saw after this snapshot was begun.
  bool is_newer_than(const Snapshot& snapshot) const;
  // Takes the times of later looks that changed nothing, which only the history has stored.
  void catch_up_with(const History& history);

  bool operator==(const Look&) const = default;
};
void describe(Fields& fields, Look& look);

}  // namespace ibmedic
