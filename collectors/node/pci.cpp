#include <atomic>

#include "collectors/list.h"
#include "collectors/node/pci_values.h"
#include "collectors/ports/sysfs_values.h"

namespace ibmedic {
namespace {

constexpr const char* bus_directory = "/sys/bus/pci/devices";
constexpr std::size_t sensor_limit = 16;

// Finds out what kind of card a PCI function is. The result is absent for a device that is no RDMA
// card.
Reading<PciFunction> identify(Files& files, const std::string& address) {
  using enum PciFunction::Kind;
  const std::string path = join({bus_directory, address}, "/");
  const auto code = files.parse(path + "/class", parse_small_hex);
  if (code.failed()) return code.error();
  const unsigned type = code.value_or(0) >> 8;
  const bool is_infiniband = type == 0x0207 || type == 0x0c06;
  if (code && !is_infiniband && type >> 8 != 0x02) return {};

  const auto vendor = files.parse(path + "/vendor", parse_small_hex);
  if (!vendor) return vendor.error();
  const bool is_other_makers = !is_infiniband && *vendor != mellanox_vendor;
  // The second class is Omni-Path's.
  const bool may_do_rdma = (type == 0x0200 || type == 0x0208) && makes_rdma_cards(*vendor);
  if (is_other_makers && !may_do_rdma) return {};
  const auto device = files.parse(path + "/device", parse_small_hex);
  if (!device) return device.error();

  PciFunction function{.address = address, .vendor_id = *vendor, .device_id = *device};
  if (!code && function.model() == nullptr) return {};
  // A ConnectX-3 whose ports can be InfiniBand or Ethernet has the class "other network
  // controller".
  function.kind = is_infiniband ? infiniband : either;
  if (type == 0x0200 || (function.model() != nullptr && !function.model()->does_infiniband))
    function.kind = ethernet;
  function.has_parent_function = static_cast<bool>(files.host().read_link(path + "/physfn"));
  if (is_other_makers && function.has_parent_function) return {};
  return function;
}

bool is_plain_network_card(const PciFunction& function) {
  return function.kind != PciFunction::Kind::infiniband && function.vendor_id != mellanox_vendor &&
         function.rdma_devices.or_empty().empty() && !function.is_lent;
}

// Of all that is read of a function, only its temperatures come from the firmware. They have a
// reader of their own, so that a card that hangs still shows its PCIe errors.
class SensorReader : public Reader {
 public:
  SensorReader(std::shared_ptr<Host> host, const std::string& address)
      : Reader(std::move(host), join({bus_directory, address, "hwmon"}, "/")) {
    set_lane({address});
  }

  void outdate() { outdated_ = true; }

  Parts read(const Round& /*round*/) override {
    if (!outdated_.exchange(false)) return {};
    found_.clear();
    read_sensors();
    return {};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.pci->back().sensors = found_;
    return true;
  }

  void store_stuck(Snapshot& /*snapshot*/, const Error& /*error*/,
                   Duration /*stuck_for*/) override {}

 private:
  struct Hwmon {
    std::unique_ptr<HeldDirectory> directory;
    Reading<Strings> files;
    std::map<std::string, Sensor> sensors;
  };

  void read_sensors() {
    const Strings names = files().list(subject()).or_empty();
    std::erase_if(monitors_, [&](const auto& entry) { return !contains(names, entry.first); });
    for (const std::string& name : names) {
      Hwmon& monitor = monitors_[name];
      if (!monitor.directory) monitor.directory = files().host().hold(subject() + "/" + name);
      if (!monitor.directory->refresh().is(false) || !monitor.files)
        monitor.files = files().noted(monitor.directory->list());
      for (const std::string& file : monitor.files.or_empty()) {
        if (!file.starts_with("temp") || !file.ends_with("_input")) continue;
        if (found_.size() == sensor_limit) return;
        read_sensor(monitor, file.substr(0, file.rfind('_')));
      }
    }
  }

