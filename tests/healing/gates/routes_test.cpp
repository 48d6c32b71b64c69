#include "healing/gates/routes.h"

#include <fmt/core.h>

#include <ctime>

#include "healing/gates/gate_node.h"
#include "healing/gates/mounts.h"

namespace ibmedic {
namespace {

// It reaches 10.1/16 and fd01::/64 over a card, and all else over another interface.
struct RoutedNode : LinuxGateNode {
  RoutedNode() { add_routes(""); }

  void add_routes(const std::string& lines) {
    host.answer("routes",
                "254 0.0.0.0 0 eth0\n254 :: 0 eth0\n254 10.1.0.0 16 ib0\n254 fd01:: 64 ib0\n"
                "254 fe80:: 64 ens1\n" +
                    lines);
  }
  void write(const std::string& path, const std::string& text) { host.write(path, text + "\n"); }
  std::string why_mount(const std::string& source, const std::string& type_and_options) {
    mount(source + " /a " + type_and_options + " 0 0\n");
    return why(Gate::network_mount);
  }
};

}  // namespace

TEST_CASE("An absent or empty table of mounts or routes is no sign that there are none") {
  LinuxGateNode node;
  node.host.remove("/proc/1");
  CHECK(error_of(read_mounts(node.host)) == "/proc/1/mounts is missing");
  CHECK(error_of(RoutesOverCards(node.host).default_route()) == "/proc/1/net/route is missing");
  node.host.write("/proc/1/mounts", std::string());
  node.host.write("/proc/1/net/route", std::string());
  CHECK_THAT(error_of(read_mounts(node.host)), Contains("/proc/1/mounts: "));
  CHECK_THAT(error_of(RoutesOverCards(node.host).default_route()), Contains("/proc/1/net/route: "));
}

TEST_CASE("An address is read in each of its spellings") {
  const auto full = IpAddress::from_hex("fd000000000000000000000000a00009");
  for (const char* text : {"fd00::a0:9", "FD00:0:0:0:0:0:00a0:0009", "fd00::0.160.0.9%ib0"})
    CHECK((full && IpAddress::parse(text) == full));
  CHECK(IpAddress::parse("::ffff:10.0.0.9") == IpAddress::from_hex("0a000009"));
  CHECK(IpAddress::parse("10.1.255.3")->network(17) == IpAddress::parse("10.1.128.0"));
  for (const char* text : {"", "beef", "1::2::3", "1:2:3", "12345::", "g::", "1:2:3:4:5:6:7:8::"})
    CHECK_FALSE(IpAddress::parse(text));
}

TEST_CASE("A default route counts in every table and family") {
  RoutedNode node;
  CHECK(node.why(Gate::default_route).empty());
  const std::pair<const char*, const char*> cases[] = {
      {"100 0.0.0.0 0 ib0", "through ib0 in table 100;"},
      {"254 :: 0 ens1", "through ens1;"},
      {"254 2000:: 3 ib0", "through ib0;"},
      {"254 0.0.0.0 0 ", "cannot tell: the kernel does not name"},
      {"254 0.0.0.0 0 gone0", "cannot tell: /sys/class/net/gone0 is missing"}};
  for (const auto& [route, said] : cases) {
    node.add_routes(route);
    CHECK_THAT(node.why(Gate::default_route), Contains(said));
  }
}

TEST_CASE("A staged tree need not have the interfaces that its routes name") {
  RoutedNode node;
  node.host.remove("/sys/class/net");
  node.write("/sys/class/infiniband/mlx5_0/node_type", "1: CA");
  CHECK(blocks_of(node.read(node.host)).empty());
}

TEST_CASE("Without netlink, a further table cannot be judged") {
  LinuxGateNode node;
  node.host.write("/proc/1/net/fib_trie", std::string("Id 100:\n  |-- 0.0.0.0\nMain:\n"));
  CHECK_THAT(node.why(Gate::default_route), Contains("cannot tell: the routing table 100 "));
}

TEST_CASE("A sandbox's empty namespace does not speak for the node") {
  LinuxGateNode node;
  node.host.answer("routes", std::string("255 127.0.0.0 8 lo\n"));
  node.host.write("/proc/1/net/route", std::string("ib0 00000000 0 0 0 0 0 00000000\n"));
  CHECK_THAT(node.why(Gate::default_route), Contains("through ib0"));
}

TEST_CASE("An Open vSwitch bridge depends on the uplinks of the datapath") {
  RoutedNode node;
  for (const char* name : {"ovs-system", "br-ex", "veth0"}) node.interface(name, "1");
  node.host.link("/sys/class/net/ovs-system/lower_veth0", "../veth0");
  node.host.link("/sys/class/net/ovs-system/lower_eth0", "../eth0");
  node.add_routes("254 0.0.0.0 0 br-ex");
  CHECK(node.why(Gate::default_route).empty());
  node.host.link("/sys/class/net/ovs-system/lower_ens1", "../ens1");
  CHECK_THAT(node.why(Gate::default_route), Contains("through br-ex"));
  node.add_routes("");
  CHECK(node.why(Gate::default_route).empty());
}

TEST_CASE("A mount follows the longest prefix of each table") {
  RoutedNode node;
  node.add_routes("254 10.1.2.0 24 eth0\n254 10.2.2.0 24 eth0\n7 10.2.0.0 16 ens1\n");
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"a:/", "nfs addr=10.1.2.3", ""},
      {"a:/", "nfs addr=10.1.3.3", "ib0;"},
      {"a:/", "nfs addr=10.2.2.3", "ens1 in table 7"},
      {"a:/", "nfs clientaddr=fd01::4,addr=fd02::9", ""},
      {"[fd01::9]:/", "nfs addr=fd01::9", "ib0;"},
      {"a:/", "nfs addr=fe80::9%ens1", "ens1;"},
      {"//a/b", "cifs addr=0000:0000:0000:0000:0000:ffff:0a01:0303", "ib0;"},
      {"[fd02::1]:6789,[fd02::2]:6789:/", "ceph rw", ""},
      {"[fd02::1]:6789,[fd01::2]:6789:/", "ceph rw", "ib0;"},
      {"a@b.c=/", "ceph mon_addr=10.9.0.1:6789/10.9.0.2:6789", ""},
      {"a@b.c=/", "ceph mon_addr=10.9.0.1:6789/10.1.0.2:6789", "ib0;"},
      {"10.9.0.1@tcp:10.1.0.2@tcp:/a", "lustre rw", "ib0;"},
      {"name:/a", "fuse.sshfs rw", "may be reached"}};
  for (const auto& [source, rest, said] : cases) {
    INFO(source << " " << rest);
    const std::string why = node.why_mount(source, rest);
    CHECK(why.empty() == std::string_view(said).empty());
    CHECK_THAT(why, Contains(said));
  }
}

