#include "collectors/windows/cards.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

using PnpDevice = windows::Devices::Device;

constexpr unsigned infiniband_type = 199;
constexpr unsigned infiniband_medium = 11;
constexpr unsigned ethernet_medium = 14;

// Parses the four hex digits after a key such as "dev_" in an id such as "PCI\VEN_15B3&DEV_101C".
Reading<std::uint64_t> hex_after(std::string_view key, const std::string& id) {
  const std::string text = to_lower(id);
  const auto at = text.find(key);
  return at == std::string::npos ? Error{} : parse_hex(text.substr(at + key.size(), 4));
}

bool is_function(const PnpDevice& device) {
  return to_lower(device.instance).starts_with("pci\\ven_15b3");
}

std::string location_of(const PnpDevice& device) {
  if (!device.bus || !device.address) return {};
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", *device.bus >> 8, *device.bus & 0xff,
                     *device.address >> 16 & 0xff, *device.address & 0xf);
}

// In a VM each PCI function is on a virtual bus of its own, and all may report the same location.
// The instance id names a function whose location is not unique.
std::string address_of(const PnpDevice& device, const windows::Devices& devices) {
  const std::string location = location_of(device);
  const auto is_there = [&](const PnpDevice& other) {
    return is_function(other) && location_of(other) == location;
  };
  const bool is_unique = std::count_if(devices.all.begin(), devices.all.end(), is_there) == 1;
  return is_unique && !location.empty() ? location : printable_name(device.instance);
}

std::string line_of(const std::string& service) {
  const std::string name = to_lower(service);
  return std::string(name.starts_with("mlx4") ? winof : name.starts_with("mlx5") ? winof2 : "");
}

// The result is absent if the function is no network card, as for a BlueField's management
// interface.
Reading<PciFunction> identify(const PnpDevice& device, const windows::Devices& devices) {
  using enum PciFunction::Kind;
  PciFunction function{
      .address = address_of(device, devices),
      .vendor_id = mellanox_vendor,
      .device_id = static_cast<unsigned>(hex_after("dev_", device.instance).value_or(0)),
      .driver = parse_label(device.service)};
  const auto type = hex_after("&cc_", join(device.hardware_ids, " "));
  const bool is_infiniband = type.is(0x0207U) || type.is(0x0c06U);
  if (function.model() == nullptr && !is_infiniband && type.value_or(0) >> 8 != 0x02) return {};
  function.kind = is_infiniband ? infiniband : either;
  if (type.is(0x0200U) || (function.model() != nullptr && !function.model()->does_infiniband))
    function.kind = ethernet;
  function.windows = {
      .problem = device.problem ? Reading<unsigned>(*device.problem) : Error{},
      .line = line_of(device.service),
      .version = device.driver_version.empty() ? Error{} : Version::parse(device.driver_version),
      .provider = printable(device.driver_provider)};
  return function;
}

// An adapter's instance id usually ends in its port's number. If the ids do not, the ports are
// numbered in the order of the ids.
std::map<unsigned, PnpDevice> ports_under(const PnpDevice& function,
                                          const windows::Devices& devices) {
  if (!function.interface_guid.empty() || line_of(function.service) == winof2)
    return {{1, function}};
  std::map<std::string, PnpDevice> children;
  for (const PnpDevice& device : devices.all) {
    const bool is_adapter =
        !device.interface_guid.empty() || has_text(to_lower(device.instance), "ipoib");
    if (is_adapter && to_lower(device.parent) == to_lower(function.instance))
      children.emplace(device.instance, device);
  }
  std::map<unsigned, PnpDevice> numbered;
  std::map<unsigned, PnpDevice> counted;
  for (const auto& [instance, device] : children) {
    const auto number = parse_decimal(instance.substr(instance.find_last_of("&\\") + 1));
    if (number.is(1U) || number.is(2U)) numbered.emplace(*number, device);
    if (counted.size() < 2) counted.emplace(counted.size() + 1, device);
  }
  return numbered.size() == counted.size() ? numbered : counted;
}

}  // namespace

Reading<WindowsCards> read_windows_cards(Files& files, const CollectorSettings& settings) {
  const auto devices = files.noted(windows::ask<windows::Devices>(files.host()));
  if (!devices) return devices.error();
  std::map<std::string, WindowsCard> by_address;
  for (const PnpDevice& device : devices->all) {
    const auto function = is_function(device) ? identify(device, *devices) : Error{};
    if (function)
      by_address[function->address] = {*function, "", device.firmware_version,
                                       ports_under(device, *devices)};
  }
  WindowsCards cards;
  std::map<std::string, int> counts;
  for (auto& [address, card] : by_address) {
    PciFunction& function = card.function;
    const std::string family(function.model() != nullptr ? function.model()->module.substr(0, 4)
                                                         : "mlx5");
    card.name = fmt::format("{}_{}", family, counts[family]++);
    const bool works =
        function.driver && function.windows->problem.value_or(0) == 0 && !card.ports.empty();
    function.rdma_devices = works ? Strings{card.name} : Strings();
    function.filtered_out = !settings.wants_device(card.name);
    cards.push_back(std::move(card));
  }
  return cards;
}

const WindowsAdapter* adapter_of(const PnpDevice& port, const windows::Adapters& adapters) {
  for (const WindowsAdapter& adapter : adapters.all) {
    if (!adapter.guid.empty() && to_lower(adapter.guid) == to_lower(port.interface_guid))
      return &adapter;
  }
  return nullptr;
}

// Windows often shows an IPoIB adapter as Ethernet, so any one sign of IPoIB is enough.
bool is_ipoib(const WindowsAdapter& adapter, const CollectorSettings& settings) {
  return adapter.medium == infiniband_medium || adapter.type == infiniband_type ||
         has_text(to_lower(adapter.description), "ipoib") ||
         contains(settings.ipoib_adapters, adapter.name);
}

Reading<std::string> link_layer_of(const WindowsCard& card, const PnpDevice& port,
                                   const WindowsAdapter* adapter,
                                   const CollectorSettings& settings) {
  const std::string words = to_lower(join({port.instance, port.description, port.service}, " "));
  if ((adapter != nullptr && is_ipoib(*adapter, settings)) || has_text(words, "ipoib"))
    return std::string(infiniband_layer);
  // The PCI class follows the port's type where each port has a function of its own.
  const PciFunction::Kind kind = card.function.kind;
  if (kind == PciFunction::Kind::infiniband && card.function.windows->line == winof2)
    return std::string(infiniband_layer);
  if (kind == PciFunction::Kind::ethernet || has_text(words, "ethernet") ||
      (adapter != nullptr && adapter->medium == ethernet_medium))
    return std::string(ethernet_layer);
  return invalid("nothing says whether it is IPoIB; collectors.windows.ipoib_adapters can");
}

std::string operational_state_of(const WindowsAdapter& adapter) {
  constexpr const char* states[] = {"unknown", "up",      "down",       "testing",
                                    "unknown", "dormant", "notpresent", "lowerlayerdown"};
  return states[adapter.status < std::size(states) ? adapter.status : 0];
}

}  // namespace ibmedic