  // Each temperature file costs a firmware command, so the critical one, which does not change, is
  // read once.
  void read_sensor(Hwmon& monitor, const std::string& name) {
    Sensor& sensor = monitor.sensors[name];
    if (sensor.label.empty() || sensor.critical_celsius.failed()) {
      const std::string stem = join({monitor.directory->path(), name}, "/");
      sensor.label = files().label(stem + "_label").value_or(printable(name));
      sensor.critical_celsius = files().parse(stem + "_crit", parse_millidegrees);
      if (sensor.critical_celsius.value_or(1) <= 0) sensor.critical_celsius = {};
    }
    sensor.celsius = files().parse(*monitor.directory, name + "_input", parse_millidegrees);
    const auto same_label = [&](const Sensor& other) { return other.label == sensor.label; };
    if (std::any_of(found_.begin(), found_.end(), same_label))
      sensor.label += " " + std::to_string(found_.size());
    found_.push_back(sensor);
  }

  std::map<std::string, Hwmon> monitors_;
  std::vector<Sensor> found_;
  std::atomic<bool> outdated_ = true;
};

// Each function is identified by its own reader, so that a read that hangs holds up no other
// function.
class FunctionReader : public Reader {
 public:
  FunctionReader(const std::shared_ptr<Host>& host, const std::string& address)
      : Reader(host, join({bus_directory, address}, "/")),
        address_(address),
        sensors_(std::make_shared<SensorReader>(host, address)) {}

  void outdate() { outdated_ = true; }
  bool is_other_device() const { return identified_ && identity_.absent(); }
  bool has_stuck_part() const { return sensors_.use_count() > 1; }

  Parts read(const Round& round) override {
    if (outdated_.exchange(false)) read_function(round);
    return function_.path.empty() ? Parts() : Parts{sensors_};
  }

  bool store(Snapshot& snapshot) override {
    if (identity_.failed()) snapshot.unidentified_pci.emplace(address_, identity_.error());
    if (!identity_) return identity_.absent();
    if (is_plain_network_card(function_)) {
      if (!function_.rdma_module().empty()) snapshot.cards_without_rdma.push_back(function_);
      return true;
    }
    snapshot.pci->push_back(function_);
    return !function_.rdma_devices.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    if (!identified_ || (identity_ && is_plain_network_card(*identity_))) {
      snapshot.unidentified_pci.emplace(address_, error);
    } else if (identity_) {
      PciFunction& function = snapshot.pci->emplace_back(*identity_);
      function.driver = error;
      function.rdma_devices = error;
    }
  }

 private:
  void read_function(const Round& round) {
    if (!identified_) {
      identity_ = identify(files(), address_);
      identified_ = !identity_.failed();
      if (identity_ && identity_->has_parent_function)
        set_lane(lane_of_siblings(files().host(), subject(), "functions"));
    }
    if (!identity_) return;
    function_ = *identity_;
    function_.driver = files().link_name(subject() + "/driver");
    function_.rdma_devices = files().list(subject() + "/infiniband");
    if (function_.rdma_devices.absent()) function_.rdma_devices = Strings();
    const Strings& names = function_.rdma_devices.or_empty();
    function_.filtered_out =
        !names.empty() && std::none_of(names.begin(), names.end(), [&](const std::string& name) {
          return round.settings->wants_device(name);
        });
    function_.is_lent = function_.rdma_devices && names.empty() && is_in_other_namespace();
    if (function_.filtered_out || function_.has_parent_function || is_plain_network_card(function_))
      return;
    read_path();
    sensors_->outdate();
  }

  // In exclusive mode a device shows in one network namespace alone, but its verbs node in all.
  bool is_in_other_namespace() {
    return !files().host().list(subject() + "/infiniband_verbs").absent() &&
           files().label("/sys/module/ib_core/parameters/netns_mode").is("N");
  }

