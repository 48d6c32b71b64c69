#pragma once

#include <string>
#include <string_view>

#include "host/rdma/mad.h"
#include "model/rdma.h"

// Parsers for the values in /sys/class/infiniband and /sys/class/net.
namespace ibmedic {

Reading<PortState> parse_port_state(std::string_view text);          // "4: ACTIVE"
Reading<PhysicalState> parse_physical_state(std::string_view text);  // "5: LinkUp"
Reading<Rate> parse_rate(std::string_view text);                     // "200 Gb/sec (4X HDR)"
Reading<std::string> parse_link_layer(std::string_view text);

// Numbers of at most 32 bits.
Reading<unsigned> parse_small_decimal(std::string_view text);
Reading<unsigned> parse_small_hex(std::string_view text);

// The last eight bytes of a GUID, a GID or an IPoIB hardware address, as "0002:c903:0001:0203".
// Absent when they are all zero.
Reading<std::string> parse_guid(std::string_view text);
Reading<Gid> parse_gid(std::string_view text);
// The P_Key in an IPoIB broadcast address.
Reading<unsigned> parse_broadcast_pkey(std::string_view text);

}  // namespace ibmedic
