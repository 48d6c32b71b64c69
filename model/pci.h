#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/rdma.h"
#include "model/windows.h"

namespace ibmedic {

constexpr unsigned mellanox_vendor = 0x15b3;

struct CardModel {
  unsigned id;  // the PCI device id
  std::string_view name;
  std::string_view module;
  bool is_virtual;
  bool does_infiniband;
};
const CardModel* find_card_model(unsigned id);
// Finds the model by hca_type, which mlx4 and mlx5 form from "MT" and the PCI device id in decimal.
const CardModel* card_model_of(const Device& device);

struct PcieErrors {
  Reading<std::uint64_t> correctable;
  Reading<std::uint64_t> nonfatal;
  Reading<std::uint64_t> fatal;
};

// One end of a PCIe link. Speeds are in GT/s.
struct PcieEnd {
  std::string address;
  Reading<double> speed;
  Reading<double> max_speed;
  Reading<unsigned> width;
  Reading<unsigned> max_width;
  PcieErrors errors;
};

struct Sensor {
  std::string label;
  Reading<double> celsius;
  Reading<double> critical_celsius;
};

// A function on the PCI bus that can carry an RDMA device, whether or not it has one.
struct PciFunction {
  enum class Kind { infiniband, ethernet, either };

  std::string address;
  unsigned vendor_id = 0;
  unsigned device_id = 0;
  Kind kind = Kind::either;
  Reading<std::string> driver;
  // Whether this is a virtual function seen from its host. A guest sees no parent, and can
  // recognise one only by its model.
  bool has_parent_function = false;
  Reading<Strings> rdma_devices;
  // Whether its RDMA device is in another network namespace, such as a pod's.
  bool is_lent = false;
  bool filtered_out = false;
  // The function itself, then each bridge up to the root port.
  std::vector<PcieEnd> path;
  // The fatal errors that were reported to the root port, by any device below it.
  Reading<std::uint64_t> root_port_fatal;
  std::vector<Sensor> sensors;
  std::optional<CardDriver> windows;  // set for each card of a Windows node

  const CardModel* model() const {
    return vendor_id == mellanox_vendor ? find_card_model(device_id) : nullptr;
  }
  // The module that gives the card its RDMA device, or an empty text if none is known.
  std::string_view rdma_module() const;
  // Those of root_port_fatal that no device of the path has counted as its own. After a fatal error
  // the kernel does not trust the link enough to ask the card, so only the root port counts it.
  Reading<std::uint64_t> unclaimed_fatal_errors() const;
  // Whether a PCIe switch lets other devices report to the same root port.
  bool shares_root_port() const { return path.size() > 2; }
  // The model's name, such as "ConnectX-7", or the PCI ids of an unknown card.
  std::string name() const;
  // The Windows driver that it takes.
  std::string_view windows_line() const {
    return model() != nullptr && model()->module == "mlx4_core" ? winof : winof2;
  }
};

// Whether this maker of network cards, other than Mellanox, has some that can do RDMA.
bool makes_rdma_cards(unsigned vendor_id);

bool is_pci_address(std::string_view text);
// The address without its function number: the ports of a dual-port card share it.
std::string_view slot_of(std::string_view identity);

}  // namespace ibmedic
