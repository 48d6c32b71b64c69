// Reads the devices, the ports and their counters on Windows.

#include <fmt/core.h>

#include "collectors/list.h"
#include "collectors/windows/cards.h"
#include "collectors/windows/counter_sets.h"

namespace ibmedic {
namespace {

// Maps a port, such as "mlx5_0:1", to the description of its network adapter.
using Descriptions = std::map<std::string, std::string>;

// Up to FDR, Windows gives the data rate after line encoding. Linux and the cable's label give the
// signalling rate, so this converts to that: 32 Gb/s becomes 40 for QDR.
Reading<Rate> rate_of(const WindowsAdapter& adapter) {
  const double gbps = static_cast<double>(adapter.bits_per_second) / 1e9;
  if (gbps == 0 || gbps > 1e5) return {};
  if (gbps == 8 || gbps == 16 || gbps == 32) return Rate{gbps * 10 / 8};
  return Rate{gbps >= 54 && gbps < 55 ? 56 : gbps};
}

// Windows shows no port state, only whether the adapter is connected. That needs both a link and a
// subnet manager, so a connected adapter means an active port.
void take_state(const windows::Devices::Device& device, const WindowsAdapter* adapter, Port& port) {
  const std::string state = adapter != nullptr ? operational_state_of(*adapter) : "";
  if (device.problem == problem_disabled || (adapter != nullptr && !adapter->enabled)) {
    port.state = PortState::down;
    port.physical_state = PhysicalState::disabled;
  } else if (state == "up") {
    port.state = PortState::active;
    port.rate = rate_of(*adapter);
  } else if (state == "down" || state == "lowerlayerdown") {
    port.state = PortState::down;
  } else if (device.problem.value_or(0) != 0) {
    port.state = failure("its adapter has the problem " + problem_text(*device.problem));
  } else {
    port.state =
        failure(state.empty() ? "Windows lists no adapter for it" : "its adapter is " + state);
  }
}

// This is a separate reader, so that a counter provider that hangs loses only the counters.
class CounterSetReader : public Reader {
 public:
  explicit CounterSetReader(std::shared_ptr<Host> host)
      : Reader(std::move(host), "the performance counters") {}

  // read() never uses the descriptions, so they can be set safely while a read is stuck.
  void expect(Descriptions descriptions) { descriptions_ = std::move(descriptions); }

  Parts read(const Round& round) override {
    const auto claim = round.rdma->claim();
    sets_ =
        claim ? files().noted(windows::ask<windows::CounterSets>(files().host())) : claim.error();
    for (const auto& [name, set] : sets_.or_empty().all) {
      if (!set.error.empty()) files().noted<bool>(failure(name + ": " + set.error));
    }
    return {};
  }

  bool store(Snapshot& snapshot) override {
    if (!sets_) return fail(snapshot, sets_.error());
    snapshot.performance_counters = overview_of(*sets_);
    each_port(snapshot, [&](const std::string& description, Port& port) {
      take_counters(*sets_, description, port);
      if (!port.counters && port.link_layer.is(infiniband_layer))
        files().remark("no InfiniBand counter set has an instance for " + description);
    });
    const auto& all = sets_->all;
    return std::all_of(all.begin(), all.end(),
                       [](const auto& set) { return set.second.error.empty(); });
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    fail(snapshot, error);
  }

 private:
  bool fail(Snapshot& snapshot, const Error& error) {
    each_port(snapshot,
              [&](const std::string& /*description*/, Port& port) { port.counters = error; });
    return error.cause == Cause::absent;
  }

  void each_port(Snapshot& snapshot, const std::function<void(const std::string&, Port&)>& visit) {
    if (!snapshot.devices) return;
    for (Device& device : *snapshot.devices) {
      for (Port& port : *device.ports) {
        const auto found = descriptions_.find(subject_of(device, port));
        if (found != descriptions_.end()) visit(found->second, port);
      }
    }
  }

  Reading<windows::CounterSets> sets_;
  Descriptions descriptions_;
};

class PortsReader : public Reader {
 public:
  explicit PortsReader(const std::shared_ptr<Host>& host)
      : Reader(host, "the cards and their adapters"),
        counters_(std::make_shared<CounterSetReader>(host)) {}

  Parts read(const Round& round) override {
    const auto adapters = files().noted(windows::ask<windows::Adapters>(files().host()));
    descriptions_.clear();
    devices_ = cards_.follow(files(), round).then([&](const WindowsCards& cards) {
      std::vector<Device> devices;
      for (const WindowsCard& card : cards) {
        if (card.works() && !card.function.filtered_out)
          devices.push_back(device_of(card, adapters, round));
      }
      return Result(devices);
    });
    return {counters_};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.devices = devices_;
    counters_->expect(descriptions_);
    return devices_ &&
           std::all_of(devices_->begin(), devices_->end(), std::mem_fn(&Device::answered));
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.devices = error;
  }

 private:
  Device device_of(const WindowsCard& card, const Reading<windows::Adapters>& adapters,
                   const Round& round) {
    Device device{.name = card.name,
                  .pci_address = card.function.address,
                  .driver = card.function.driver,
                  .firmware_version = parse_label(card.firmware_version),
                  .hca_type = fmt::format("MT{}", card.function.device_id),
                  .ports = std::vector<Port>()};
    for (const auto& [number, source] : card.ports) {
      const WindowsAdapter* adapter = adapter_of(source, adapters.or_empty());
      Port& port = device.ports->emplace_back(Port{
          .number = number, .link_layer = link_layer_of(card, source, adapter, *round.settings)});
      take_state(source, adapter, port);
      if (!adapters) port.state = adapters.error();
      if (!port.link_layer)
        files().remark(subject_of(device, port) + ": " + port.link_layer.error().message);
      if (adapter != nullptr) descriptions_[subject_of(device, port)] = adapter->description;
    }
    return device;
  }

  CardWatch cards_;
  Reading<std::vector<Device>> devices_;
  Descriptions descriptions_;
  std::shared_ptr<CounterSetReader> counters_;
};

}  // namespace

std::shared_ptr<Reader> make_windows_ports_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<PortsReader>(host);
}

}  // namespace ibmedic
