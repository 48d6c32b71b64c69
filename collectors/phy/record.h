#pragma once

#include "collectors/phy/by_registers.h"

// What is kept of each port's cable in the state directory: the latest read, so that the next
// process need not ask again, and the cable's past.
namespace ibmedic {

// The last read that had counts, while the next can be compared with it.
struct CountsBaseline {
  BitErrorCounts counts;
  Duration read_at{};
  Duration comparable_since{};
  bool is_by_ethtool = false;
};

struct EndRecord {
  static constexpr std::size_t day_limit = 35;

  RegisterMemory memory;
  std::optional<CountsBaseline> baseline;
  bool has_given_counts = false;
  // The last read that had values. It outlasts a link that is down, and a reboot.
  std::optional<CableEnd> last;
  std::string serial_number;
  std::vector<CableDay> days;
};

struct CableRecord {
  static constexpr int format_version = 1;

  std::string node_guid;
  // These show whether the latest read still holds. The first has the boot id and the firmware's
  // version, and the second the link's state, LID, rate and link_downed.
  std::string firmware_fingerprint;
  std::string link_fingerprint;
  std::string peer;  // its GUID and port; it stays while the far end is not known
  bool has_asked_peer = false;
  std::optional<Instant> read_at;
  CableView view;
  EndRecord local_end;
  EndRecord peer_end;

  const EndRecord& at(LinkEnd end) const { return end == LinkEnd::local ? local_end : peer_end; }
  EndRecord& at(LinkEnd end) { return end == LinkEnd::local ? local_end : peer_end; }

  // Takes a new read, and adds to it what the earlier ones tell. Without a count of bits, the
  // ratios come from the link's rate.
  void follow(CableView read, const Instant& now, double gbps);
};
void describe(Fields& fields, CableRecord& record);

// A record that is missing, damaged or from another card is an empty one. The identity is the
// port's.
CableRecord load_cable_record(const std::string& state_directory, const std::string& identity,
                              const std::string& node_guid);
Outcome store_cable_record(const std::string& state_directory, const std::string& identity,
                           const CableRecord& record);

}  // namespace ibmedic
