// Queue pairs that send and receive, which is all that MADs and both modes of IPoIB need.
#include "verbs.h"

enum { GROUPS_PER_QUEUE_PAIR = 64, FIRST_ORDINARY_QP = 0x100 };

struct queue_pair {
  struct ib_qp ib;
  struct list_head node;
  struct list_head buffers;
  enum ib_qp_state state;
  bool signals_all;
  u16 pkey_index;
  u16 peer_lid;
  u32 peer_qp;
  union ib_gid groups[GROUPS_PER_QUEUE_PAIR];  // A free slot is all zeros.
};

struct address_handle {
  struct ib_ah ib;
  struct rdma_ah_attr attributes;
};

// A receive that has been posted.
struct buffer {
  struct list_head node;
  u64 id;
  int part_count;
  struct ib_sge parts[];
};

static const union ib_gid no_group;

static struct queue_pair* to_pair(struct ib_qp* ib) {
  return container_of(ib, struct queue_pair, ib);
}

static struct rdma_ah_attr* address_of(struct ib_ah* ib) {
  return &container_of(ib, struct address_handle, ib)->attributes;
}

static union ib_gid* find_group(struct queue_pair* pair, const union ib_gid* group) {
  for (int index = 0; index < GROUPS_PER_QUEUE_PAIR; ++index)
    if (memcmp(&pair->groups[index], group, sizeof(*group)) == 0) return &pair->groups[index];
  return NULL;
}

// False if the data does not fit.
static bool fill_buffer(const struct buffer* buffer, u32 offset, const u8* data, u32 length) {
  for (int index = 0; index < buffer->part_count && length > 0; ++index) {
    const struct ib_sge* const part = &buffer->parts[index];
    const u32 start = min(offset, part->length);
    const u32 size = min(length, part->length - start);

    memcpy((u8*)part->addr + start, data, size);
    offset -= start;
    data += size;
    length -= size;
  }
  return length == 0;
}

static void complete_buffer(struct queue_pair* pair, struct buffer* buffer,
                            struct ib_wc completion) {
  completion.wr_id = buffer->id;
  completion.opcode = IB_WC_RECV;
  completion.qp = &pair->ib;
  add_completion(pair->ib.recv_cq, &completion);
  list_del(&buffer->node);
  kfree(buffer);
}

static struct buffer* next_buffer(struct queue_pair* pair) {
  return list_first_entry_or_null(&pair->buffers, struct buffer, node);
}

static void flush_buffers(struct queue_pair* pair) {
  while (next_buffer(pair))
    complete_buffer(pair, next_buffer(pair), (struct ib_wc){.status = IB_WC_WR_FLUSH_ERR});
}

static void receive_on(struct queue_pair* pair, const struct packet* packet, u16 pkey_index) {
  struct buffer* const buffer = next_buffer(pair);
  // A datagram's buffer starts with room for a global route header, whether it has one or not.
  const u32 offset = pair->ib.qp_type == IB_QPT_RC ? 0 : sizeof(struct ib_grh);
  struct ib_wc completion = {.byte_len = offset + packet->length,
                             .src_qp = packet->source_qp,
                             .slid = packet->source_lid,
                             .pkey_index = pkey_index,
                             .port_num = 1};

  if (!buffer || (pair->state != IB_QPS_RTR && pair->state != IB_QPS_RTS)) return;
  if (offset > 0 && packet->has_grh) {
    const struct ib_grh header = {.version_tclass_flow = cpu_to_be32(6 << 28),
                                  .next_hdr = 0x1b,
                                  .sgid = packet->source_gid,
                                  .dgid = packet->destination_gid};

    fill_buffer(buffer, 0, (const u8*)&header, sizeof(header));
    completion.wc_flags = IB_WC_GRH;
  }
  if (!fill_buffer(buffer, offset, packet->payload, packet->length))
    completion.status = IB_WC_LOC_LEN_ERR;
  complete_buffer(pair, buffer, completion);
}

void receive_packet(struct adapter* adapter, const struct packet* packet) {
  // Subnet management knows no partitions.
  const int pkey_index =
      packet->destination_qp == 0 ? 0 : card_find_pkey(adapter->card, packet->pkey);
  const bool is_multicast = packet->destination_qp == IB_MULTICAST_QPN;
  struct queue_pair* pair;

  if (pkey_index < 0) return;
  list_for_each_entry(pair, &adapter->queue_pairs, node) {
    if (is_multicast ? find_group(pair, &packet->destination_gid) != NULL
                     : pair->ib.qp_num == packet->destination_qp)
      receive_on(pair, packet, pkey_index);
  }
}

