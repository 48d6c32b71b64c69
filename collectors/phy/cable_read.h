#pragma once

#include "collectors/phy/record.h"
#include "collectors/reader.h"

// One read of both ends of a port's cable, by whatever way serves.
namespace ibmedic {

struct FarEndTarget {
  std::string id;
  unsigned port = 0;
  PeerAddress address;
};

struct CableTarget {
  std::string subject;
  std::string identity;
  std::string node_guid;
  std::string device;
  unsigned number = 0;
  bool is_up = false;
  bool is_ethernet = false;
  bool is_virtual = false;
  bool has_nvidia_driver = false;
  Rate rate;
  unsigned lid = 0;  // 0 unless the port is active and may send MADs
  unsigned pkey_index = 0;
  std::string ipoib;  // the port's own interface
  std::string firmware_fingerprint;
  // When this changes, the link may have trained again.
  std::string link_fingerprint;

  bool awaits_survey = false;
  std::optional<FarEndTarget> far_end;
  std::string why_no_far_end;
};

// Returns false if values are missing for a reason within this process, such as a missing
// permission. Such a read is not worth storing, since another process may do better.
bool read_cable(Host& host, const Round& round, const CableTarget& target, CableRecord& record);

}  // namespace ibmedic
