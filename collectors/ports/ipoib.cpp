#include <atomic>

#include "collectors/list.h"
#include "collectors/ports/addresses.h"
#include "collectors/ports/counter_directory.h"
#include "collectors/ports/sysfs_values.h"
#include "host/kernel.h"

namespace ibmedic {
namespace {

constexpr const char* net_class_directory = "/sys/class/net";
constexpr unsigned ipoib_type = 32;
constexpr unsigned interface_up_flag = 1;

Reading<std::string> parse_operational_state(std::string_view text) {
  constexpr std::string_view states[] = {"up",      "down",       "unknown", "lowerlayerdown",
                                         "dormant", "notpresent", "testing"};
  if (contains(states, trim(text))) return std::string(trim(text));
  return invalid(quote(trim(text)) + " is not an interface state");
}

Reading<std::string> parse_mode(std::string_view text) {
  if (trim(text) == "datagram" || trim(text) == "connected") return std::string(trim(text));
  return invalid(quote(trim(text)) + " is not an IPoIB mode");
}

Reading<bool> parse_up_flag(std::string_view text) {
  return parse_small_hex(text).then(
      [](unsigned flags) { return Result((flags & interface_up_flag) != 0); });
}

class InterfaceReader : public Reader {
 public:
  InterfaceReader(std::shared_ptr<Host> host, const std::string& name)
      : Reader(std::move(host), std::string(net_class_directory) + "/" + name),
        name_(printable_name(name)),
        interface_{.name = name_} {
    set_lane(lane_of_siblings(files().host(), subject() + "/device", "interfaces"));
  }

  // Whether this is no IPoIB interface, or one on a device that the filter excludes.
  bool is_foreign() const { return foreign_; }

  Parts read(const Round& round) override {
    if (!attributes_ || foreign_) {
      const auto type = files().parse(subject() + "/type", parse_small_decimal);
      type_known_ = !type.failed();
      foreign_ = type_known_ && !type.is(ipoib_type);
      if (!type.is(ipoib_type)) return {};
      statistics_.reset();
      attributes_.emplace(files(), subject());
      statistics_.emplace(*attributes_, "statistics",
                          Strings{"rx_bytes", "tx_bytes", "rx_packets", "tx_packets", "rx_errors",
                                  "tx_errors", "rx_dropped", "tx_dropped"});
      settings_ = {};
    }
    const auto renewed = attributes_->refresh(round.now);
    if (identity_.due(round, 5min, !renewed.is(false))) read_identity(round);
    foreign_ = renewed.absent() ||
               (!interface_.device.empty() && !round.settings->wants_device(interface_.device));
    if (foreign_) return {};

    const auto before = std::pair(interface_.operational_state, interface_.carrier_changes);
    interface_.operational_state = attributes_->parse("operstate", parse_operational_state);
    interface_.carrier_changes = attributes_->parse("carrier_changes", parse_decimal);
    const bool changed = !renewed.is(false) || before != std::pair(interface_.operational_state,
                                                                   interface_.carrier_changes);
    if (settings_.due(round, round.settings->slow_period, changed)) read_settings();
    statistics_->update(round, interface_.statistics);
    return {};
  }

  bool store(Snapshot& snapshot) override {
    was_ipoib_ = attributes_ && !foreign_;
    if (was_ipoib_) snapshot.ipoib->push_back(interface_);
    return type_known_ && !(was_ipoib_ && interface_.operational_state.failed());
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    if (was_ipoib_)
      snapshot.ipoib->push_back({.name = name_, .operational_state = error, .stuck = true});
  }

 private:
  void read_identity(const Round& round) {
    interface_.index = files().parse(subject() + "/ifindex", parse_small_decimal);
    interface_.parent_index = files().parse(subject() + "/iflink", parse_small_decimal);
    interface_.parent = files().label(subject() + "/parent");
    interface_.port_guid = files().parse(subject() + "/address", parse_guid);
    // dev_id holds the same number, but reading it makes the kernel log a complaint that names us.
    interface_.port = files().parse(subject() + "/dev_port", parse_small_decimal).value_or(0) + 1;
    const Strings devices = files().list(subject() + "/device/infiniband").or_empty();
    // A multi-plane card has two devices, and the filter may let only one through.
    const auto wanted = std::find_if(devices.begin(), devices.end(), [&](const std::string& name) {
      return round.settings->wants_device(name);
    });
    interface_.device =
        devices.empty() ? "" : printable_name(wanted == devices.end() ? devices[0] : *wanted);
  }

  void read_settings() {
    HeldDirectory& directory = attributes_->directory();
    interface_.administratively_up = files().parse(directory, "flags", parse_up_flag);
    interface_.mtu = files().parse(directory, "mtu", parse_small_decimal);
    interface_.is_bond = static_cast<bool>(files().host().list(subject() + "/bonding"));
    interface_.is_bond_member =
        static_cast<bool>(files().host().list(subject() + "/bonding_slave"));
    interface_.mode = files().parse(directory, "mode", parse_mode);
    // A child made by `ip link add` has neither a mode file nor a pkey file.
    if (interface_.mode.absent() && interface_.index && !interface_.is_bond) {
      const auto mode = files().host().ask_kernel("IPoIB mode " + name_, [&] {
        return read_ipoib_mode(*interface_.index, std::string(base_name(subject())));
      });
      interface_.mode = files().parsed(mode, subject(), parse_mode);
    }
    interface_.pkey = files().parse(directory, "pkey", parse_small_hex);
    if (!interface_.pkey)
      interface_.pkey = files().parse(directory, "broadcast", parse_broadcast_pkey);
  }

