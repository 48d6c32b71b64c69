// What a card offers to its driver.
#pragma once

#include <linux/pci.h>
#include <linux/spinlock.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

enum {
  CONNECTX_6 = 0x101b,
  MELLANOX_OUI = 0x0002c9,
  PKEY_SLOTS = 32,
  GUID_SLOTS = 8,
  HW_COUNTERS = 6,
  LARGEST_MESSAGE = 1 << 16,
};

struct card;

// A whole message. Nothing is cut to the link's MTU, and nothing is lost on the way.
struct packet {
  u16 source_lid, destination_lid;
  u32 source_qp, destination_qp;
  u16 pkey;
  bool has_grh;
  union ib_gid source_gid, destination_gid;
  u32 length;
  void* payload;  // The switch may write to it.
};

// The card calls these with fabric_lock held.
struct card_interrupts {
  void (*receive)(struct card_interrupts* self, const struct packet* packet);
  void (*event)(struct card_interrupts* self, enum ib_event_type type);
};

// It guards the whole fabric and the driver's queues, so a packet can arrive while it is sent.
extern spinlock_t fabric_lock;

// In the order of card_query_hw_counters().
extern const char* const hw_counter_names[HW_COUNTERS];

struct card* card_in_slot(struct pci_dev* slot);
unsigned card_number(const struct card* card);
u64 card_guid(const struct card* card);
void card_get_gid(const struct card* card, union ib_gid* gid);
void card_get_description(const struct card* card, char description[IB_DEVICE_NODE_DESC_MAX]);

// The link is up only while a driver is attached. NULL detaches it.
void card_attach(struct card* card, struct card_interrupts* interrupts);

// Firmware commands. They can sleep and fail.
int card_query_port(struct card* card, struct ib_port_attr* attributes);
int card_query_pkey(struct card* card, u16 index, u16* pkey);
int card_query_hw_counters(struct card* card, u64 values[HW_COUNTERS]);
void card_change_capabilities(struct card* card, u32 set, u32 clear);
// Turns a request into its response, and returns IB_MAD_RESULT_* flags.
int card_process_mad(struct card* card, struct ib_mad* mad, bool is_from_sysfs);

// These need fabric_lock.
void card_send(struct card* card, struct packet* packet, u16 pkey_index);
int card_find_pkey(const struct card* card, u16 pkey);
