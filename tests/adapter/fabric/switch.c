// Carries packets between the cards, and to and from the switch's own agents.
#include <asm/unaligned.h>
#include <rdma/ib_sa.h>

#include "fabric.h"

enum { HEADER_BYTES = 32, BYTES_PER_DATA_UNIT = 4, LINK_CHANGE_TRAP = 128 };

bool has_port_state_changed;

static void count_packet(struct port* sender, struct port* receiver, const struct packet* packet) {
  const bool is_multicast = packet->destination_qp == IB_MULTICAST_QPN;
  const u32 units = DIV_ROUND_UP(HEADER_BYTES + packet->length, BYTES_PER_DATA_UNIT);

  sender->counters[XMIT_DATA] += units;
  ++sender->counters[XMIT_PACKETS];
  ++sender->counters[is_multicast ? MULTICAST_XMIT_PACKETS : UNICAST_XMIT_PACKETS];
  receiver->counters[RCV_DATA] += units;
  ++receiver->counters[RCV_PACKETS];
  ++receiver->counters[is_multicast ? MULTICAST_RCV_PACKETS : UNICAST_RCV_PACKETS];
}

// A link in INIT carries only subnet management, which is on queue pair 0.
static bool can_carry(const struct card* card, const struct packet* packet) {
  return card->port.state >= (packet->destination_qp == 0 ? IB_PORT_INIT : IB_PORT_ARMED);
}

static void send_to_card(struct card* card, const struct packet* packet) {
  if (!can_carry(card, packet)) return;
  count_packet(far_end(card), &card->port, packet);
  card->interrupts->receive(card->interrupts, packet);
}

static void forward_by_lid(const struct card* sender, const struct packet* packet) {
  for (struct card* card = cards; card < cards + CARDS; ++card) {
    if (card != sender && (packet->destination_qp == IB_MULTICAST_QPN ||
                           packet->destination_lid == lid_of(&card->port)))
      send_to_card(card, packet);
  }
}

void make_response(struct ib_mad* mad, u16 status) {
  struct ib_mad_hdr* const header = &mad->mad_hdr;

  if (header->method == IB_MGMT_METHOD_SET) header->method = IB_MGMT_METHOD_GET;
  header->method |= IB_MGMT_METHOD_RESP;
  header->status = cpu_to_be16(status);
  if (header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE) header->status |= IB_SMP_DIRECTION;
}

static void answer(struct card* sender, struct packet* packet) {
  struct ib_mad* const mad = packet->payload;
  const u8 method = mad->mad_hdr.method;

  if (method != IB_MGMT_METHOD_GET && method != IB_MGMT_METHOD_SET && method != IB_SA_METHOD_DELETE)
    return;
  if (mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_SUBN_ADM) {
    if (!is_switch_manager) return;
    make_response(mad, answer_administration_mad(mad));
  } else {
    ++sender->requests[SWITCH_MADS];
    sender->requests[SET_MADS] += method == IB_MGMT_METHOD_SET;
    if (packet->destination_qp == 0)
      make_response(mad, answer_subnet_mad(NULL, card_number(sender) + 1, (void*)mad));
    else if (mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_PERF_MGMT)
      make_response(mad, answer_performance_mad(NULL, mad));
    else if (mad->mad_hdr.mgmt_class == VENDOR_CLASS)
      make_response(mad, answer_vendor_mad(sender, &sender->peer_registers, mad));
    else
      make_response(mad, IB_MGMT_MAD_STATUS_BAD_VERSION);
  }
  swap(packet->source_lid, packet->destination_lid);
  swap(packet->source_qp, packet->destination_qp);
  swap(packet->source_gid, packet->destination_gid);
  send_to_card(sender, packet);
}

// The kernel does the cards' part of a directed route. The switch is always the first hop.
static void forward_by_path(struct card* sender, struct packet* packet) {
  struct ib_smp* const smp = packet->payload;
  const bool is_returning = ib_get_smp_direction(smp);
  const u8 exit_port = is_returning ? smp->return_path[1] : smp->initial_path[2];

  packet->source_lid = be16_to_cpu(IB_LID_PERMISSIVE);
  if (!is_returning) smp->return_path[1] = card_number(sender) + 1;
  if (!is_returning && smp->hop_cnt == 1) {
    answer(sender, packet);
  } else if (exit_port >= 1 && exit_port <= CARDS) {
    smp->hop_ptr = is_returning ? 1 : 2;
    send_to_card(&cards[exit_port - 1], packet);
  }
}

void card_send(struct card* card, struct packet* packet, u16 pkey_index) {
  const struct ib_mad_hdr* const header = packet->payload;
  const bool is_mad = packet->destination_qp <= 1 && packet->length >= sizeof(struct ib_mad);

  if (!can_carry(card, packet) || packet->destination_lid == 0) return;
  packet->source_lid = lid_of(&card->port);
  packet->pkey = be16_to_cpu(card->port.pkeys[pkey_index % PKEY_SLOTS]);
  card_get_gid(card, &packet->source_gid);
  if (packet->destination_lid == packet->source_lid) {
    card->interrupts->receive(card->interrupts, packet);
    return;
  }
  count_packet(&card->port, far_end(card), packet);
  if (is_mad && header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
    forward_by_path(card, packet);
  else if (is_mad && packet->destination_lid == lid_of(&switch_ports[0]))
    answer(card, packet);
  else
    forward_by_lid(card, packet);
}
EXPORT_SYMBOL(card_send);

// The trap makes the subnet manager sweep at once.
void report_link_change(void) {
  static u64 transaction;
  const struct port* const base = &switch_ports[0];
  struct ib_smp trap = {.base_version = IB_MGMT_BASE_VERSION,
                        .mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED,
                        .class_version = 1,
                        .method = IB_MGMT_METHOD_TRAP,
                        .tid = cpu_to_be64(++transaction),
                        .attr_id = IB_SMP_ATTR_NOTICE};
  struct ib_mad_notice_attr* const notice = (void*)trap.data;
  const struct packet packet = {.source_lid = lid_of(base),
                                .destination_lid = be16_to_cpu(base->settings.sm_lid),
                                .length = sizeof(trap),
                                .payload = &trap};

  has_port_state_changed = true;
  notice->generic_type = IB_NOTICE_TYPE_URGENT;
  notice->prod_type_lsb = IB_NOTICE_PROD_SWITCH;
  notice->trap_num = cpu_to_be16(LINK_CHANGE_TRAP);
  notice->issuer_lid = base->settings.lid;
  put_unaligned_be16(lid_of(base), notice->details.raw_data.details);
  if (packet.destination_lid != 0) forward_by_lid(NULL, &packet);
}