  const std::string name_;
  IpoibInterface interface_;
  std::atomic<bool> foreign_ = false;
  bool type_known_ = false;
  bool was_ipoib_ = false;
  Refresh identity_;
  Refresh settings_;
  std::optional<Attributes> attributes_;
  std::optional<CounterDirectory> statistics_;
};

class AddressReader : public SlowReader<AssignedAddresses> {
 public:
  explicit AddressReader(const std::shared_ptr<Host>& host)
      : SlowReader(host, "network addresses", &Snapshot::addresses) {}

 private:
  Reading<AssignedAddresses> load(const Round& /*round*/) override {
    return read_addresses(files());
  }
};

// The port is found by its GUID where possible, because old kernels give every interface a dev_port
// of 0.
void find_ports(std::vector<IpoibInterface>& interfaces, const std::vector<Device>& devices) {
  std::map<std::string_view, std::string_view> first_of_twin;
  std::map<std::string_view, std::pair<const Device*, unsigned>> by_guid;
  for (const Device& device : devices) {
    for (std::size_t index = 0; device.is_secondary && index < devices.size(); ++index) {
      if (!devices[index].is_secondary && devices[index].pci_address == device.pci_address)
        first_of_twin[device.name] = devices[index].name;
    }
    // A multi-plane card's twin has the same GUIDs, and carries no IPoIB.
    if (device.role == DeviceRole::subnet_management) continue;
    for (const Port& port : device.ports.or_empty()) {
      if (port.guid) by_guid[*port.guid] = {&device, port.number};
    }
  }
  for (IpoibInterface& interface : interfaces) {
    if (const auto first = first_of_twin.find(interface.device); first != first_of_twin.end())
      interface.device = first->second;
    const auto port = interface.port_guid ? by_guid.find(*interface.port_guid) : by_guid.end();
    if (port == by_guid.end()) continue;
    interface.device = port->second.first->name;
    interface.port = port->second.second;
  }
}

void follow_parents(std::vector<IpoibInterface>& interfaces) {
  const auto may_be_child = [](const IpoibInterface& interface) {
    return interface.parent || interface.parent_index != interface.index;
  };
  if (std::ranges::none_of(interfaces, may_be_child)) return;
  std::map<unsigned, const IpoibInterface*> by_index;
  std::map<std::string_view, const IpoibInterface*> by_name;
  for (const IpoibInterface& interface : interfaces) {
    if (interface.index) by_index[*interface.index] = &interface;
    by_name[interface.name] = &interface;
  }
  const auto follow = [](IpoibInterface& child, const auto& parents, const auto& key) {
    const auto parent = key ? parents.find(*key) : parents.end();
    if (parent == parents.end() || parent->second == &child) return false;
    child.parent = parent->second->name;
    child.device = parent->second->device;
    child.port = parent->second->port;
    return true;
  };
  for (IpoibInterface& child : interfaces) {
    if (!follow(child, by_index, child.parent_index)) follow(child, by_name, child.parent);
  }
}

void assign_addresses(std::vector<IpoibInterface>& interfaces,
                      const Reading<AssignedAddresses>& all) {
  std::multimap<std::string_view, const Address*> by_name;
  std::multimap<unsigned, const Address*> by_index;
  for (const AssignedAddress& assigned : all.or_empty()) {
    if (assigned.interface_name.empty()) {
      by_index.emplace(assigned.interface_index, &assigned.address);
    } else {
      by_name.emplace(assigned.interface_name, &assigned.address);
    }
  }
  for (IpoibInterface& interface : interfaces) {
    if (!all || (!interface.index && !by_index.empty())) {
      interface.addresses = all ? interface.index.error() : all.error();
      continue;
    }
    std::vector<Address> own;
    const auto take = [&](auto range) {
      for (auto each = range.first; each != range.second; ++each) own.push_back(*each->second);
    };
    take(by_name.equal_range(interface.name));
    if (interface.index) take(by_index.equal_range(*interface.index));
    interface.addresses = std::move(own);
  }
}

class IpoibReader : public Reader {
 public:
  explicit IpoibReader(const std::shared_ptr<Host>& host)
      : Reader(host, net_class_directory),
        interfaces_(host),
        addresses_(std::make_shared<AddressReader>(host)) {}

  Parts read(const Round& round) override {
    names_ = files().list(subject());
    if (!names_) return {};
    // A container host has hundreds of other interfaces, so their type is read again only every few
    // minutes.
    const bool look_again = foreign_.due(round, 5min);
    Parts parts{addresses_};
    for (const auto& interface : interfaces_.follow(*names_)) {
      if (look_again || !interface->is_foreign()) parts.push_back(interface);
    }
    wanted_ = parts.size() - 1;
    return parts;
  }

  bool store(Snapshot& snapshot) override {
    snapshot.ipoib =
        names_.then([](const Strings& /*names*/) { return Result(std::vector<IpoibInterface>()); });
    if (names_) snapshot.ipoib->reserve(wanted_);
    return !names_.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.ipoib = error;
  }

  void complete(Snapshot& snapshot) override {
    if (!snapshot.ipoib) return;
    find_ports(*snapshot.ipoib, snapshot.devices.or_empty());
    assign_addresses(*snapshot.ipoib, snapshot.addresses);
    follow_parents(*snapshot.ipoib);
  }

 private:
  Reading<Strings> names_;
  PartsByName<InterfaceReader> interfaces_;
  std::shared_ptr<Reader> addresses_;
  std::size_t wanted_ = 0;
  Refresh foreign_;
};

}  // namespace

std::shared_ptr<Reader> make_ipoib_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<IpoibReader>(host);
}

}  // namespace ibmedic
