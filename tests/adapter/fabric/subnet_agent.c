// The subnet management agent of each card and of the switch.
#include <asm/unaligned.h>

#include "fabric.h"

#define BAD_ATTRIBUTE IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB
#define BAD_VALUE IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE
#define MELLANOX_PORT_INFO cpu_to_be16(0xff90)

enum { QUANTUM = 0xd2f0, FOUR_VLS = 3, SM_STATE_MASTER = 3, TABLE_BLOCKS = 16 };

// Bits of CapabilityMask2 that this kernel has no name for, as in libibmad's iba_types.h.
enum { EXTENDED_SPEEDS_2_SUP = 0x0800, LINK_SPEED_XDR_SUP = 0x1000 };

// The kernel's struct ends before the last three fields. Its `resv` has the second extended speeds.
struct port_info {
  union {
    struct ib_port_info common;
    struct {
      u8 common_bytes[offsetofend(struct ib_port_info, link_roundtrip_latency)];
      __be16 capabilities_2;
      u8 extended_active_supported;
      u8 extended_enabled;
    };
  };
};
static_assert(sizeof(struct port_info) == IB_SMP_DATA_SIZE);

struct switch_info {
  __be16 linear_capacity, random_capacity, multicast_capacity;
  u8 settings[5];
  u8 lifetime_state_change;
} __packed;

// PortInfo has a speed in three fields. A link that is faster than a field shows that field's best.
struct speed_bits {
  u8 basic, extended, extended_2;
};

static struct speed_bits bits_of_speed(enum lane_rate rate) {
  switch (rate) {
    case QDR: return (struct speed_bits){4, 0, 0};
    case FDR: return (struct speed_bits){4, 1, 0};
    case EDR: return (struct speed_bits){4, 2, 0};
    case HDR: return (struct speed_bits){4, 4, 0};
    case NDR: return (struct speed_bits){4, 8, 0};
    case XDR: return (struct speed_bits){4, 8, 1};
  }
  return (struct speed_bits){1, 0, 0};
}

static u8 with_lower_bits(u8 bit) { return bit ? 2 * bit - 1 : 0; }

static void get_link(const struct port* port, struct port_info* info) {
  const struct link* link = port->card ? &port->card->link : &cards[0].link;
  const struct speed_bits active = bits_of_speed(port->state == IB_PORT_DOWN ? 0 : link->lane_rate);
  const struct speed_bits best = bits_of_speed(link->best_lane_rate);
  const u8 basic = with_lower_bits(best.basic), extended = with_lower_bits(best.extended);

  info->common.link_width_supported = IB_WIDTH_1X | IB_WIDTH_2X | IB_WIDTH_4X;
  info->common.link_width_enabled = info->common.link_width_supported;
  info->common.link_width_active = active_width(port);
  info->common.linkspeed_portstate = basic << 4 | port->state;
  info->common.portphysstate_linkdown = physical_state(port) << 4 | IB_PORT_PHYS_STATE_POLLING;
  info->common.linkspeedactive_enabled = active.basic << 4 | basic;
  info->extended_active_supported = active.extended << 4 | extended;
  info->extended_enabled = extended;
  info->common.resv = active.extended_2 << 5 | best.extended_2 << 3 | best.extended_2;
}

static void get_port_info(const struct port* port, bool has_lid, struct port_info* info) {
  *info = (struct port_info){.common = port->settings};
  get_link(port, info);
  info->common.vlcap_inittype = FOUR_VLS << 4;
  info->common.vl_arb_high_cap = info->common.vl_arb_low_cap = 8;
  info->common.inittypereply_mtucap = IB_MTU_4096;
  info->common.guid_cap = GUID_SLOTS;
  info->common.resv_resptimevalue = 16;
  if (!has_lid) {
    // On a switch these are port 0's alone.
    memset(info, 0, offsetof(struct ib_port_info, diag_code));
    return;
  }
  info->common.cap_mask = cpu_to_be32(port->capabilities);
  info->capabilities_2 =
      cpu_to_be16(IB_PORT_LINK_WIDTH_2X_SUP | IB_PORT_LINK_SPEED_HDR_SUP |
                  IB_PORT_LINK_SPEED_NDR_SUP | EXTENDED_SPEEDS_2_SUP | LINK_SPEED_XDR_SUP);
}

static void set_port_info(struct port* port, const struct ib_port_info* wanted) {
  const struct ib_port_info before = port->settings;
  const u8 state = wanted->linkspeed_portstate & 0xf;
  const u8 physical = wanted->portphysstate_linkdown >> 4;
  const u8 reregister = 0x80;

  port->settings = *wanted;
  port->settings.clientrereg_resv_subnetto &= ~reregister;
  if (wanted->operationalvl_pei_peo_fpi_fpo >> 4 == 0)
    port->settings.operationalvl_pei_peo_fpi_fpo = before.operationalvl_pei_peo_fpi_fpo;
  if (wanted->gid_prefix != before.gid_prefix) raise_event(port, IB_EVENT_GID_CHANGE);
  if (wanted->lid != before.lid) raise_event(port, IB_EVENT_LID_CHANGE);
  if (wanted->clientrereg_resv_subnetto & reregister) raise_event(port, IB_EVENT_CLIENT_REREGISTER);

  if (!port->card) return;
  if (physical != 0) port->is_disabled = physical == IB_PORT_PHYS_STATE_DISABLED;
  if (physical != 0 || state == IB_PORT_DOWN)
    train_link(port->card);
  else if (port->state != IB_PORT_DOWN && state == port->state + 1)
    set_port_state(port, state);
}