TEST_CASE("A disk counts if it is reached over a card") {
  RoutedNode node;
  const std::string iscsi = "/sys/class/iscsi_connection/connection1:0/";
  std::string path, elsewhere, over_card;
  const auto differs_in = [&](auto... texts) {
    std::tie(path, elsewhere, over_card) = std::tie(texts...);
  };
  node.write("/sys/class/nvme/nvme1/transport", "tcp");
  node.write("/sys/class/nvme/nvme1/address", "traddr=10.9.0.1,trsvcid=4420");
  node.write(iscsi + "address", "10.9.0.1");
  node.write("/sys/class/scsi_host/host3/proc_name", "iscsi_tcp");
  node.write("/sys/block/nbd0/size", "0");
  SECTION("NVMe/TCP") {
    differs_in("/sys/class/nvme/nvme1/address", "traddr=fd02::9", "traddr=fd01::9,trsvcid=4420");
  }
  SECTION("NVMe/TCP bound to an interface") {
    differs_in("/sys/class/nvme/nvme1/address", "traddr=10.1.0.1,host_iface=eth0",
               "traddr=10.9.0.1,host_iface=ens1");
  }
  SECTION("iSCSI") { differs_in(iscsi + "address", "10.9.0.1", "10.1.0.1"); }
  SECTION("iSCSI's portal") { differs_in(iscsi + "persistent_address", "name", "10.1.0.1"); }
  SECTION("iSCSI that is reconnecting") { differs_in(iscsi + "address", "10.9.0.1", ""); }
  SECTION("iSCSI bound to an interface") {
    differs_in("/sys/class/iscsi_host/host3/netdev", "<NULL>", "ens1");
  }
  SECTION("RBD") {
    differs_in("/sys/bus/rbd/devices/0/client_addr", "10.9.0.4:0/7", "[fd01:0:0:0:0:0:0:4]:0/7");
  }
  node.write(path, elsewhere);
  CHECK(node.why(Gate::network_mount).empty());
  node.write(path, over_card);
  CHECK_THAT(node.why(Gate::network_mount), Contains("reached over a card"));
  CHECK_FALSE(node.answer(Gate::network_mount).may_end_with_jobs);
}

TEST_CASE("An NBD disk counts once a card has a route, and may go with its pod") {
  RoutedNode node;
  node.write("/sys/block/nbd0/pid", "7");
  CHECK_THAT(node.why(Gate::network_mount), Contains("nbd0 may be reached over a card"));
  const std::string of_pod = "/dev/nbd0 /var/lib/kubelet/plugins/a ext4 rw 0 0\n";
  node.mount(of_pod);
  CHECK(node.answer(Gate::network_mount).may_end_with_jobs);
  node.mount(of_pod + "/dev/nbd0 /data ext4 rw 0 0\n");
  CHECK_FALSE(node.answer(Gate::network_mount).may_end_with_jobs);
  node.host.answer("routes", std::string("254 0.0.0.0 0 eth0\n254 fe80:: 64 ib0\n"));
  CHECK(node.why(Gate::network_mount).empty());
}

TEST_CASE("The gates take linear time in routes and mounts") {
  const auto cost = [](int routes) {
    RoutedNode node;
    std::string lines;
    for (int index = 0; index < routes; ++index) {
      node.interface(fmt::format("veth{}", index), "1");
      lines += fmt::format("254 11.{}.{}.0 24 veth{}\n", index / 256, index % 256, index);
    }
    node.add_routes(lines);
    lines.clear();
    for (int index = 0; index < 10 * routes; ++index) {
      lines += fmt::format("a:/ /a/{} nfs rw,addr=11.{}.{}.{} 0 0\n", index, index / 2560,
                           index / 10 % 256, index % 10);
    }
    node.mount(lines);
    const std::clock_t start = std::clock();
    CHECK(blocks_of(node.read(node.host)).empty());
    return std::clock() - start;
  };
  // Eight times the size would cost 64 times as much if it were quadratic. The best try counts.
  bool is_linear = false;
  for (int tries = 0; tries < 5 && !is_linear; ++tries) is_linear = cost(2000) < 24 * cost(250);
  CHECK(is_linear);
}

}  // namespace ibmedic
