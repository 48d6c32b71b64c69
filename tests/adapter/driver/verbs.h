// The parts of mlx5_ib. Only the kernel's own users get queues, and their addresses are pointers.
#pragma once

#include "card.h"

struct adapter {
  struct ib_device ib;
  struct card* card;
  struct card_interrupts interrupts;
  struct list_head queue_pairs;
};

static inline struct adapter* to_adapter(struct ib_device* ib) {
  return container_of(ib, struct adapter, ib);
}

// device.c
struct adapter* add_adapter(struct card* card, struct device* slot);
void remove_adapter(struct adapter* adapter);

// completion_queue.c. The functions need fabric_lock.
extern const struct ib_device_ops completion_queue_operations;
void add_completion(struct ib_cq* ib, const struct ib_wc* completion);
void drop_completions(struct ib_cq* ib, const struct ib_qp* owner);

// queue_pair.c. The function needs fabric_lock.
extern const struct ib_device_ops queue_pair_operations;
void receive_packet(struct adapter* adapter, const struct packet* packet);
