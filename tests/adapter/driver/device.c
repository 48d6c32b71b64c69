// A card as ib_core sees it: its attributes, its counters and its MADs.
#include <linux/module.h>

#include "verbs.h"

// The mlx5 provider of libibverbs needs real registers. That of soft RoCE needs nothing to open a
// context and to query it, and takes any device that has this id and ABI version.
enum { USER_DRIVER = RDMA_DRIVER_RXE, USER_ABI_VERSION = 2 };

struct protection_domain {
  struct ib_pd ib;
};

struct user_context {
  struct ib_ucontext ib;
};

static struct card* card_of(struct ib_device* ib) { return to_adapter(ib)->card; }

static int query_device(struct ib_device* ib, struct ib_device_attr* limits,
                        struct ib_udata* user) {
  *limits = (struct ib_device_attr){.fw_ver = 20ULL << 32 | 39 << 16 | 1002,
                                    .sys_image_guid = ib->node_guid,
                                    .vendor_id = MELLANOX_OUI,
                                    .vendor_part_id = CONNECTX_6,
                                    .kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
                                    .max_qp = 131072,
                                    .max_qp_wr = 32768,
                                    .max_send_sge = 30,
                                    .max_recv_sge = 30,
                                    .max_cq = 16777216,
                                    .max_cqe = 4194303,
                                    .max_pd = 8388608,
                                    .max_ah = INT_MAX,
                                    .max_pkeys = PKEY_SLOTS};
  return 0;
}

static void get_dev_fw_str(struct ib_device* ib, char* text) {
  const u64 version = ib->attrs.fw_ver;

  snprintf(text, IB_FW_VERSION_NAME_MAX, "%llu.%llu.%04llu", version >> 32, version >> 16 & 0xffff,
           version & 0xffff);
}

static int get_port_immutable(struct ib_device* ib, u32 port, struct ib_port_immutable* facts) {
  facts->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
  facts->max_mad_size = IB_MGMT_MAD_SIZE;
  facts->pkey_tbl_len = PKEY_SLOTS;
  facts->gid_tbl_len = GUID_SLOTS;
  return 0;
}

static int query_port(struct ib_device* ib, u32 port, struct ib_port_attr* attributes) {
  return card_query_port(card_of(ib), attributes);
}

static int modify_port(struct ib_device* ib, u32 port, int mask, struct ib_port_modify* change) {
  card_change_capabilities(card_of(ib), change->set_port_cap_mask, change->clr_port_cap_mask);
  return 0;
}

static int query_pkey(struct ib_device* ib, u32 port, u16 index, u16* pkey) {
  return card_query_pkey(card_of(ib), index, pkey);
}

static int query_gid(struct ib_device* ib, u32 port, int index, union ib_gid* gid) {
  card_get_gid(card_of(ib), gid);
  if (index > 0) gid->global.interface_id = 0;
  return 0;
}

// Only a MAD that the kernel makes up for a file of counters/ has no completion.
static int process_mad(struct ib_device* ib, int flags, u32 port, const struct ib_wc* completion,
                       const struct ib_grh* header, const struct ib_mad* request,
                       struct ib_mad* response, size_t* size, u16* pkey_index) {
  *response = *request;
  return card_process_mad(card_of(ib), response, completion == NULL);
}

// Like mlx5, it has an optional counter after the others, which is off.
static struct rdma_hw_stats* alloc_hw_port_stats(struct ib_device* ib, u32 port) {
  static struct rdma_stat_desc counters[HW_COUNTERS + 1] = {
      [HW_COUNTERS] = {.name = "cc_rx_ce_pkts", .flags = IB_STAT_FLAG_OPTIONAL}};
  struct rdma_hw_stats* stats;

  for (int index = 0; index < HW_COUNTERS; ++index) counters[index].name = hw_counter_names[index];
  stats =
      rdma_alloc_hw_stats_struct(counters, ARRAY_SIZE(counters), RDMA_HW_STATS_DEFAULT_LIFESPAN);
  if (stats) set_bit(HW_COUNTERS, stats->is_disabled);
  return stats;
}

// The kernel caches the values only when all were read. Like mlx5, this reads the optional counter
// only along with the first, and when the device is registered.
static int get_hw_stats(struct ib_device* ib, struct rdma_hw_stats* stats, u32 port, int index) {
  const int error = card_query_hw_counters(card_of(ib), stats->value);

  if (error) return error;
  return index == 0 || index == stats->num_counters ? stats->num_counters : HW_COUNTERS;
}

// Domains and contexts have no state. With disassociate_ucontext, a process that holds a context
// pins ib_uverbs and not the driver, as with mlx5.
static int accept_domain(struct ib_pd* domain, struct ib_udata* user) { return 0; }
static int accept_context(struct ib_ucontext* context, struct ib_udata* user) { return 0; }
static void forget_context(struct ib_ucontext* context) {}
static void cut_off_context(struct ib_ucontext* context) {
  pr_info("a process has lost its card\n");
}