static void address_packet(struct queue_pair* pair, const struct ib_send_wr* request,
                           struct packet* packet) {
  const struct rdma_ah_attr* address;

  packet->source_qp = pair->ib.qp_num;
  if (pair->ib.qp_type == IB_QPT_RC) {
    packet->destination_lid = pair->peer_lid;
    packet->destination_qp = pair->peer_qp;
    return;
  }
  address = address_of(ud_wr(request)->ah);
  packet->destination_lid = rdma_ah_get_dlid(address);
  packet->destination_qp = pair->ib.qp_type == IB_QPT_SMI ? 0 : ud_wr(request)->remote_qpn;
  packet->has_grh = rdma_ah_get_ah_flags(address) & IB_AH_GRH;
  packet->destination_gid = rdma_ah_read_grh(address)->dgid;
}

static int send_request(struct queue_pair* pair, const struct ib_send_wr* request) {
  static u8 message[LARGEST_MESSAGE] __aligned(8);
  struct packet packet = {.payload = message};
  struct ib_wc completion = {.wr_id = request->wr_id, .opcode = IB_WC_SEND, .qp = &pair->ib};

  if (request->opcode != IB_WR_SEND) return -EOPNOTSUPP;
  for (int index = 0; index < request->num_sge; ++index) {
    const struct ib_sge* const part = &request->sg_list[index];

    if (part->length > sizeof(message) - packet.length) return -EMSGSIZE;
    memcpy(message + packet.length, (const void*)part->addr, part->length);
    packet.length += part->length;
  }
  if (pair->state == IB_QPS_RTS) {
    address_packet(pair, request, &packet);
    card_send(to_adapter(pair->ib.device)->card, &packet,
              pair->ib.qp_type == IB_QPT_GSI ? ud_wr(request)->pkey_index : pair->pkey_index);
  } else {
    completion.status = IB_WC_WR_FLUSH_ERR;
  }
  if (pair->signals_all || (request->send_flags & IB_SEND_SIGNALED) ||
      completion.status != IB_WC_SUCCESS)
    add_completion(pair->ib.send_cq, &completion);
  return 0;
}

static int post_send(struct ib_qp* ib, const struct ib_send_wr* request,
                     const struct ib_send_wr** refused) {
  unsigned long flags;
  int error = 0;

  spin_lock_irqsave(&fabric_lock, flags);
  while (request && (error = send_request(to_pair(ib), request)) == 0) request = request->next;
  spin_unlock_irqrestore(&fabric_lock, flags);
  *refused = request;
  return error;
}

static int add_buffer(struct queue_pair* pair, const struct ib_recv_wr* request) {
  struct buffer* const buffer = kmalloc(struct_size(buffer, parts, request->num_sge), GFP_ATOMIC);

  if (!buffer) return -ENOMEM;
  buffer->id = request->wr_id;
  buffer->part_count = request->num_sge;
  memcpy(buffer->parts, request->sg_list, flex_array_size(buffer, parts, request->num_sge));
  list_add_tail(&buffer->node, &pair->buffers);
  if (pair->state == IB_QPS_ERR) flush_buffers(pair);
  return 0;
}

static int post_recv(struct ib_qp* ib, const struct ib_recv_wr* request,
                     const struct ib_recv_wr** refused) {
  unsigned long flags;
  int error = 0;

  spin_lock_irqsave(&fabric_lock, flags);
  while (request && (error = add_buffer(to_pair(ib), request)) == 0) request = request->next;
  spin_unlock_irqrestore(&fabric_lock, flags);
  *refused = request;
  return error;
}

static int create_qp(struct ib_qp* ib, struct ib_qp_init_attr* wanted, struct ib_udata* user) {
  static atomic_t last_number = ATOMIC_INIT(FIRST_ORDINARY_QP - 1);
  struct queue_pair* const pair = to_pair(ib);

  if (user || wanted->create_flags != 0) return -EOPNOTSUPP;
  switch (wanted->qp_type) {
    case IB_QPT_SMI: ib->qp_num = 0; break;
    case IB_QPT_GSI: ib->qp_num = 1; break;
    case IB_QPT_UD:
    case IB_QPT_RC: ib->qp_num = atomic_inc_return(&last_number); break;
    default: return -EOPNOTSUPP;
  }
  pair->signals_all = wanted->sq_sig_type == IB_SIGNAL_ALL_WR;
  INIT_LIST_HEAD(&pair->buffers);
  spin_lock_irq(&fabric_lock);
  list_add_tail(&pair->node, &to_adapter(ib->device)->queue_pairs);
  spin_unlock_irq(&fabric_lock);
  return 0;
}

