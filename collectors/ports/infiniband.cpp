#include <fmt/core.h>

#include "collectors/list.h"
#include "collectors/ports/port_allowance.h"
#include "collectors/ports/port_reader.h"
#include "collectors/ports/sysfs_values.h"
#include "collectors/ports/vpd.h"
#include "model/device_roles.h"

namespace ibmedic {
namespace {

constexpr const char* class_directory = "/sys/class/infiniband";
constexpr std::size_t rdma_device_limit = 4096;

Reading<std::string> read_pci_address(Files& files, const std::string& path) {
  auto parent = files.link_name(path + "/device");
  if (parent.failed() || (parent && is_pci_address(*parent))) return parent;
  // In a copy of sysfs, `device` may be a directory or a link with another target. The address is
  // then taken from the class entry's own link, or from the uevent file.
  const std::string entry = files.host().read_link(path).or_empty();
  const auto steps = split(entry, '/');
  if (steps.size() >= 3 && is_pci_address(steps[steps.size() - 3]))
    return std::string(steps[steps.size() - 3]);
  const std::string uevent = files.host().read(path + "/device/uevent").or_empty();
  for (const std::string_view line : split(uevent, '\n')) {
    const auto value = line.substr(line.find('=') + 1);
    if (line.starts_with("PCI_SLOT_NAME=") && is_pci_address(value)) return std::string(value);
  }
  return {};
}

// Whether the device has a verbs node, if that tells it from another device of its PCI function.
std::optional<bool> find_verbs_node(Files& files, const std::string& path) {
  const Strings on_function = files.host().list(path + "/device/infiniband").or_empty();
  if (on_function.size() < 2) return std::nullopt;
  std::optional<bool> found;
  const std::string nodes = "/sys/class/infiniband_verbs";
  for (const std::string& node : files.host().list(nodes).or_empty()) {
    if (!node.starts_with("uverbs")) continue;
    const auto owner = files.label(join({nodes, node, "ibdev"}, "/"));
    if (owner.failed()) return std::nullopt;
    if (owner.is(base_name(path))) return true;
    if (contains(on_function, owner.or_empty())) found = false;
  }
  // A function in switchdev mode can have further Ethernet devices, and those are no twins.
  return files.label(path + "/ports/1/link_layer").is(infiniband_layer) ? found : std::nullopt;
}

// Any mounted sysfs has these, so without both nothing can be said about the node's cards.
bool is_sysfs_there(Host& host) {
  return !host.list("/sys/class").or_empty().empty() || host.list("/sys/bus/pci/devices");
}

class DeviceReader : public Reader {
 public:
  DeviceReader(std::shared_ptr<Host> host, const std::string& name)
      : Reader(std::move(host), std::string(class_directory) + "/" + name),
        device_{.name = printable_name(name)},
        identity_(device_) {
    find_lane();
  }

  PortAllowance& allowance() { return allowance_; }

  Parts read(const Round& round) override {
    if (!ports_directory_) {
      ports_directory_.emplace(files(), subject() + "/ports");
      hardware_counters_.emplace(*ports_directory_, "../hw_counters");
    }
    const auto changed = ports_directory_->refresh(round.now);
    if (facts_.due(round, facts_period, changed.is(true))) read_identity();
    if (!changed) {
      device_.ports = changed.error();
      ports_.clear();
    } else if (*changed || !device_.ports) {
      list_ports();
    }
    if (device_.ports) {
      device_.ports->clear();
      for (auto& [number, port] : ports_) device_.ports->push_back(port.read(round, device_));
    }
    read_hardware_counters(round);
    // The card gives its VPD four bytes at a time, and it never changes.
    if (device_.answered() && std::exchange(vpd_of_, device_.registration) != device_.registration)
      read_vpd();
    // A device that was removed while it was being read is gone, not broken.
    gone_ = !device_.answered() && files().host().list(subject()).absent();
    return {};
  }

  bool store(Snapshot& snapshot) override {
    if (gone_) return true;
    // The next round reads the ports again, so they are moved into the snapshot and not copied.
    auto ports = device_.ports ? std::exchange(device_.ports, std::vector<Port>()) : device_.ports;
    Device& device = snapshot.devices->emplace_back(device_);
    device.ports = std::move(ports);
    identity_.pci_address = device_.pci_address;
    identity_.node_guid = device_.node_guid;
    identity_.registration = device_.registration;
    return device.answered();
  }

  bool store_copy(Snapshot& snapshot) override {
    return gone_ || snapshot.devices->emplace_back(device_).answered();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration stuck_for) override {
    Device& device = snapshot.devices->emplace_back(identity_);
    device.ports = error;
    device.stuck_for = stuck_for;
  }

