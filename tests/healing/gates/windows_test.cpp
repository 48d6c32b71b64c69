#include "healing/gates/gate_node.h"
#include "healing/policy/applicability.h"
#include "host/recording.h"
#include "host/windows_facts.h"
#include "support/test.h"

namespace ibmedic {
namespace {

// A card whose port is up and idle, beside the adapter that has the default route.
struct WindowsNode : GateNode {
  windows::Devices devices{{{.interface_guid = "{card}"}}};
  windows::Adapters adapters{
      {{.guid = "{CARD}", .name = "IB", .status = 1, .addresses = {"169.254.7.1/16"}},
       {.guid = "{LAN}",
        .name = "LAN",
        .status = 1,
        .has_gateway = true,
        .addresses = {"10.0.0.4/24"}}}};
  windows::CounterSets counters{{{"RDMA Activity", {{{"IB", {{"RDMA Active Connections", 0}}}}}}}};
  windows::Protocols protocols{
      {{"id", "ND", R"(C:\Windows\mlx5nd.dll)", 0x8e, 0x14, 0x20000, 2, ~0U}}};
  windows::Processes processes{{{4, "System"}, {700, "svchost.exe", {"ntdll.dll"}}}};
  windows::Connections connections;

  WindowsNode() {
    snapshot.devices =
        std::vector<Device>{{.ports = std::vector<Port>{{.state = PortState::active}}}};
  }

  // Why the gate is closed; empty if it is open.
  std::string look(Gate gate) {
    auto recording = std::make_shared<Recording>();
    recording->answers["ask platform"].text = "windows";
    const auto answer = [&]<class Fact>(const Fact& fact) {
      recording->answers[std::string("ask ") + Fact::topic].text =
          *windows::to_answer(Result(fact));
    };
    answer(devices), answer(adapters), answer(counters), answer(protocols), answer(processes),
        answer(connections);
    return why(*open_recorded_host(recording), gate);
  }
};

}  // namespace

TEST_CASE("An idle Windows node has every gate open") {
  for (const Gate gate :
       {Gate::busy, Gate::virtual_functions, Gate::default_route, Gate::network_mount,
        Gate::subnet_manager, Gate::storage, Gate::volatile_state, Gate::package_manager})
    CHECK(WindowsNode().look(gate).empty());
}

TEST_CASE("A Windows node is busy with a connection, with a job, and without evidence") {
  WindowsNode node;
  SECTION("SMB Direct") {
    node.counters.all["RDMA Activity"].instances["IB"]["RDMA Active Connections"] = 2;
    CHECK_THAT(node.look(Gate::busy), Contains("2 RDMA connections"));
  }
  SECTION("a job that has loaded the provider") {
    node.processes.all.push_back({900, "Solver.EXE", {"MLX5ND.dll"}});
    CHECK_THAT(node.look(Gate::busy), Contains("solver (900)"));
    node.settings.ignore_processes = {"Solver.exe"};
    CHECK(node.look(Gate::busy).empty());
  }
  SECTION("no process") {
    node.processes = {};
    CHECK_THAT(node.look(Gate::busy), Contains("cannot tell"));
  }
  SECTION("no counter") {
    node.counters = {};
    CHECK_THAT(node.look(Gate::busy), Contains("cannot tell"));
    node.snapshot.devices->front().ports = failure("no answer");
    CHECK_THAT(node.look(Gate::busy), Contains("cannot tell"));
    node.snapshot.devices->clear();
    CHECK(node.look(Gate::busy).empty());
    node.snapshot.driver = failure("no answer");
    CHECK_THAT(node.look(Gate::busy), Contains("cannot tell"));
    node.snapshot.driver = Driver{.loaded = DriverBuild{.flavor = Flavor::network_direct}};
    CHECK_THAT(node.look(Gate::busy), Contains("cannot tell"));
  }
}

TEST_CASE("What runs over a card closes a Windows node's gates") {
  WindowsNode node;
  SECTION("the default route") {
    node.adapters.all[0].has_gateway = true;
    CHECK_THAT(node.look(Gate::default_route), Contains("through IB"));
  }
  SECTION("a virtual switch, but not Azure's synthetic adapter") {
    node.adapters.all[0].addresses = {};
    node.adapters.all[1].is_hardware = false;
    CHECK_THAT(node.look(Gate::default_route), Contains("through LAN"));
    node.adapters.all[1].description = "Microsoft Hyper-V Network Adapter #2";
    CHECK(node.look(Gate::default_route).empty());
  }
  SECTION("SMB, in either direction") {
    node.connections.all = {{"10.0.0.4", 50000, 445}, {"169.254.7.1", 50000, 443}};
    CHECK(node.look(Gate::network_mount).empty());
    node.connections.all.push_back({"169.254.7.1", 445, 50000});
    CHECK_THAT(node.look(Gate::network_mount), Contains("through IB"));
  }
  SECTION("a subnet manager, and guests") {
    node.processes.all = {{1, "opensm.exe"}, {2, "vmwp.exe"}};
    CHECK_THAT(node.look(Gate::subnet_manager), Contains("opensm (1)"));
    CHECK_THAT(node.look(Gate::virtual_functions), Contains("vmwp (2)"));
  }
}

TEST_CASE("A shipped remedy fits only its own system, and WinOF no Network Direct VM") {
  const auto is_unfit = [](const char* name, const NodeFacts& node) {
    return why_inapplicable({}, {.use = name}, node).has_value();
  };
  CHECK(is_unfit("install-winof", {}));
  CHECK(is_unfit("reload-driver", {.is_windows = true}));
  CHECK_FALSE(is_unfit("install-winof", {.is_windows = true}));
  CHECK(is_unfit("install-winof", {.is_network_direct = true, .is_windows = true}));
  CHECK_FALSE(is_unfit("rerun-extension", {.is_network_direct = true, .is_windows = true}));
}

}  // namespace ibmedic
