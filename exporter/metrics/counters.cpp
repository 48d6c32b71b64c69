#include "model/counters.h"

#include <map>
#include <set>

#include "exporter/metrics/counter_names.h"
#include "exporter/metrics/families.h"

namespace ibmedic {
namespace {

// This file is no counter, but says how many milliseconds the kernel caches hw_counters.
constexpr std::string_view lifespan_file = "lifespan";

// Families that are named after the files of one kind of directory.
class OpenFamilies {
 public:
  OpenFamilies(Exposition& out, std::string_view prefix, std::string_view directory,
               bool (*is_taken)(std::string_view file))
      : out_(out), prefix_(prefix), directory_(directory), is_taken_(is_taken) {}

  void add(const Counters& counters, Labels names, Labels values) {
    ++directory_number_;
    for (std::size_t place = 0; place < counters.values.size(); ++place) {
      Known* known = family_of(counters, place, names);
      // A file's name can equal the hashed stem of another file. Only the first is exported, since
      // a repeated series would make the whole scrape invalid.
      if (known == nullptr ||
          std::exchange(known->last_directory, directory_number_) == directory_number_)
        continue;
      known->family.add(values, static_cast<double>(counters.values[place].value));
    }
  }

 private:
  struct Known {
    Exposition::Family family;
    int last_directory = 0;
  };
  struct Place {
    std::optional<LastingName> file;
    Known* family = nullptr;
  };

  // Returns null for a file that is exported in another way. Most ports have the same files in the
  // same order, so the family that the last port had in this place is tried first.
  Known* family_of(const Counters& counters, std::size_t place, Labels names) {
    const LastingName file = counters.values[place].name;
    if (place >= places_.size()) places_.resize(counters.values.size());
    if (places_[place].file == file) return places_[place].family;
    if (is_taken_(file.text())) {
      places_[place] = {file, nullptr};
      return nullptr;
    }
    const std::string stem = metric_stem(file.text(), counters);
    auto known = families_.find(stem);
    if (known == families_.end())
      known = families_.emplace(stem, Known{declare(stem, names)}).first;
    // Any other stem depends on the files beside it.
    if (stem == file.text()) places_[place] = {file, &known->second};
    return &known->second;
  }

  Exposition::Family declare(const std::string& stem, Labels names) {
    const bool is_gauge = is_gauge_file(stem);
    return out_.pieced_family({prefix_, stem, is_gauge ? "" : "_total"},
                              is_gauge ? MetricType::gauge : MetricType::counter, names,
                              {"The driver's ", directory_, "/", stem, "."});
  }

  Exposition& out_;
  std::string_view prefix_;
  std::string_view directory_;
  bool (*is_taken_)(std::string_view file);
  std::map<std::string, Known> families_;
  std::vector<Place> places_;
  int directory_number_ = 0;
};

bool is_standard(std::string_view file) { return find_standard_counter(file) != nullptr; }
bool is_lifespan(std::string_view file) { return file == lifespan_file; }

bool is_standard_twin(std::string_view file) {
  const auto table = standard_counters();
  return std::any_of(table.begin(), table.end(),
                     [&](const StandardCounter& counter) { return counter.extended_file == file; });
}

void add_standard(const Snapshot& snapshot, const std::vector<LabelledPort>& ports,
                  Exposition& out) {
  std::set<std::string_view> twins;
  for (const Device& device : snapshot.devices.or_empty()) {
    if (device.role == DeviceRole::subnet_management) twins.insert(device.name);
  }
  auto errors = out.counter("ib_port_errors_total", {"device", "port", "counter"},
                            "The error counters of counters/, by the file's name in lower case. "
                            "Each stops at its maximum.");
  auto saturated = out.gauge("ib_port_errors_saturated", {"device", "port", "counter"},
                             "1 for each counter that has stopped at its maximum, port_xmit_wait "
                             "too. Its rate is then zero, and means nothing.");
  for (const StandardCounter& counter : standard_counters()) {
    const std::string label = to_lower(counter.file);
    auto family = counter.is_error()
                      ? errors
                      : out.pieced_family({counter.metric}, MetricType::counter, {"device", "port"},
                                          {counter.meaning, " (counters/", counter.file, ")."});
    for (const auto& [device, number, port] : ports) {
      const auto amount = amount_of(counter, port);
      // The planes of a multi-plane card count the traffic that its port has counted already.
      if (!amount || (!counter.is_error() && twins.contains(device))) continue;
      if (is_saturated(counter, port)) saturated.add({device, number, label}, 1);
      if (counter.is_error()) {
        family.add({device, number, label}, *amount);
      } else {
        family.add({device, number}, *amount);
      }
    }
  }
}

}  // namespace

void add_counter_metrics(const Snapshot& snapshot, Exposition& out) {
  const auto ports = labelled_ports(snapshot);
  add_standard(snapshot, ports, out);

  const Labels labels{"device", "port"};
  auto lifespan = out.gauge("ib_port_hw_lifespan_seconds", labels,
                            "How long the kernel caches hw_counters (hw_counters/lifespan).");
  auto left_out = out.gauge("ibmedic_counters_over_limit", {"device"},
                            "Counter files left unread because their directory has over 1024.");
  auto source =
      out.gauge("ib_port_source_info", {"device", "port", "source"},
                "Where the port's traffic and error counters come from: sysfs, mad or pdh.");
  OpenFamilies plain(out, "ib_port_pma_", "counters", is_standard);
  OpenFamilies extended(out, "ib_port_ext_", "counters_ext", is_standard_twin);
  OpenFamilies hardware(out, "ib_port_hw_", "hw_counters", is_lifespan);
  for (const auto& [device, number, port] : ports) {
    if (port.counters) source.add({device, number, name_of(port.counter_source)}, 1);
    plain.add(port.counters.or_empty(), labels, {device, number});
    extended.add(port.extended_counters.or_empty(), labels, {device, number});
    hardware.add(port.hardware_counters.or_empty(), labels, {device, number});
    if (const auto milliseconds = port.hardware_counters.or_empty().find(lifespan_file)) {
      lifespan.add({device, number}, static_cast<double>(*milliseconds) / 1000);
    }
  }

  OpenFamilies of_device(out, "ib_device_hw_", "hw_counters", is_lifespan);
  for (const Device& device : snapshot.devices.or_empty()) {
    of_device.add(device.hardware_counters.or_empty(), {"device"}, {device.name});
    std::size_t over = device.hardware_counters.or_empty().over_limit;
    for (const Port& port : device.ports.or_empty()) {
      over += port.counters.or_empty().over_limit + port.extended_counters.or_empty().over_limit +
              port.hardware_counters.or_empty().over_limit;
    }
    if (over > 0) left_out.add({device.name}, static_cast<double>(over));
  }
}

}  // namespace ibmedic