static void reset_pair(struct queue_pair* pair) {
  flush_buffers(pair);
  drop_completions(pair->ib.recv_cq, &pair->ib);
  drop_completions(pair->ib.send_cq, &pair->ib);
}

static int modify_qp(struct ib_qp* ib, struct ib_qp_attr* wanted, int mask, struct ib_udata* user) {
  struct queue_pair* const pair = to_pair(ib);

  spin_lock_irq(&fabric_lock);
  if (mask & IB_QP_STATE) pair->state = wanted->qp_state;
  if (mask & IB_QP_PKEY_INDEX) pair->pkey_index = wanted->pkey_index;
  if (mask & IB_QP_AV) pair->peer_lid = rdma_ah_get_dlid(&wanted->ah_attr);
  if (mask & IB_QP_DEST_QPN) pair->peer_qp = wanted->dest_qp_num;
  if (pair->state == IB_QPS_ERR) flush_buffers(pair);
  if (pair->state == IB_QPS_RESET) reset_pair(pair);
  spin_unlock_irq(&fabric_lock);
  return 0;
}

static int query_qp(struct ib_qp* ib, struct ib_qp_attr* attributes, int mask,
                    struct ib_qp_init_attr* initial) {
  const struct queue_pair* const pair = to_pair(ib);

  *attributes = (struct ib_qp_attr){.qp_state = pair->state,
                                    .pkey_index = pair->pkey_index,
                                    .dest_qp_num = pair->peer_qp,
                                    .port_num = 1};
  *initial = (struct ib_qp_init_attr){.qp_type = ib->qp_type};
  return 0;
}

static int destroy_qp(struct ib_qp* ib, struct ib_udata* user) {
  spin_lock_irq(&fabric_lock);
  list_del(&to_pair(ib)->node);
  reset_pair(to_pair(ib));
  spin_unlock_irq(&fabric_lock);
  return 0;
}

static int attach_mcast(struct ib_qp* ib, union ib_gid* group, u16 lid) {
  union ib_gid* slot;

  spin_lock_irq(&fabric_lock);
  slot = find_group(to_pair(ib), group);
  if (!slot) slot = find_group(to_pair(ib), &no_group);
  if (slot) *slot = *group;
  spin_unlock_irq(&fabric_lock);
  return slot ? 0 : -ENOMEM;
}

static int detach_mcast(struct ib_qp* ib, union ib_gid* group, u16 lid) {
  union ib_gid* slot;

  spin_lock_irq(&fabric_lock);
  slot = find_group(to_pair(ib), group);
  if (slot) *slot = no_group;
  spin_unlock_irq(&fabric_lock);
  return slot ? 0 : -EINVAL;
}

static int create_ah(struct ib_ah* ib, struct rdma_ah_init_attr* wanted, struct ib_udata* user) {
  *address_of(ib) = *wanted->ah_attr;
  address_of(ib)->grh.sgid_attr = NULL;  // The reference is the caller's.
  return 0;
}

// The kernel needs this to match a response that was routed by LID to its request.
static int query_ah(struct ib_ah* ib, struct rdma_ah_attr* attributes) {
  *attributes = *address_of(ib);
  return 0;
}

static int destroy_ah(struct ib_ah* ib, u32 flags) { return 0; }

const struct ib_device_ops queue_pair_operations = {
    .create_qp = create_qp,
    .modify_qp = modify_qp,
    .query_qp = query_qp,
    .destroy_qp = destroy_qp,
    .post_send = post_send,
    .post_recv = post_recv,
    .attach_mcast = attach_mcast,
    .detach_mcast = detach_mcast,
    .create_ah = create_ah,
    .query_ah = query_ah,
    .destroy_ah = destroy_ah,
    INIT_RDMA_OBJ_SIZE(ib_ah, address_handle, ib),
    INIT_RDMA_OBJ_SIZE(ib_qp, queue_pair, ib),
};
