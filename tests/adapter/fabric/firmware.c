// The commands that a card takes from its driver. Each is counted, and a test can spoil them.
#include <linux/delay.h>

#include "fabric.h"

// The kernel has no name for it, and prints it as SDR.
enum { SPEED_XDR = 256 };

const char* const hw_counter_names[HW_COUNTERS] = {
    "rx_write_requests", "rx_read_requests", "out_of_buffer",
    "out_of_sequence",   "packet_seq_err",   "local_ack_timeout_err",
};
EXPORT_SYMBOL(hw_counter_names);

unsigned card_number(const struct card* card) { return card - cards; }
EXPORT_SYMBOL(card_number);

u64 card_guid(const struct card* card) { return FIRST_CARD_GUID + card_number(card); }
EXPORT_SYMBOL(card_guid);

void card_get_gid(const struct card* card, union ib_gid* gid) {
  gid->global.subnet_prefix = card->port.settings.gid_prefix;
  gid->global.interface_id = cpu_to_be64(card_guid(card));
}
EXPORT_SYMBOL(card_get_gid);

void card_get_description(const struct card* card, char description[IB_DEVICE_NODE_DESC_MAX]) {
  snprintf(description, IB_DEVICE_NODE_DESC_MAX, "guest mlx5_%u", card_number(card));
}
EXPORT_SYMBOL(card_get_description);

int card_find_pkey(const struct card* card, u16 pkey) {
  const u16 partition_bits = 0x7fff;

  for (int index = 0; index < PKEY_SLOTS; ++index)
    if (((be16_to_cpu(card->port.pkeys[index]) ^ pkey) & partition_bits) == 0) return index;
  return -ENOENT;
}
EXPORT_SYMBOL(card_find_pkey);

void card_attach(struct card* card, struct card_interrupts* interrupts) {
  spin_lock_irq(&fabric_lock);
  card->interrupts = interrupts;
  train_link(card);
  spin_unlock_irq(&fabric_lock);
}
EXPORT_SYMBOL(card_attach);

// On success the caller holds fabric_lock. As with mlx5, no signal ends the wait for a hung card.
static int begin_command(struct card* card, enum request request) {
  while (READ_ONCE(card->is_hung)) msleep(100);
  spin_lock_irq(&fabric_lock);
  ++card->requests[request];
  if (!card->is_failing) return 0;
  spin_unlock_irq(&fabric_lock);
  return -EIO;
}

static int end_command(int result) {
  spin_unlock_irq(&fabric_lock);
  return result;
}

static u16 active_speed(const struct card* card) {
  if (card->port.state == IB_PORT_DOWN) return IB_SPEED_SDR;
  switch (card->link.lane_rate) {
    case FDR: return IB_SPEED_FDR;
    case EDR: return IB_SPEED_EDR;
    case HDR: return IB_SPEED_HDR;
    case NDR: return IB_SPEED_NDR;
    case XDR: return SPEED_XDR;
    default: return IB_SPEED_QDR;
  }
}

int card_query_port(struct card* card, struct ib_port_attr* attributes) {
  const struct port* const port = &card->port;
  const int error = begin_command(card, PORT_QUERIES);

  if (error) return error;
  attributes->state = port->state;
  attributes->phys_state = physical_state(port);
  attributes->active_width = active_width(port);
  attributes->active_speed = active_speed(card);
  attributes->lid = lid_of(port);
  attributes->lmc = port->settings.mkeyprot_resv_lmc & 7;
  attributes->sm_lid = be16_to_cpu(port->settings.sm_lid);
  attributes->sm_sl = port->settings.neighbormtu_mastersmsl & 0xf;
  attributes->subnet_timeout = port->settings.clientrereg_resv_subnetto & 0x1f;
  attributes->port_cap_flags = port->capabilities;
  attributes->active_mtu = port->settings.neighbormtu_mastersmsl >> 4;
  attributes->max_mtu = IB_MTU_4096;
  attributes->max_msg_sz = LARGEST_MESSAGE;
  attributes->gid_tbl_len = GUID_SLOTS;
  attributes->pkey_tbl_len = PKEY_SLOTS;
  return end_command(0);
}
EXPORT_SYMBOL(card_query_port);

int card_query_pkey(struct card* card, u16 index, u16* pkey) {
  const int error = index < PKEY_SLOTS ? begin_command(card, PKEY_QUERIES) : -EINVAL;

  if (error) return error;
  *pkey = be16_to_cpu(card->port.pkeys[index]);
  return end_command(0);
}
EXPORT_SYMBOL(card_query_pkey);

int card_query_hw_counters(struct card* card, u64 values[HW_COUNTERS]) {
  const int error = begin_command(card, HW_COUNTER_QUERIES);

  if (error) return error;
  memcpy(values, card->hw_counters, sizeof(card->hw_counters));
  return end_command(0);
}
EXPORT_SYMBOL(card_query_hw_counters);

void card_change_capabilities(struct card* card, u32 set, u32 clear) {
  spin_lock_irq(&fabric_lock);
  card->port.capabilities = (card->port.capabilities | set) & ~clear;
  spin_unlock_irq(&fabric_lock);
}
EXPORT_SYMBOL(card_change_capabilities);

// What is not for the card's agents goes on to a process, such as OpenSM.
static bool is_for_agents(const struct ib_mad_hdr* header) {
  if (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET) return false;
  switch (header->mgmt_class) {
    case IB_MGMT_CLASS_SUBN_LID_ROUTED:
    case IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE: return header->attr_id != IB_SMP_ATTR_SM_INFO;
    case VENDOR_CLASS: return true;
    default: return header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
  }
}

int card_process_mad(struct card* card, struct ib_mad* mad, bool is_from_sysfs) {
  const bool is_performance = mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
  const bool is_vendors = mad->mad_hdr.mgmt_class == VENDOR_CLASS;
  const enum request request = is_vendors        ? VENDOR_MADS
                               : !is_performance ? SUBNET_MADS
                               : is_from_sysfs   ? COUNTER_QUERIES
                                                 : PERFORMANCE_MADS;

  if (!is_for_agents(&mad->mad_hdr)) return IB_MAD_RESULT_SUCCESS;
  if (begin_command(card, request) != 0) return IB_MAD_RESULT_FAILURE;
  if (card->is_mute) return end_command(IB_MAD_RESULT_FAILURE);
  card->requests[SET_MADS] += mad->mad_hdr.method == IB_MGMT_METHOD_SET;
  make_response(mad, is_vendors       ? answer_vendor_mad(card, &card->registers, mad)
                     : is_performance ? answer_performance_mad(card, mad)
                                      : answer_subnet_mad(card, 1, (void*)mad));
  return end_command(IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY);
}
EXPORT_SYMBOL(card_process_mad);
