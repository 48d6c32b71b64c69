#pragma once

#include "collectors/reader.h"
#include "host/windows_facts.h"

namespace ibmedic {

using WindowsAdapter = windows::Adapters::Adapter;

// A Mellanox function, put together from what SetupAPI lists.
struct WindowsCard {
  PciFunction function;
  std::string name;  // as Linux would call its device: "mlx5_0"
  std::string firmware_version;
  // WinOF-2's function is its own network adapter. WinOF has one under it for each port.
  std::map<unsigned, windows::Devices::Device> ports;

  bool works() const { return !function.rdma_devices.or_empty().empty(); }
};
using WindowsCards = std::vector<WindowsCard>;

Reading<WindowsCards> read_windows_cards(Files& files, const CollectorSettings& settings);

// Listing devices is slow. Every collector does it in the same rounds, so that they agree.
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
// The adapter may be null. It fails where nothing says which it is.
Reading<std::string> link_layer_of(const WindowsCard& card, const windows::Devices::Device& port,
                                   const WindowsAdapter* adapter,
                                   const CollectorSettings& settings);
// In Linux's words for an interface.
std::string operational_state_of(const WindowsAdapter& adapter);

}  // namespace ibmedic
