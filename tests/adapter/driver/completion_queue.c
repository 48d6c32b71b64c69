// Completion queues. They never overflow.
#include "verbs.h"

struct completion_queue {
  struct ib_cq ib;
  struct list_head entries;
  struct tasklet_struct interrupt;
  bool is_armed;
};

struct entry {
  struct list_head node;
  struct ib_wc completion;
};

static struct completion_queue* to_queue(struct ib_cq* ib) {
  return container_of(ib, struct completion_queue, ib);
}

static void free_entry(struct entry* entry) {
  list_del(&entry->node);
  kfree(entry);
}

void add_completion(struct ib_cq* ib, const struct ib_wc* completion) {
  struct completion_queue* const queue = to_queue(ib);
  struct entry* const entry = kmalloc(sizeof(*entry), GFP_ATOMIC);

  if (WARN_ON(!entry)) return;
  entry->completion = *completion;
  list_add_tail(&entry->node, &queue->entries);
  if (queue->is_armed) tasklet_schedule(&queue->interrupt);
  queue->is_armed = false;
}

void drop_completions(struct ib_cq* ib, const struct ib_qp* owner) {
  struct entry *entry, *next;

  list_for_each_entry_safe(entry, next, &to_queue(ib)->entries, node) {
    if (entry->completion.qp == owner) free_entry(entry);
  }
}

// The handler takes fabric_lock, so add_completion() cannot call it.
static void call_handler(struct tasklet_struct* interrupt) {
  struct ib_cq* const ib = &container_of(interrupt, struct completion_queue, interrupt)->ib;

  ib->comp_handler(ib, ib->cq_context);
}

static int create_cq(struct ib_cq* ib, const struct ib_cq_init_attr* wanted,
                     struct ib_udata* user) {
  if (user) return -EOPNOTSUPP;
  ib->cqe = wanted->cqe;
  INIT_LIST_HEAD(&to_queue(ib)->entries);
  tasklet_setup(&to_queue(ib)->interrupt, call_handler);
  return 0;
}

static int destroy_cq(struct ib_cq* ib, struct ib_udata* user) {
  tasklet_kill(&to_queue(ib)->interrupt);
  return 0;
}

static int poll_cq(struct ib_cq* ib, int room, struct ib_wc* completions) {
  struct list_head* const entries = &to_queue(ib)->entries;
  unsigned long flags;
  int count = 0;

  spin_lock_irqsave(&fabric_lock, flags);
  while (count < room && !list_empty(entries)) {
    struct entry* const oldest = list_first_entry(entries, struct entry, node);

    completions[count++] = oldest->completion;
    free_entry(oldest);
  }
  spin_unlock_irqrestore(&fabric_lock, flags);
  return count;
}

static int req_notify_cq(struct ib_cq* ib, enum ib_cq_notify_flags wanted) {
  unsigned long flags;
  bool has_entries;

  spin_lock_irqsave(&fabric_lock, flags);
  to_queue(ib)->is_armed = true;
  has_entries = !list_empty(&to_queue(ib)->entries);
  spin_unlock_irqrestore(&fabric_lock, flags);
  return has_entries && (wanted & IB_CQ_REPORT_MISSED_EVENTS);
}

const struct ib_device_ops completion_queue_operations = {
    .create_cq = create_cq,
    .destroy_cq = destroy_cq,
    .poll_cq = poll_cq,
    .req_notify_cq = req_notify_cq,
    INIT_RDMA_OBJ_SIZE(ib_cq, completion_queue, ib),
};