// There are no memory regions, but ib_core offers a device to IPoIB only if it has these three.
static struct ib_mr* get_dma_mr(struct ib_pd* domain, int access) { return ERR_PTR(-EOPNOTSUPP); }
static struct ib_mr* reg_user_mr(struct ib_pd* domain, u64 start, u64 length, u64 address,
                                 int access, struct ib_udata* user) {
  return ERR_PTR(-EOPNOTSUPP);
}
static int dereg_mr(struct ib_mr* region, struct ib_udata* user) { return -EOPNOTSUPP; }

#define FIXED_FILE(name, text)                                                                  \
  static ssize_t name##_show(struct device* device, struct device_attribute* file, char* out) { \
    return sysfs_emit(out, "%s\n", text);                                                       \
  }                                                                                             \
  static DEVICE_ATTR_RO(name)

FIXED_FILE(board_id, "MT_0000000223");
FIXED_FILE(hca_type, "MT4123");
FIXED_FILE(hw_rev, "0");

static struct attribute* identity_files[] = {&dev_attr_board_id.attr, &dev_attr_hca_type.attr,
                                             &dev_attr_hw_rev.attr, NULL};
static const struct attribute_group identity = {.attrs = identity_files};

static const struct ib_device_ops device_operations = {
    .owner = THIS_MODULE,
    .driver_id = (enum rdma_driver_id)USER_DRIVER,
    .uverbs_abi_ver = USER_ABI_VERSION,
    .device_group = &identity,
    .query_device = query_device,
    .get_dev_fw_str = get_dev_fw_str,
    .get_port_immutable = get_port_immutable,
    .query_port = query_port,
    .modify_port = modify_port,
    .query_pkey = query_pkey,
    .query_gid = query_gid,
    .process_mad = process_mad,
    .alloc_hw_port_stats = alloc_hw_port_stats,
    .get_hw_stats = get_hw_stats,
    .alloc_pd = accept_domain,
    .dealloc_pd = accept_domain,
    .alloc_ucontext = accept_context,
    .dealloc_ucontext = forget_context,
    .disassociate_ucontext = cut_off_context,
    .get_dma_mr = get_dma_mr,
    .reg_user_mr = reg_user_mr,
    .dereg_mr = dereg_mr,
    INIT_RDMA_OBJ_SIZE(ib_pd, protection_domain, ib),
    INIT_RDMA_OBJ_SIZE(ib_ucontext, user_context, ib),
};

static void on_packet(struct card_interrupts* self, const struct packet* packet) {
  receive_packet(container_of(self, struct adapter, interrupts), packet);
}

static void on_event(struct card_interrupts* self, enum ib_event_type type) {
  struct adapter* const adapter = container_of(self, struct adapter, interrupts);

  ib_dispatch_event(
      &(struct ib_event){.device = &adapter->ib, .element.port_num = 1, .event = type});
}

struct adapter* add_adapter(struct card* card, struct device* slot) {
  struct adapter* const adapter = ib_alloc_device(adapter, ib);
  int error;

  if (!adapter) return ERR_PTR(-ENOMEM);
  adapter->card = card;
  adapter->interrupts = (struct card_interrupts){.receive = on_packet, .event = on_event};
  INIT_LIST_HEAD(&adapter->queue_pairs);
  adapter->ib.dev.parent = slot;
  adapter->ib.node_type = RDMA_NODE_IB_CA;
  adapter->ib.node_guid = cpu_to_be64(card_guid(card));
  adapter->ib.phys_port_cnt = 1;
  adapter->ib.num_comp_vectors = 1;
  card_get_description(card, adapter->ib.node_desc);
  ib_set_device_ops(&adapter->ib, &device_operations);
  ib_set_device_ops(&adapter->ib, &completion_queue_operations);
  ib_set_device_ops(&adapter->ib, &queue_pair_operations);
  error = ib_register_device(&adapter->ib, "mlx5_%d", NULL);
  if (error) {
    ib_dealloc_device(&adapter->ib);
    return ERR_PTR(error);
  }
  card_attach(card, &adapter->interrupts);
  return adapter;
}

static void ignore_event(struct card_interrupts* self, enum ib_event_type type) {}

// The link stays up until the end, so that IPoIB can leave its groups.
void remove_adapter(struct adapter* adapter) {
  spin_lock_irq(&fabric_lock);
  adapter->interrupts.event = ignore_event;
  spin_unlock_irq(&fabric_lock);
  ib_unregister_device(&adapter->ib);
  card_attach(adapter->card, NULL);
  ib_dealloc_device(&adapter->ib);
}
