#include "exporter/metrics/families.h"

namespace ibmedic {
namespace {

void add_devices(const Snapshot& snapshot, Exposition& out) {
  auto count = out.gauge("ib_devices", {}, "RDMA devices that the device filter lets through.");
  auto info = out.gauge(
      "ib_device_info",
      {"device", "firmware_version", "board_id", "hca_type", "node_guid", "pci_address", "driver"},
      "A device's identity. A label is empty where the driver does not say.");
  auto readable = out.gauge("ib_device_readable", {"device"},
                            "1 if the state of each of the device's ports could be read in time.");
  if (snapshot.devices) count.add({}, static_cast<double>(snapshot.devices->size()));
  for (const Device& device : snapshot.devices.or_empty()) {
    readable.add({device.name}, device.answered() ? 1 : 0);
    if (device.stuck_for) continue;
    info.add({device.name, device.firmware_version.or_empty(), device.board_id.or_empty(),
              device.hca_type.or_empty(), device.node_guid.or_empty(),
              device.pci_address.or_empty(), device.driver.or_empty()},
             1);
  }
}

void add_ports(const Snapshot& snapshot, Exposition& out) {
  const Labels labels{"device", "port"};
  auto info = out.gauge("ib_port_info", {"device", "port", "link_layer", "port_guid"},
                        "A port's identity.");
  auto state = out.gauge("ib_port_state_id", labels,
                         "Logical state: 1 down, 2 init, 3 armed, 4 active, 5 active defer.");
  auto physical = out.gauge("ib_port_physical_state_id", labels,
                            "Physical state: 1 sleep, 2 polling, 3 disabled, 4 training, 5 link "
                            "up, 6 error recovery, 7 test.");
  auto rate = out.gauge("ib_port_rate_bytes_per_second", labels,
                        "The link's nominal rate. It means nothing while the link is down.");
  auto width = out.gauge("ib_port_width_lanes", labels,
                         "The link's width. It means nothing while the link is down.");
  auto lid = out.gauge("ib_port_lid", labels, "The port's base LID.");
  auto lmc =
      out.gauge("ib_port_lmc", labels, "The LID mask count: the port has two to this power LIDs.");
  auto manager = out.gauge("ib_port_sm_lid", labels,
                           "The LID of the subnet manager that last configured the port.");
  auto pkey = out.gauge("ib_port_pkey_info", {"device", "port", "pkey", "membership"},
                        "Each P_Key in the port's table; membership is full or limited.");
  for (const auto& [device, number, port] : labelled_ports(snapshot)) {
    info.add({device, number, port.link_layer.or_empty(), port.guid.or_empty()}, 1);
    state.add({device, number}, port.state);
    physical.add({device, number}, port.physical_state);
    if (port.rate) rate.add({device, number}, port.rate->gbps * bytes_per_gigabit);
    if (port.rate && port.rate->lanes > 0) width.add({device, number}, port.rate->lanes);
    lid.add({device, number}, port.lid);
    lmc.add({device, number}, port.lid_mask_count);
    manager.add({device, number}, port.manager_lid);
    for (const PartitionKey& key : port.pkeys.or_empty()) {
      pkey.mark({device, number, pkey_text(key.key),
                 (key.key & full_member_bit) != 0 ? "full" : "limited"});
    }
  }
}

}  // namespace

void add_infiniband_metrics(const Snapshot& snapshot, Exposition& out) {
  add_devices(snapshot, out);
  add_ports(snapshot, out);
  add_counter_metrics(snapshot, out);
  add_performance_counter_metrics(snapshot, out);
}

}  // namespace ibmedic
