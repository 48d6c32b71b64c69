// An Ethernet interface for soft RoCE. It sends nothing, and gives ethtool mlx5's statistics of the
// physical layer and the EEPROM of a module.
#include <linux/debugfs.h>
#include <linux/etherdevice.h>
#include <linux/ethtool.h>

#include "fabric.h"

enum { HALF_PAGE = 128, STATISTICS = 10 };

static const char* const statistic_names[STATISTICS] = {
    "rx_packets",        "link_down_events_phy", "rx_pcs_symbol_err_phy", "rx_corrected_bits_phy",
    "rx_err_lane_0_phy", "rx_err_lane_1_phy",    "rx_err_lane_2_phy",     "rx_err_lane_3_phy",
    "rx_prio3_pause",    "tx_pause_ctrl_phy",
};
static u64 statistics[STATISTICS];

// The lower half, then the upper half of each page from 0 on. For SFP, the two addresses in turn.
static struct table eeprom;
// As many bytes, with a 1 for each that has been read.
static u8 eeprom_reads[sizeof(eeprom.bytes)];
static struct debugfs_blob_wrapper eeprom_reads_blob = {eeprom_reads, sizeof(eeprom_reads)};

static int count_statistics(struct net_device* interface, int set) {
  return set == ETH_SS_STATS ? STATISTICS : -EOPNOTSUPP;
}

static void get_names(struct net_device* interface, u32 set, u8* names) {
  for (int index = 0; index < STATISTICS; ++index)
    strscpy(names + index * ETH_GSTRING_LEN, statistic_names[index], ETH_GSTRING_LEN);
}

static void get_statistics(struct net_device* interface, struct ethtool_stats* unused,
                           u64* values) {
  memcpy(values, statistics, sizeof(statistics));
}

static int read_eeprom(struct net_device* interface, const struct ethtool_module_eeprom* page,
                       struct netlink_ext_ack* unused) {
  const size_t start =
      page->offset + page->page * HALF_PAGE + (page->i2c_address == 0x51 ? 2 * HALF_PAGE : 0);

  if (start + page->length > eeprom.size) return -EIO;
  memcpy(page->data, eeprom.bytes + start, page->length);
  memset(eeprom_reads + start, 1, page->length);
  return page->length;
}

static int get_link_settings(struct net_device* interface, struct ethtool_link_ksettings* link) {
  link->base.speed = SPEED_100000;
  link->base.duplex = DUPLEX_FULL;
  return 0;
}

static netdev_tx_t drop_packet(struct sk_buff* packet, struct net_device* interface) {
  dev_kfree_skb(packet);
  return NETDEV_TX_OK;
}

static const struct net_device_ops interface_operations = {.ndo_start_xmit = drop_packet};
static const struct ethtool_ops ethtool_operations = {
    .get_sset_count = count_statistics,
    .get_strings = get_names,
    .get_ethtool_stats = get_statistics,
    .get_module_eeprom_by_page = read_eeprom,
    .get_link_ksettings = get_link_settings,
};

static int set_plugged(void* unused, u64 is_plugged) {
  static struct net_device* interface;
  int error;

  memset(eeprom_reads, 0, sizeof(eeprom_reads));
  if (interface) {
    unregister_netdev(interface);
    free_netdev(interface);
    interface = NULL;
  }
  if (!is_plugged) return 0;
  interface = alloc_netdev(0, "roce0", NET_NAME_PREDICTABLE, ether_setup);
  if (!interface) return -ENOMEM;
  interface->netdev_ops = &interface_operations;
  interface->ethtool_ops = &ethtool_operations;
  eth_hw_addr_random(interface);
  error = register_netdev(interface);
  if (error) {
    free_netdev(interface);
    interface = NULL;
  }
  return error;
}
DEFINE_DEBUGFS_ATTRIBUTE(plugged_file, NULL, set_plugged, "%llu\n");

void add_ethernet_controls(struct dentry* root) {
  struct dentry* const folder = debugfs_create_dir("ethernet", root);

  debugfs_create_file_unsafe("plugged", 0200, folder, NULL, &plugged_file);
  debugfs_create_blob("eeprom_reads", 0400, folder, &eeprom_reads_blob);
  add_table(folder, "eeprom", &eeprom);
  add_counts(folder, "statistics", statistic_names, statistics, STATISTICS);
}