static void get_node_info(struct card* card, u8 arrival_port, struct ib_node_info* info) {
  info->base_version = info->class_version = 1;
  info->node_type = card ? RDMA_NODE_IB_CA : RDMA_NODE_IB_SWITCH;
  info->num_ports = card ? 1 : CARDS;
  info->sys_guid = cpu_to_be64(card ? card_guid(card) : SWITCH_GUID);
  info->node_guid = info->port_guid = info->sys_guid;
  info->partition_cap = cpu_to_be16(PKEY_SLOTS);
  info->device_id = cpu_to_be16(card ? CONNECTX_6 : QUANTUM);
  info->local_port_num = arrival_port;
  put_unaligned_be24(MELLANOX_OUI, info->vendor_id);
}

// `input` is NULL for a Get.
static u16 exchange_table(void* table, size_t size, const u8* input, struct ib_smp* smp) {
  if (input) memcpy(table, input, size);
  memcpy(smp->data, table, size);
  return 0;
}

static u16 exchange_switch_info(const struct switch_info* input, struct ib_smp* smp) {
  static struct switch_info info = {
      .linear_capacity = cpu_to_be16(TABLE_BLOCKS * IB_SMP_DATA_SIZE),
      .multicast_capacity = cpu_to_be16(TABLE_BLOCKS * IB_SMP_DATA_SIZE / 2)};
  const u8 state_change = 4;

  if (input) {
    memcpy(info.settings, input->settings, sizeof(info.settings));
    info.lifetime_state_change = input->lifetime_state_change & ~state_change;
    if (input->lifetime_state_change & state_change) has_port_state_changed = false;
  }
  exchange_table(&info, sizeof(info), NULL, smp);
  if (has_port_state_changed)
    ((struct switch_info*)smp->data)->lifetime_state_change |= state_change;
  return 0;
}

static u16 answer_switch_attribute(const u8* input, struct ib_smp* smp) {
  // The manager reads these back. Packets find their way without them.
  static u8 forwarding[2][TABLE_BLOCKS][IB_SMP_DATA_SIZE];
  const bool is_multicast = smp->attr_id == IB_SMP_ATTR_MCAST_FORWARD_TABLE;
  const u32 block = be32_to_cpu(smp->attr_mod);

  switch (smp->attr_id) {
    case IB_SMP_ATTR_SWITCH_INFO: return exchange_switch_info((const void*)input, smp);
    case IB_SMP_ATTR_LINEAR_FORWARD_TABLE:
    case IB_SMP_ATTR_MCAST_FORWARD_TABLE:
      if (block >= TABLE_BLOCKS) return BAD_VALUE;
      return exchange_table(forwarding[is_multicast][block], IB_SMP_DATA_SIZE, input, smp);
    case IB_SMP_ATTR_SM_INFO:
      if (!is_switch_manager) return BAD_ATTRIBUTE;
      put_unaligned_be64(SWITCH_GUID, smp->data);
      put_unaligned_be32(ktime_get_seconds(), smp->data + 16);  // the activity count
      smp->data[20] = SM_STATE_MASTER;
      return 0;
  }
  return BAD_ATTRIBUTE;
}

u16 answer_subnet_mad(struct card* card, u8 arrival_port, struct ib_smp* smp) {
  const u32 modifier = be32_to_cpu(smp->attr_mod);
  const u8 number = modifier & 0xff;
  struct port* const base = card ? &card->port : &switch_ports[0];
  struct port* const port = card ? base : number <= CARDS ? &switch_ports[number] : NULL;
  u8 request[IB_SMP_DATA_SIZE];
  const u8* const input = smp->method == IB_MGMT_METHOD_SET ? request : NULL;

  memcpy(request, smp->data, sizeof(request));
  memset(smp->data, 0, sizeof(smp->data));
  switch (smp->attr_id) {
    case IB_SMP_ATTR_NODE_DESC:
      if (card)
        card_get_description(card, smp->data);
      else
        strcpy(smp->data, "leaf1");
      return 0;
    case IB_SMP_ATTR_NODE_INFO: get_node_info(card, arrival_port, (void*)smp->data); return 0;
    case IB_SMP_ATTR_GUID_INFO:
      put_unaligned_be64(card ? card_guid(card) : SWITCH_GUID, smp->data);
      return modifier == 0 ? 0 : BAD_VALUE;
    case IB_SMP_ATTR_PORT_INFO:
      if (!port || (card && number > 1)) return BAD_VALUE;
      if (input) set_port_info(port, (const void*)input);
      get_port_info(port, port == base, (void*)smp->data);
      ((struct ib_port_info*)smp->data)->local_port_num = arrival_port;
      return 0;
    case IB_SMP_ATTR_PKEY_TABLE:
      if (modifier & 0xffff) return BAD_VALUE;
      if (input && memcmp(input, base->pkeys, sizeof(base->pkeys)) != 0)
        raise_event(base, IB_EVENT_PKEY_CHANGE);
      return exchange_table(base->pkeys, sizeof(base->pkeys), input, smp);
    case IB_SMP_ATTR_SL_TO_VL_TABLE:
      return port ? exchange_table(port->sl_to_vl, sizeof(port->sl_to_vl), input, smp) : BAD_VALUE;
    case IB_SMP_ATTR_VL_ARB_TABLE:
      if (!port || modifier >> 16 < 1 || modifier >> 16 > 4) return BAD_VALUE;
      return exchange_table(port->vl_arbitration[(modifier >> 16) - 1], IB_SMP_DATA_SIZE, input,
                            smp);
    case MELLANOX_PORT_INFO: return 0;  // All zeros say that there is no FDR10.
  }
  return card ? BAD_ATTRIBUTE : answer_switch_attribute(input, smp);
}
