// The state of ports, and the training of the links between them.
#include "fabric.h"

static bool is_on_card(const struct port* port) { return port->card && port == &port->card->port; }

void raise_event(struct port* port, enum ib_event_type type) {
  if (is_on_card(port) && port->card->interrupts)
    port->card->interrupts->event(port->card->interrupts, type);
}

void set_port_state(struct port* port, enum ib_port_state state) {
  const bool was_active = port->state == IB_PORT_ACTIVE;

  port->state = state;
  if (was_active && state != IB_PORT_ACTIVE) raise_event(port, IB_EVENT_PORT_ERR);
  if (!was_active && state == IB_PORT_ACTIVE) raise_event(port, IB_EVENT_PORT_ACTIVE);
}

enum ib_port_phys_state physical_state(const struct port* port) {
  if (port->state != IB_PORT_DOWN) return IB_PORT_PHYS_STATE_LINK_UP;
  return port->is_disabled ? IB_PORT_PHYS_STATE_DISABLED : IB_PORT_PHYS_STATE_POLLING;
}

// Like mlx5, a port says 4X while its link is down.
u8 active_width(const struct port* port) {
  if (!port->card || port->state == IB_PORT_DOWN) return IB_WIDTH_4X;
  switch (port->card->link.lanes) {
    case 1: return IB_WIDTH_1X;
    case 2: return IB_WIDTH_2X;
    default: return IB_WIDTH_4X;
  }
}

static void restart_port(struct port* port, bool has_link) {
  if (port->state != IB_PORT_DOWN) ++port->counters[LINK_DOWNED];
  set_port_state(port, has_link ? IB_PORT_INIT : IB_PORT_DOWN);
}

// The link goes down, and comes back in INIT if it can.
void train_link(struct card* card) {
  const bool has_link = card->interrupts && card->link.is_plugged && !card->port.is_disabled &&
                        !far_end(card)->is_disabled;

  restart_port(&card->port, has_link);
  restart_port(far_end(card), has_link);
  report_link_change();
  request_sweep();
}

static void init_port(struct port* port, struct card* card) {
  port->card = card;
  port->state = card ? IB_PORT_DOWN : IB_PORT_ACTIVE;
  port->capabilities = IB_PORT_TRAP_SUP | IB_PORT_SL_MAP_SUP | IB_PORT_SYS_IMAGE_GUID_SUP |
                       IB_PORT_EXTENDED_SPEEDS_SUP | IB_PORT_CAP_MASK2_SUP;
  if (is_on_card(port)) port->capabilities |= IB_PORT_CLIENT_REG_SUP;
  port->settings.gid_prefix = cpu_to_be64(0xfe80ULL << 48);
  port->settings.neighbormtu_mastersmsl = IB_MTU_4096 << 4;
  port->settings.operationalvl_pei_peo_fpi_fpo = 1 << 4;
  port->pkeys[0] = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
}

void init_links(void) {
  init_port(&switch_ports[0], NULL);
  for (struct card* card = cards; card < cards + CARDS; ++card) {
    card->link =
        (struct link){.is_plugged = true, .lanes = 4, .lane_rate = HDR, .best_lane_rate = HDR};
    init_port(&card->port, card);
    init_port(far_end(card), card);
  }
}
