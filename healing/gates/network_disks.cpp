#include "healing/gates/network_disks.h"

#include "healing/gates/proof.h"
#include "healing/gates/sysfs.h"

namespace ibmedic {
namespace {

using NetworkDisks = std::vector<NetworkDisk>;

void add_disk_address(NetworkDisk& disk, std::string_view text) {
  if (const auto address = IpAddress::parse(trim(text))) disk.addresses.push_back(*address);
}

// The address is like "traddr=10.0.0.9,trsvcid=4420,host_iface=ib0,src_addr=10.0.0.4".
Outcome add_nvme_disks(Host& host, NetworkDisks& disks) {
  const auto controllers = entries_where(host, "/sys/class/nvme", "transport",
                                         [](std::string_view value) { return value == "tcp"; });
  if (!controllers) return controllers.error();
  for (const std::string& name : *controllers) {
    const auto address = empty_if_absent(host.read("/sys/class/nvme/" + name + "/address"));
    if (!address) return address.error();
    NetworkDisk& disk = disks.emplace_back(NetworkDisk{"the NVMe/TCP controller " + name});
    for (const std::string_view option : split(trim(*address), ',')) {
      const std::string_view value = option.substr(option.find('=') + 1);
      if (option.starts_with("host_iface=")) {
        disk.interface = value;
      } else {
        add_disk_address(disk, value);
      }
    }
  }
  return done;
}

Outcome add_iscsi_disks(Host& host, NetworkDisks& disks) {
  const std::string directory = "/sys/class/iscsi_connection";
  const auto connections = empty_if_absent(host.list(directory));
  if (!connections) return connections.error();
  for (const std::string& name : *connections) {
    NetworkDisk& disk = disks.emplace_back(NetworkDisk{"iSCSI's " + name});
    // A portal can redirect to another address. That one cannot be read while the connection is
    // down, and is then not known.
    const auto current = host.read(join({directory, name, "address"}, "/"));
    if (current) add_disk_address(disk, *current);
    if (disk.addresses.empty()) continue;
    const auto portal =
        empty_if_absent(host.read(join({directory, name, "persistent_address"}, "/")));
    if (!portal) return portal.error();
    add_disk_address(disk, *portal);
  }
  if (connections->empty()) return done;

  const auto adapters = entries_where(host, "/sys/class/scsi_host", "proc_name",
                                      [](std::string_view value) { return value == "iscsi_tcp"; });
  if (!adapters) return adapters.error();
  for (const std::string& name : *adapters) {
    const auto bound = empty_if_absent(host.read("/sys/class/iscsi_host/" + name + "/netdev"));
    if (!bound) return bound.error();
    constexpr std::string_view unbound[] = {"", "<NULL>", "(null)", "default"};
    if (!contains(unbound, trim(*bound)))
      disks.push_back({.description = "iSCSI's " + name, .interface = std::string(trim(*bound))});
  }
  return done;
}

// The kernel does not show the servers, but it shows its own address on Ceph's public network, as
// "10.0.0.4:0/5678" or "[fd00::4]:0/5678".
Outcome add_rbd_disks(Host& host, NetworkDisks& disks) {
  const std::string directory = "/sys/bus/rbd/devices";
  const auto numbers = empty_if_absent(host.list(directory));
  if (!numbers) return numbers.error();
  for (const std::string& number : *numbers) {
    const auto client = empty_if_absent(host.read(join({directory, number, "client_addr"}, "/")));
    if (!client) return client.error();
    NetworkDisk& disk = disks.emplace_back(
        NetworkDisk{.description = "the RBD disk rbd" + number, .device = "/dev/rbd" + number});
    std::string address = client->substr(0, client->rfind(':'));
    std::erase_if(address, [](char letter) { return letter == '[' || letter == ']'; });
    add_disk_address(disk, address);
  }
  return done;
}

// Only a disk that is connected has a `pid`. Nothing shows its server.
Outcome add_nbd_disks(Host& host, NetworkDisks& disks) {
  const auto names = empty_if_absent(host.list("/sys/block"));
  if (!names) return names.error();
  for (const std::string& name : *names) {
    if (!name.starts_with("nbd")) continue;
    const auto client = host.read("/sys/block/" + name + "/pid");
    if (client.failed()) return client.error();
    if (client) disks.push_back({.description = "the NBD disk " + name, .device = "/dev/" + name});
  }
  return done;
}

}  // namespace

Result<std::vector<NetworkDisk>> read_network_disks(Host& host) {
  if (const Outcome seen = check_sysfs(host); !seen) return seen.error();
  NetworkDisks disks;
  for (const auto add : {add_nvme_disks, add_iscsi_disks, add_rbd_disks, add_nbd_disks}) {
    if (const Outcome added = add(host, disks); !added) return added.error();
  }
  return disks;
}

}  // namespace ibmedic