 private:
  // Outside the host's network namespace, sysfs shows a copy of the device whose ports have no
  // counters. Older kernels, and the vendor's 5.8 and 24.10, still list the device's own
  // hw_counters there, and reading one can crash the kernel in hw_stat_device_show().
  void read_hardware_counters(const Round& round) {
    const auto shows_counters = [](const auto& port) {
      return port.second.has_counter_directory();
    };
    if (device_.ports && std::any_of(ports_.begin(), ports_.end(), shows_counters)) {
      hardware_counters_->update(round, device_.hardware_counters);
    } else {
      device_.hardware_counters = {};
    }
  }

  void find_lane() { set_lane(lane_of_device(files().host(), std::string(base_name(subject())))); }

  void read_identity() {
    device_.pci_address = read_pci_address(files(), subject());
    device_.driver = files().link_name(subject() + "/device/driver");
    device_.node_guid = files().parse(subject() + "/node_guid", parse_guid);
    device_.firmware_version = files().label(subject() + "/fw_ver");
    device_.board_id = files().label(subject() + "/board_id");
    device_.hca_type = files().label(subject() + "/hca_type");
    device_.has_verbs_node = find_verbs_node(files(), subject());
  }

  // Only root may read it, so a failure is not reported.
  void read_vpd() {
    const auto bytes = files().host().read(subject() + "/device/vpd", vpd_limit);
    device_.vpd = bytes.then([](const std::string& all) { return Result(parse_vpd(all)); });
  }

  void list_ports() {
    auto names = files().noted(ports_directory_->directory().list());
    if (!names) {
      device_.ports = names.error();
      return;
    }
    files().noted(allowance_.admit(subject(), *names));
    const std::uint64_t registration = ports_directory_->directory().identity();
    const bool same_device = device_.registration == registration;
    // The name may have gone to another card.
    if (std::exchange(device_.registration, registration) != 0 && !same_device) find_lane();
    std::erase_if(ports_, [&](const auto& port) {
      return !same_device || !contains(*names, std::to_string(port.first));
    });
    for (const std::string& name : *names) {
      const auto number = parse_small_decimal(name);
      if (number) {
        ports_.try_emplace(*number, *ports_directory_, name, std::string(base_name(subject())),
                           *number);
      }
    }
    device_.ports = std::vector<Port>();
  }

  Device device_;
  // A copy for store_stuck(), which runs while a stuck read may still be writing to device_.
  Device identity_;
  bool gone_ = false;
  std::optional<std::uint64_t> vpd_of_;  // the registration for which it was read
  Refresh facts_;
  PortAllowance allowance_;
  // These are made in the first read(), on a worker thread, because even opening a path can hang.
  std::optional<Attributes> ports_directory_;
  std::optional<CounterDirectory> hardware_counters_;
  std::map<unsigned, PortReader> ports_;
};

class InfinibandReader : public Reader {
 public:
  explicit InfinibandReader(const std::shared_ptr<Host>& host)
      : Reader(host, class_directory), devices_(host) {}

  Parts read(const Round& round) override {
    names_ = files().list(subject());
    if (names_.absent() && !is_sysfs_there(files().host())) {
      names_ = files().noted(Reading<Strings>(
          failure("/sys has no class/, so sysfs is not mounted there; see --path.sysfs")));
    } else if (names_.absent()) {
      files().remark(subject() + " does not exist, so there are no RDMA devices");
      names_ = Strings();
    }
    if (!names_) return {};
    std::erase_if(*names_,
                  [&](const std::string& name) { return !round.settings->wants_device(name); });
    if (names_->size() > rdma_device_limit) {
      names_ = files().noted(Reading<Strings>(invalid(fmt::format(
          "{}: {} devices are more than the limit of {}; leave some out with {}", subject(),
          names_->size(), rdma_device_limit, "--collector.infiniband.device-exclude"))));
      return {};
    }
    const auto devices = devices_.follow(*names_);
    for (const auto& device : devices) device->allowance().share(ports_taken_);
    return {devices.begin(), devices.end()};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.devices =
        names_.then([](const Strings& /*names*/) { return Result(std::vector<Device>()); });
    if (names_) snapshot.devices->reserve(names_->size());
    return !names_.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.devices = error;
  }

  void complete(Snapshot& snapshot) override {
    if (!snapshot.devices) return;
    for (Device& device : *snapshot.devices) {
      const auto known = other_roles_.find(device.name);
      if (!device.ports && known != other_roles_.end()) device.role = known->second;
    }
    assign_roles(*snapshot.devices);
    other_roles_.clear();
    for (const Device& device : *snapshot.devices) {
      if (device.role != DeviceRole::fabric) other_roles_.emplace(device.name, device.role);
    }
  }

 private:
  std::map<std::string, DeviceRole> other_roles_;
  Reading<Strings> names_;
  PartsByName<DeviceReader> devices_;
  PortAllowance::Total ports_taken_ = PortAllowance::new_total();
};

}  // namespace

std::shared_ptr<Reader> make_infiniband_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<InfinibandReader>(host);
}

}  // namespace ibmedic