  PcieEnd read_end(const std::string& address, HeldDirectory& directory) {
    directory.refresh();
    return {address,
            files().parse(directory, "current_link_speed", parse_pcie_speed),
            files().parse(directory, "max_link_speed", parse_pcie_speed),
            files().parse(directory, "current_link_width", parse_pcie_width),
            files().parse(directory, "max_link_width", parse_pcie_width),
            {files().parse(directory, "aer_dev_correctable", parse_aer_total),
             files().parse(directory, "aer_dev_nonfatal", parse_aer_total),
             files().parse(directory, "aer_dev_fatal", parse_aer_total)}};
  }

  void read_path() {
    Strings addresses = bridges_in(files().host().read_link(subject()).or_empty());
    addresses.insert(addresses.begin(), function_.address);
    while (ends_.size() < addresses.size())
      ends_.push_back(
          files().host().hold(ends_.empty() ? subject() : ends_.back()->path() + "/.."));
    ends_.resize(addresses.size());
    for (std::size_t index = 0; index < ends_.size(); ++index)
      function_.path.push_back(read_end(addresses[index], *ends_[index]));
    if (ends_.size() == 1) return;
    function_.root_port_fatal =
        files().parse(*ends_.back(), "aer_rootport_total_err_fatal", parse_decimal);
  }

  const std::string address_;
  // Any thread may read this once `identified_` is set.
  Reading<PciFunction> identity_;
  std::atomic<bool> identified_ = false;
  PciFunction function_;
  std::vector<std::unique_ptr<HeldDirectory>> ends_;  // from the function up to its root port
  const std::shared_ptr<SensorReader> sensors_;
  std::atomic<bool> outdated_ = true;
};

class BusReader : public Reader {
 public:
  explicit BusReader(const std::shared_ptr<Host>& host)
      : Reader(host, bus_directory), host_(host) {}

  // A server has hundreds of functions, so the bus is listed only now and then, and whenever an
  // RDMA device has come or gone.
  Parts read(const Round& round) override {
    const auto devices = files().host().list("/sys/class/infiniband");
    const bool changed = std::exchange(rdma_devices_, devices) != devices;
    if (refresh_.due(round, round.settings->slow_period, changed || listed_.failed())) {
      scan(round.fresh);
      for (const auto& [address, reader] : functions_) {
        if (reader) reader->outdate();
      }
    }
    Parts parts;
    for (auto& [address, reader] : functions_) {
      if (reader && reader->is_other_device()) reader = nullptr;
      if (reader) parts.push_back(reader);
    }
    wanted_ = parts.size();
    return parts;
  }

  bool store(Snapshot& snapshot) override {
    snapshot.pci = listed_.then([](auto /*done*/) { return Result(std::vector<PciFunction>()); });
    if (listed_) snapshot.pci->reserve(wanted_);
    return !listed_.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.pci = error;
  }

 private:
  void scan(bool afresh) {
    const auto addresses = files().list(subject());
    auto known = std::exchange(functions_, {});
    listed_ = addresses ? Outcome(done) : addresses.error();
    for (const std::string& address : addresses.or_empty()) {
      if (!is_pci_address(address)) continue;
      // A reader that a thread is still stuck in is kept, or each scan would lose another thread to
      // the same function.
      auto entry = known.extract(address);
      const bool is_stuck = entry && entry.mapped() &&
                            (entry.mapped().use_count() > 1 || entry.mapped()->has_stuck_part());
      if (is_stuck || (entry && !afresh)) {
        functions_.insert(std::move(entry));
      } else {
        functions_[address] = std::make_shared<FunctionReader>(host_, address);
      }
    }
  }

  std::shared_ptr<Host> host_;
  Result<Strings> rdma_devices_;
  Outcome listed_;
  std::map<std::string, std::shared_ptr<FunctionReader>> functions_;  // null for other devices
  std::size_t wanted_ = 0;
  Refresh refresh_;
};

}  // namespace

std::shared_ptr<Reader> make_pci_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<BusReader>(host);
}

}  // namespace ibmedic
