#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/result.h"

// The closed list of what may be asked of NVIDIA's firmware. A Get of these registers can clear
// counters if one more bit is set, so a caller chooses only an entry and a port.
namespace ibmedic {

enum class PortRegister {
  general_info,  // an attribute of its own, which says whether registers are served at all
  statistics,
  retransmissions,
  histogram,
  histogram_bins,
  operation,
  diagnosis,
  module_in_dbm,
  module_in_microwatts,
  last_fall,
  module_lanes,
  port_number,
};
std::string_view name_of(PortRegister page);

// A switch's own numbers for its ports are not those of InfiniBand.
enum class PortNumbering { local, infiniband };

struct RegisterRequest {
  unsigned attribute = 0;
  unsigned modifier = 0;
  std::array<std::uint8_t, 8> index{};  // the start of the register; all the rest is zero
};
Result<RegisterRequest> request_for(PortRegister page, unsigned port, PortNumbering numbering);

// Whether an answer is for that page: the firmware repeats the group or the page that it gives.
bool is_answer_for(PortRegister page, std::string_view bytes);

}  // namespace ibmedic
