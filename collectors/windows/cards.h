#pragma once

#include "collectors/reader.h"
#include "host/windows_facts.h"

namespace ibmedic {

using WindowsAdapter = windows::Adapters::Adapter;

// One PCI function of a Mellanox card, put together from the devices that SetupAPI lists.
struct WindowsCard {
  PciFunction function;
  std::string name;  // the name that Linux would give the device, such as "mlx5_0"
  std::string firmware_version;
  // With WinOF-2 the PCI function is itself the network adapter. With WinOF it has a child adapter
  // for each port.
  std::map<unsigned, windows::Devices::Device> ports;

  bool works() const { return !function.rdma_devices.or_empty().empty(); }
};
using WindowsCards = std::vector<WindowsCard>;

Reading<WindowsCards> read_windows_cards(Files& files, const CollectorSettings& settings);

// Caches the list of cards, since listing devices is slow. All collectors refresh their lists in
// the same rounds, so that they agree.
class CardWatch {
 public:
  const Reading<WindowsCards>& follow(Files& files, const Round& round) {
    if (refresh_.due(round, round.settings->slow_period))
      cards_ = read_windows_cards(files, *round.settings);
    return cards_;
  }

 private:
  Reading<WindowsCards> cards_;
  Refresh refresh_;
};

const WindowsAdapter* adapter_of(const windows::Devices::Device& port,
                                 const windows::Adapters& adapters);
bool is_ipoib(const WindowsAdapter& adapter, const CollectorSettings& settings);
// `adapter` may be null. This fails if nothing tells whether the port is InfiniBand or Ethernet.
Reading<std::string> link_layer_of(const WindowsCard& card, const windows::Devices::Device& port,
                                   const WindowsAdapter* adapter,
                                   const CollectorSettings& settings);
// Returns the adapter's state in the words of Linux's `operstate`, such as "up" or "dormant".
std::string operational_state_of(const WindowsAdapter& adapter);

}  // namespace ibmedic
