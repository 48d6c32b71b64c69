#include "healing/gates/interfaces.h"

#include <set>

#include "healing/gates/proof.h"
#include "model/pci.h"

namespace ibmedic {

Result<bool> InterfacesOverCards::includes(const std::string& interface) {
  if (const auto found = known_.find(interface); found != known_.end()) return found->second;
  return known_[interface] = search_below(interface);
}

Result<bool> InterfacesOverCards::search_below(const std::string& interface) {
  std::set<std::string> seen;
  for (Strings left{interface}; !left.empty();) {
    const std::string name = std::move(left.back());
    left.pop_back();
    const auto known = known_.find(name);
    if (!seen.insert(name).second || (known != known_.end() && known->second.is(false))) continue;
    if (auto of_card = is_of_card(name, left); !of_card.is(false)) return of_card;
  }
  for (const std::string& name : seen) known_[name] = false;
  return false;
}

Result<bool> InterfacesOverCards::is_of_card(const std::string& interface, Strings& lower) {
  constexpr std::string_view infiniband = "32";
  constexpr std::string_view ethernet = "1";
  const std::string path = "/sys/class/net/" + interface;
  const auto type = host_.read(path + "/type");
  // A kernel's sysfs has the loopback and every other interface. A staged tree may leave them out.
  if (type.absent() && !host_.is_live() && host_.status("/sys/class/net/lo").absent()) return false;
  if (!type) return required(type, path).error();
  if (trim(*type) == infiniband) return true;

  const auto link = host_.read_link(path + "/device/driver");
  if (link.failed()) return link.error();
  if (link) {
    // Azure's synthetic interface carries the traffic itself while its virtual function is gone.
    if (base_name(*link) == "hv_netvsc") return false;
    const auto& drivers = drivers_ ? *drivers_ : drivers_.emplace(read_card_drivers());
    if (!drivers) return drivers.error();
    if (contains(*drivers, base_name(*link))) return true;
  }

  const auto entries = required(host_.list(path), path);
  if (!entries) return entries.error();
  const auto slaves = empty_if_absent(host_.read(path + "/bonding/slaves"));
  if (!slaves) return slaves.error();
  const std::size_t before = lower.size();
  for (const std::string_view name : split_words(*slaves)) lower.emplace_back(name);
  for (const std::string_view entry : *entries) {
    if (entry.starts_with("lower_")) lower.emplace_back(entry.substr(6));
  }
  if (link || lower.size() > before || trim(*type) != ethernet) return false;

  // An Open vSwitch bridge has nothing below it, since the uplinks of all bridges hang under one
  // datapath. Only the switch's own database says which belongs to which, so each one counts.
  const auto datapath = host_.status("/sys/class/net/ovs-system");
  if (datapath.failed()) return datapath.error();
  if (datapath) lower.emplace_back("ovs-system");
  return false;
}

// The snapshot would not do, as it lacks the devices that hang or are filtered out. Reading a link
// never waits for a card.
Result<Strings> InterfacesOverCards::read_card_drivers() {
  const auto devices = empty_if_absent(host_.list("/sys/class/infiniband"));
  if (!devices) return devices.error();
  Strings drivers{"mlx5_core", "mlx4_core"};
  for (const std::string& device : *devices) {
    const std::string path = "/sys/class/infiniband/" + device + "/device";
    const auto parent = host_.read_link(path);
    if (parent.failed()) return parent.error();
    if (!parent || !is_pci_address(base_name(*parent))) continue;
    const auto driver = host_.read_link(path + "/driver");
    if (driver.failed()) return driver.error();
    if (driver) drivers.emplace_back(base_name(*driver));
  }
  return drivers;
}

}  // namespace ibmedic
