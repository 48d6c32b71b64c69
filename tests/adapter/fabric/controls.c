// The files in /sys/kernel/debug/test_fabric with which a test steers the fabric. ../README.md
// lists them.
#include <linux/debugfs.h>

#include "fabric.h"

static const char* const request_names[REQUESTS] = {
    [PORT_QUERIES] = "port_queries",       [PKEY_QUERIES] = "pkey_queries",
    [COUNTER_QUERIES] = "counter_queries", [HW_COUNTER_QUERIES] = "hw_counter_queries",
    [SUBNET_MADS] = "subnet_mads",         [PERFORMANCE_MADS] = "performance_mads",
    [SWITCH_MADS] = "switch_mads",         [SET_MADS] = "set_mads",
    [VENDOR_MADS] = "vendor_mads",         [UNLISTED_MADS] = "unlisted_mads",
};

static bool is_boolean(u64 value) { return value <= 1; }
static bool is_width(u64 lanes) { return lanes == 1 || lanes == 2 || lanes == 4; }
static bool is_lane_rate(u64 rate) {
  return rate == QDR || rate == FDR || rate == EDR || rate == HDR || rate == NDR || rate == XDR;
}

// Defines FIELD_file. A write that changes the field makes the link train again.
#define LINK_CONTROL(field, is_valid)              \
  static int get_##field(void* card, u64* value) { \
    *value = ((struct card*)card)->link.field;     \
    return 0;                                      \
  }                                                \
  static int set_##field(void* data, u64 value) {  \
    struct card* const card = data;                \
                                                   \
    if (!is_valid(value)) return -EINVAL;          \
    spin_lock_irq(&fabric_lock);                   \
    if (card->link.field != value) {               \
      card->link.field = value;                    \
      train_link(card);                            \
    }                                              \
    spin_unlock_irq(&fabric_lock);                 \
    return 0;                                      \
  }                                                \
  DEFINE_DEBUGFS_ATTRIBUTE(field##_file, get_##field, set_##field, "%llu\n")

LINK_CONTROL(is_plugged, is_boolean);
LINK_CONTROL(lanes, is_width);
LINK_CONTROL(lane_rate, is_lane_rate);
LINK_CONTROL(best_lane_rate, is_lane_rate);

static int write_pci_id(void* card, u64 id) { return set_pci_id(card, id >> 16, id & 0xffff); }
DEFINE_DEBUGFS_ATTRIBUTE(pci_id_file, NULL, write_pci_id, "%llx\n");

static int write_manager(void* unused, u64 is_on) {
  spin_lock_irq(&fabric_lock);
  set_switch_manager(is_on);
  spin_unlock_irq(&fabric_lock);
  return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(manager_file, NULL, write_manager, "%llu\n");

// One write replaces the whole table, so that no answer comes from half of one.
static ssize_t write_table(struct file* file, const char __user* source, size_t size,
                           loff_t* offset) {
  struct table* const table = file->private_data;
  void* bytes;

  if (*offset != 0 || size > sizeof(table->bytes)) return -EFBIG;
  bytes = memdup_user(source, size);
  if (IS_ERR(bytes)) return PTR_ERR(bytes);
  spin_lock_irq(&fabric_lock);
  memcpy(table->bytes, bytes, size);
  table->size = size;
  spin_unlock_irq(&fabric_lock);
  kfree(bytes);
  return *offset = size;
}
static const struct file_operations table_file = {.open = simple_open, .write = write_table};

void add_table(struct dentry* parent, const char* name, struct table* table) {
  debugfs_create_file(name, 0200, parent, table, &table_file);
}

void add_counts(struct dentry* parent, const char* name, const char* const* names, u64* counts,
                int size) {
  struct dentry* const folder = debugfs_create_dir(name, parent);

  for (int index = 0; index < size; ++index)
    debugfs_create_u64(names[index], 0600, folder, &counts[index]);
}

static void add_card(struct dentry* root, struct card* card) {
  char name[16];
  struct dentry* folder;

  snprintf(name, sizeof(name), "card%u", card_number(card));
  folder = debugfs_create_dir(name, root);
  debugfs_create_file_unsafe("cable", 0600, folder, card, &is_plugged_file);
  debugfs_create_file_unsafe("lanes", 0600, folder, card, &lanes_file);
  debugfs_create_file_unsafe("lane_rate", 0600, folder, card, &lane_rate_file);
  debugfs_create_file_unsafe("best_lane_rate", 0600, folder, card, &best_lane_rate_file);
  debugfs_create_file_unsafe("pci_id", 0200, folder, card, &pci_id_file);
  debugfs_create_bool("wide_errors", 0600, folder, &card->has_wide_errors);
  debugfs_create_bool("mute", 0600, folder, &card->is_mute);
  debugfs_create_bool("fail", 0600, folder, &card->is_failing);
  debugfs_create_bool("hang", 0600, folder, &card->is_hung);
  add_table(folder, "registers", &card->registers);
  add_table(folder, "peer_registers", &card->peer_registers);
  add_counts(folder, "counters", counter_names, card->port.counters, COUNTERS);
  add_counts(folder, "peer_counters", counter_names, far_end(card)->counters, COUNTERS);
  add_counts(folder, "hw_counters", hw_counter_names, card->hw_counters, HW_COUNTERS);
  add_counts(folder, "requests", request_names, card->requests, REQUESTS);
}

void init_controls(void) {
  struct dentry* const root = debugfs_create_dir(KBUILD_MODNAME, NULL);

  debugfs_create_file_unsafe("manager", 0200, root, NULL, &manager_file);
  for (struct card* card = cards; card < cards + CARDS; ++card) add_card(root, card);
  add_ethernet_controls(root);
}
