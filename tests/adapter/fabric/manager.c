// The switch's own subnet manager. A node cannot reload its driver while it runs OpenSM itself.
#include <asm/unaligned.h>
#include <rdma/ib_sa.h>

#include "fabric.h"

enum { SWITCH_LID = 1, FIRST_CARD_LID = 2, STORAGE_PKEY = 0x8001, IPOIB_QKEY = 0x0b1b };

struct member_record {
  union ib_gid group, port;
  __be32 qkey;
  __be16 lid;
  u8 mtu, traffic_class;
  __be16 pkey;
  u8 rate;
} __packed;

struct path_record {
  __be64 service;
  u8 destination[16], source[16];
  __be16 destination_lid, source_lid;
  u8 flow_hops_class[5];
  u8 reversible_paths;
  __be16 pkey, class_level;
  u8 mtu, rate, lifetime;
} __packed;

bool is_switch_manager;

static void activate(struct card* card) {
  card->port.settings.lid = cpu_to_be16(FIRST_CARD_LID + card_number(card));
  card->port.settings.sm_lid = cpu_to_be16(SWITCH_LID);
  card->port.pkeys[0] = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
  card->port.pkeys[1] = cpu_to_be16(STORAGE_PKEY);
  raise_event(&card->port, IB_EVENT_LID_CHANGE);
  raise_event(&card->port, IB_EVENT_PKEY_CHANGE);
  set_port_state(far_end(card), IB_PORT_ACTIVE);
  set_port_state(&card->port, IB_PORT_ACTIVE);
}

static void sweep(struct work_struct* work) {
  spin_lock_irq(&fabric_lock);
  for (struct card* card = cards; is_switch_manager && card < cards + CARDS; ++card)
    if (card->port.state == IB_PORT_INIT) activate(card);
  spin_unlock_irq(&fabric_lock);
}
static DECLARE_DELAYED_WORK(next_sweep, sweep);

// The delay lets a port be seen in INIT, as under any manager.
void request_sweep(void) { schedule_delayed_work(&next_sweep, HZ / 4); }

// A manager that takes over configures the ports that are up already.
void set_switch_manager(bool is_on) {
  struct port* const base = &switch_ports[0];

  is_switch_manager = is_on;
  base->capabilities &= ~IB_PORT_SM;
  if (!is_on) return;
  base->capabilities |= IB_PORT_SM;
  base->settings.lid = base->settings.sm_lid = cpu_to_be16(SWITCH_LID);
  for (struct card* card = cards; card < cards + CARDS; ++card) {
    if (card->port.state == IB_PORT_DOWN) continue;
    activate(card);
    raise_event(&card->port, IB_EVENT_CLIENT_REREGISTER);
  }
}

static u8 exactly(u8 value) { return IB_SA_EQ << 6 | value; }

static __be16 lid_for(const u8 gid[16]) {
  return cpu_to_be16(FIRST_CARD_LID + get_unaligned_be64(gid + 8) - FIRST_CARD_GUID);
}

// It answers only what IPoIB asks, and grants every join.
u16 answer_administration_mad(struct ib_mad* mad) {
  struct member_record* const member = (void*)((struct ib_sa_mad*)mad)->data;
  struct path_record* const path = (void*)member;

  switch (be16_to_cpu(mad->mad_hdr.attr_id)) {
    case IB_SA_ATTR_MC_MEMBER_REC:
      member->qkey = cpu_to_be32(IPOIB_QKEY);
      member->lid = IB_MULTICAST_LID_BASE;
      member->mtu = exactly(IB_MTU_2048);
      member->rate = exactly(IB_RATE_10_GBPS);
      return 0;
    case IB_SA_ATTR_PATH_REC:
      path->destination_lid = lid_for(path->destination);
      path->source_lid = lid_for(path->source);
      path->reversible_paths |= 0x80;
      path->mtu = exactly(IB_MTU_2048);
      path->rate = exactly(IB_RATE_10_GBPS);
      path->lifetime = exactly(18);
      return 0;
  }
  return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
}
