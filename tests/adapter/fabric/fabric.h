// The hardware: cards with one port each, and a switch. Card N is cabled to the switch's port N
// + 1. Functions that take a port or a MAD need fabric_lock.
#pragma once

#include <rdma/ib_smi.h>

#include "card.h"

enum { CARDS = 8, VENDOR_CLASS = 0x0a };

#define SWITCH_GUID 0x0002c90300ff0000ULL
#define FIRST_CARD_GUID 0x0002c90300a00000ULL

// The rate of one lane in Gb/s.
enum lane_rate { QDR = 10, FDR = 14, EDR = 25, HDR = 50, NDR = 100, XDR = 200 };

// In the order of PortCountersExtended.
enum counter {
  XMIT_DATA,
  RCV_DATA,
  XMIT_PACKETS,
  RCV_PACKETS,
  UNICAST_XMIT_PACKETS,
  UNICAST_RCV_PACKETS,
  MULTICAST_XMIT_PACKETS,
  MULTICAST_RCV_PACKETS,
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
  XMIT_WAIT,
  COUNTERS
};

// What a card has been asked to do.
enum request {
  PORT_QUERIES,
  PKEY_QUERIES,
  COUNTER_QUERIES,
  HW_COUNTER_QUERIES,
  SUBNET_MADS,
  PERFORMANCE_MADS,
  SWITCH_MADS,
  SET_MADS,
  VENDOR_MADS,
  UNLISTED_MADS,
  REQUESTS
};

struct link {
  bool is_plugged;
  u32 lanes;
  u32 lane_rate;
  u32 best_lane_rate;  // Both ends support and enable this rate, and those below it.
};

// Bytes that a test has written.
struct table {
  size_t size;
  u8 bytes[32768];
};

struct port {
  struct card* card;  // The card at either end of the cable. The switch's port 0 has none.
  enum ib_port_state state;
  bool is_disabled;
  u32 capabilities;
  struct ib_port_info settings;  // As the subnet manager has set them.
  __be16 pkeys[PKEY_SLOTS];
  u8 sl_to_vl[8];
  u8 vl_arbitration[4][IB_SMP_DATA_SIZE];
  u64 counters[COUNTERS];
};

struct card {
  struct port port;
  struct link link;
  struct card_interrupts* interrupts;
  u64 hw_counters[HW_COUNTERS];
  u64 requests[REQUESTS];
  struct table registers, peer_registers;
  bool has_wide_errors;  // PortCountersExtended has the error counters too.
  bool is_mute, is_failing, is_hung;
};

extern struct card cards[CARDS];
extern struct port switch_ports[CARDS + 1];

static inline struct port* far_end(const struct card* card) {
  return &switch_ports[card - cards + 1];
}
static inline u16 lid_of(const struct port* port) { return be16_to_cpu(port->settings.lid); }

// link.c
void init_links(void);
void train_link(struct card* card);
void set_port_state(struct port* port, enum ib_port_state state);
void raise_event(struct port* port, enum ib_event_type type);
enum ib_port_phys_state physical_state(const struct port* port);
u8 active_width(const struct port* port);

// The agents return a MAD's status. `card` is NULL where the switch is asked.
u16 answer_subnet_mad(struct card* card, u8 arrival_port, struct ib_smp* smp);
u16 answer_performance_mad(struct card* card, struct ib_mad* mad);
u16 answer_administration_mad(struct ib_mad* mad);
// `card` is the one that asks.
u16 answer_vendor_mad(struct card* card, const struct table* table, struct ib_mad* mad);
extern const char* const counter_names[COUNTERS];

// switch.c
extern bool has_port_state_changed;
void report_link_change(void);
void make_response(struct ib_mad* mad, u16 status);

// manager.c
extern bool is_switch_manager;
void set_switch_manager(bool is_on);
void request_sweep(void);

// slots.c
int init_slots(void);
int set_pci_id(struct card* card, u16 vendor, u16 device);

// controls.c
void init_controls(void);
void add_counts(struct dentry* parent, const char* name, const char* const* names, u64* counts,
                int size);
void add_table(struct dentry* parent, const char* name, struct table* table);

// ethernet.c
void add_ethernet_controls(struct dentry* root);
