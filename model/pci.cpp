#include "model/pci.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

constexpr CardModel models[] = {
    {0x1003, "ConnectX-3", "mlx4_core", false, true},
    {0x1004, "ConnectX-3 VF", "mlx4_core", true, true},
    {0x1007, "ConnectX-3 Pro", "mlx4_core", false, true},
    {0x1011, "Connect-IB", "mlx5_core", false, true},
    {0x1012, "Connect-IB VF", "mlx5_core", true, true},
    {0x1013, "ConnectX-4", "mlx5_core", false, true},
    {0x1014, "ConnectX-4 VF", "mlx5_core", true, true},
    {0x1015, "ConnectX-4 Lx", "mlx5_core", false, false},
    {0x1016, "ConnectX-4 Lx VF", "mlx5_core", true, false},
    {0x1017, "ConnectX-5", "mlx5_core", false, true},
    {0x1018, "ConnectX-5 VF", "mlx5_core", true, true},
    {0x1019, "ConnectX-5 Ex", "mlx5_core", false, true},
    {0x101a, "ConnectX-5 Ex VF", "mlx5_core", true, true},
    {0x101b, "ConnectX-6", "mlx5_core", false, true},
    {0x101c, "ConnectX-6 VF", "mlx5_core", true, true},
    {0x101d, "ConnectX-6 Dx", "mlx5_core", false, false},
    {0x101e, "ConnectX VF", "mlx5_core", true, true},  // of every card since the 6 Dx
    {0x101f, "ConnectX-6 Lx", "mlx5_core", false, false},
    {0x1021, "ConnectX-7", "mlx5_core", false, true},
    {0x1023, "ConnectX-8", "mlx5_core", false, true},
    {0x1025, "ConnectX-9", "mlx5_core", false, true},
    {0xa2d2, "BlueField", "mlx5_core", false, true},
    {0xa2d6, "BlueField-2", "mlx5_core", false, true},
    {0xa2dc, "BlueField-3", "mlx5_core", false, true},
};

// The cards of other makers are network cards first, and a second module adds RDMA. One is known
// by its network driver, or by its PCI id while it has none.
struct RdmaLine {
  unsigned vendor_id;
  std::string_view maker;
  std::string_view network_driver;
  std::string_view rdma_module;
  unsigned first_id = 1;
  unsigned last_id = 0;
};

constexpr RdmaLine rdma_lines[] = {
    {0x14e4, "Broadcom", "bnxt_en", "bnxt_re", 0x1750, 0x1760},
    {0x8086, "Intel", "ice", "irdma", 0x1591, 0x1593},
    {0x8086, "Intel", "hfi1", "hfi1", 0x24f0, 0x24f1},
    {0x1d0f, "Amazon", "efa", "efa", 0xefa0, 0xefa3},
    {0x1425, "Chelsio", "cxgb4", "iw_cxgb4"},
    {0x1077, "Marvell", "qede", "qedr"},
    {0x1dd8, "AMD Pensando", "ionic", "ionic_rdma"},
};

const RdmaLine* find_rdma_line(unsigned vendor_id) {
  for (const RdmaLine& line : rdma_lines) {
    if (line.vendor_id == vendor_id) return &line;
  }
  return nullptr;
}

}  // namespace

bool makes_rdma_cards(unsigned vendor_id) { return find_rdma_line(vendor_id) != nullptr; }

std::string_view PciFunction::rdma_module() const {
  if (const CardModel* known = model()) return known->module == "mlx4_core" ? "mlx4_ib" : "mlx5_ib";
  for (const RdmaLine& line : rdma_lines) {
    const bool is_listed = device_id >= line.first_id && device_id <= line.last_id;
    if (line.vendor_id == vendor_id && (is_listed || driver.is(line.network_driver)))
      return line.rdma_module;
  }
  return {};
}

const CardModel* find_card_model(unsigned id) {
  for (const CardModel& model : models) {
    if (model.id == id) return &model;
  }
  return nullptr;
}

const CardModel* card_model_of(const Device& device) {
  const std::string_view type = device.hca_type.or_empty();
  if (!type.starts_with("MT")) return nullptr;
  return find_card_model(static_cast<unsigned>(parse_decimal(type.substr(2)).value_or(0)));
}

std::string PciFunction::name() const {
  if (const CardModel* known = model()) return std::string(known->name);
  std::string ids = fmt::format("card {:04x}:{:04x}", vendor_id, device_id);
  if (kind == Kind::infiniband || !makes_rdma_cards(vendor_id)) return ids;
  return fmt::format("{} {}", find_rdma_line(vendor_id)->maker, ids);
}

Reading<std::uint64_t> PciFunction::unclaimed_fatal_errors() const {
  if (!root_port_fatal) return root_port_fatal;
  std::uint64_t left = *root_port_fatal;
  for (const PcieEnd& end : path) left -= std::min(left, end.errors.fatal.value_or(0));
  return left;
}

bool is_pci_address(std::string_view text) {
  constexpr std::string_view hex_digits = "0123456789abcdef";
  constexpr std::string_view shape = ":xx:xx.x";  // after a domain of four digits or more
  if (text.size() < shape.size() + 4 || text.size() > shape.size() + 8) return false;
  const std::size_t domain = text.size() - shape.size();
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char wanted = at < domain ? 'x' : shape[at - domain];
    if (wanted == 'x' ? !contains(hex_digits, text[at]) : text[at] != wanted) return false;
  }
  return true;
}

std::string_view slot_of(std::string_view identity) {
  return is_pci_address(identity) ? identity.substr(0, identity.size() - 2) : identity;
}

}  // namespace ibmedic
