// The performance agent of each card and of the switch. The kernel asks it for counters/ too.
#include <asm/unaligned.h>
#include <rdma/ib_pma.h>

#include "fabric.h"

// As the files of counters/ are named.
const char* const counter_names[COUNTERS] = {
    [XMIT_DATA] = "port_xmit_data",
    [RCV_DATA] = "port_rcv_data",
    [XMIT_PACKETS] = "port_xmit_packets",
    [RCV_PACKETS] = "port_rcv_packets",
    [UNICAST_XMIT_PACKETS] = "unicast_xmit_packets",
    [UNICAST_RCV_PACKETS] = "unicast_rcv_packets",
    [MULTICAST_XMIT_PACKETS] = "multicast_xmit_packets",
    [MULTICAST_RCV_PACKETS] = "multicast_rcv_packets",
    [SYMBOL_ERROR] = "symbol_error",
    [LINK_ERROR_RECOVERY] = "link_error_recovery",
    [LINK_DOWNED] = "link_downed",
    [RCV_ERRORS] = "port_rcv_errors",
    [RCV_REMOTE_PHYSICAL_ERRORS] = "port_rcv_remote_physical_errors",
    [RCV_SWITCH_RELAY_ERRORS] = "port_rcv_switch_relay_errors",
    [XMIT_DISCARDS] = "port_xmit_discards",
    [XMIT_CONSTRAINT_ERRORS] = "port_xmit_constraint_errors",
    [RCV_CONSTRAINT_ERRORS] = "port_rcv_constraint_errors",
    [LOCAL_LINK_INTEGRITY_ERRORS] = "local_link_integrity_errors",
    [EXCESSIVE_BUFFER_OVERRUN_ERRORS] = "excessive_buffer_overrun_errors",
    [VL15_DROPPED] = "VL15_dropped",
    [XMIT_WAIT] = "port_xmit_wait",
};

// In the order of the bits with which a Set of PortCounters selects what to reset.
static const enum counter selectable[] = {
    SYMBOL_ERROR,
    LINK_ERROR_RECOVERY,
    LINK_DOWNED,
    RCV_ERRORS,
    RCV_REMOTE_PHYSICAL_ERRORS,
    RCV_SWITCH_RELAY_ERRORS,
    XMIT_DISCARDS,
    XMIT_CONSTRAINT_ERRORS,
    RCV_CONSTRAINT_ERRORS,
    LOCAL_LINK_INTEGRITY_ERRORS,
    EXCESSIVE_BUFFER_OVERRUN_ERRORS,
    VL15_DROPPED,
    XMIT_DATA,
    RCV_DATA,
    XMIT_PACKETS,
    RCV_PACKETS,
    XMIT_WAIT,
};

static u32 capped(u64 count, unsigned bits) { return min(count, BIT_ULL(bits) - 1); }

static void get_counters(const u64* counts, struct ib_pma_portcounters* out) {
  out->symbol_error_counter = cpu_to_be16(capped(counts[SYMBOL_ERROR], 16));
  out->link_error_recovery_counter = capped(counts[LINK_ERROR_RECOVERY], 8);
  out->link_downed_counter = capped(counts[LINK_DOWNED], 8);
  out->port_rcv_errors = cpu_to_be16(capped(counts[RCV_ERRORS], 16));
  out->port_rcv_remphys_errors = cpu_to_be16(capped(counts[RCV_REMOTE_PHYSICAL_ERRORS], 16));
  out->port_rcv_switch_relay_errors = cpu_to_be16(capped(counts[RCV_SWITCH_RELAY_ERRORS], 16));
  out->port_xmit_discards = cpu_to_be16(capped(counts[XMIT_DISCARDS], 16));
  out->port_xmit_constraint_errors = capped(counts[XMIT_CONSTRAINT_ERRORS], 8);
  out->port_rcv_constraint_errors = capped(counts[RCV_CONSTRAINT_ERRORS], 8);
  out->link_overrun_errors = capped(counts[LOCAL_LINK_INTEGRITY_ERRORS], 4) << 4 |
                             capped(counts[EXCESSIVE_BUFFER_OVERRUN_ERRORS], 4);
  out->vl15_dropped = cpu_to_be16(capped(counts[VL15_DROPPED], 16));
  out->port_xmit_data = cpu_to_be32(capped(counts[XMIT_DATA], 32));
  out->port_rcv_data = cpu_to_be32(capped(counts[RCV_DATA], 32));
  out->port_xmit_packets = cpu_to_be32(capped(counts[XMIT_PACKETS], 32));
  out->port_rcv_packets = cpu_to_be32(capped(counts[RCV_PACKETS], 32));
  out->port_xmit_wait = cpu_to_be32(capped(counts[XMIT_WAIT], 32));
}

static void get_extended_counters(const u64* counts, bool has_wide_errors, u8* data) {
  u8* const first = data + offsetof(struct ib_pma_portcounters_ext, port_xmit_data);

  for (int index = 0; index < (has_wide_errors ? COUNTERS : SYMBOL_ERROR); ++index)
    put_unaligned_be64(counts[index], first + index * sizeof(u64));
}

static void reset_counters(u64* counts, const struct ib_pma_portcounters* request, bool extended) {
  const u32 selected = be16_to_cpu(request->counter_select);

  if (extended) {
    for (int index = 0; index < SYMBOL_ERROR; ++index)
      if (selected & BIT(index)) counts[index] = 0;
    return;
  }
  // The kernel's reserved1 is CounterSelect2.
  for (int index = 0; index < ARRAY_SIZE(selectable); ++index)
    if ((request->reserved1 << 16 | selected) & BIT(index)) counts[selectable[index]] = 0;
}

static void get_class_port_info(bool has_wide_errors, struct ib_class_port_info* info) {
  const u32 additional_counters = 2;

  info->base_version = info->class_version = 1;
  info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH | IB_PMA_CLASS_CAP_XMIT_WAIT;
  ib_set_cpi_resp_time(info, 18);
  ib_set_cpi_capmask2(info, has_wide_errors ? additional_counters : 0);
}

u16 answer_performance_mad(struct card* card, struct ib_mad* mad) {
  u8* const data = ((struct ib_pma_mad*)mad)->data;
  const struct ib_pma_portcounters request = *(struct ib_pma_portcounters*)data;
  const __be16 attribute = mad->mad_hdr.attr_id;
  const bool extended = attribute == IB_PMA_PORT_COUNTERS_EXT;
  const bool has_wide_errors = card && card->has_wide_errors;
  u64* counts;

  memset(mad->data, 0, sizeof(mad->data));
  if (attribute == IB_PMA_CLASS_PORT_INFO) {
    get_class_port_info(has_wide_errors, (void*)data);
    return 0;
  }
  if (attribute != IB_PMA_PORT_COUNTERS && !extended)
    return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
  if (request.port_select > (card ? 1 : CARDS)) return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;

  counts = card ? card->port.counters : switch_ports[request.port_select].counters;
  if (mad->mad_hdr.method == IB_MGMT_METHOD_SET) reset_counters(counts, &request, extended);
  memcpy(data, &request, offsetof(struct ib_pma_portcounters, symbol_error_counter));
  if (extended)
    get_extended_counters(counts, has_wide_errors, data);
  else
    get_counters(counts, (void*)data);
  return 0;
}
