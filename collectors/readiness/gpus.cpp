#include <set>

#include "collectors/list.h"
#include "collectors/ports/sysfs_values.h"
#include "collectors/readiness/acs.h"
#include "collectors/readiness/gpu_drivers.h"
#include "collectors/readiness/pci_tree.h"
#include "collectors/readiness/rare_reader.h"

namespace ibmedic {
namespace {

constexpr unsigned nvidia_vendor = 0x10de;
constexpr unsigned amd_vendor = 0x1002;
constexpr unsigned data_direct_function = 0x2100;
constexpr unsigned vga_class = 0x0300;
constexpr std::size_t placed_function_limit = 256;

std::string function_path(const std::string& address) { return "/sys/bus/pci/devices/" + address; }

// The flags of the first processor are enough, and the whole file is slow to make.
Result<std::string> extract_hypervisor_flag(OpenFile& file) {
  return file.read_at(0, 2 * attribute_limit).then([](const std::string& text) {
    return Result(std::string(contains(split_words(text), "hypervisor") ? "hypervisor" : ""));
  });
}

// Arm has no such flag and a hypervisor can hide it, so the firmware's names count too.
bool runs_in_virtual_machine(Host& host) {
  if (host.extract("/proc/cpuinfo", extract_hypervisor_flag).is("hypervisor")) return true;
  const std::string names = host.read("/sys/class/dmi/id/sys_vendor").or_empty() +
                            host.read("/sys/class/dmi/id/product_name").or_empty();
  if (has_text(names, ".metal")) return false;
  for (const char* name : {"QEMU", "KVM", "VMware", "Virtual Machine", "Xen", "OpenStack",
                           "Cloud Hypervisor", "Amazon EC2", "Google Compute Engine"}) {
    if (has_text(names, name)) return true;
  }
  return false;
}

// Only the first line is kept, so that no capture holds the GPU's UUID.
Result<std::string> extract_gpu_model(OpenFile& file) {
  return file.read_all(attribute_limit).then([](const std::string& text) {
    return Result(text.substr(0, text.find('\n')));
  });
}

class GpusReader : public RareReader<Gpus> {
 public:
  explicit GpusReader(std::shared_ptr<Host> host)
      : RareReader(std::move(host), "the GPUs", &Snapshot::gpus), installed_(files()) {}

 private:
  Reading<Gpus> load(const Round& round) override {
    Host& host = files().host();
    if (round.fresh) {
      classes_.clear();
      installed_.forget();
    }
    const auto addresses = host.list("/sys/bus/pci/devices");
    if (addresses.failed()) return files().noted(addresses).error();
    Gpus gpus;
    follow_classes(addresses.or_empty(), gpus);
    std::vector<PlacedGpu> placed = find_gpus(gpus);
    if (placed.empty()) return gpus;

    const std::vector<PciPlace> cards = find_cards(round, placed);
    std::set<std::string> bridges;
    for (const PciPlace& card : cards) bridges.insert(card.bridges.begin(), card.bridges.end());
    for (const auto& [gpu, place] : placed) {
      gpus.all.push_back(gpu);
      bridges.insert(place.bridges.begin(), place.bridges.end());
      if (gpus.drivers.contains(gpu.maker)) continue;
      gpus.drivers[gpu.maker] = gpu.maker == GpuMaker::nvidia
                                    ? read_nvidia_driver(files(), installed_)
                                    : read_amd_driver(host);
    }
    gpus.by_card = find_gpu_affinities(cards, placed);
    for (auto& [address, affinity] : gpus.by_card) affinity.iommu = read_iommu(address);
    gpus.acs = find_acs_of_bridges(host, {bridges.begin(), bridges.end()});
    gpus.is_virtual_machine = runs_in_virtual_machine(host);
    return gpus;
  }

  void outdate(Gpus& gpus) const override {
    for (auto& [maker, driver] : gpus.drivers) {
      if (driver.has_peer_memory.is(false))
        driver.has_peer_memory = failure("the modules have just changed");
    }
  }

  // A server has hundreds of functions, and their classes do not change. The collector `pci` counts
  // and logs the reads that fail.
  void follow_classes(const Strings& addresses, Gpus& gpus) {
    auto known = std::exchange(classes_, {});
    for (const std::string& address : addresses) {
      if (!is_pci_address(address) || classes_.insert(known.extract(address)).inserted) continue;
      const auto code = number_of(address, "class");
      if (code) classes_[address] = *code >> 8;
      if (code.failed()) gpus.lacking = code.error().message;
    }
  }

  Reading<unsigned> number_of(const std::string& address, const std::string& file) {
    return files().host().read(function_path(address) + "/" + file).then(parse_small_hex);
  }

  PciPlace place_of(const std::string& address) {
    Host& host = files().host();
    PciPlace place = PciPlace::of(address, host.read_link(function_path(address)).or_empty());
    const auto numa_node = host.read(function_path(address) + "/numa_node").then(parse_decimal);
    if (numa_node) place.numa_node = std::to_string(*numa_node);
    return place;
  }

  // What is lent to guests, and what only draws a desktop, has no use for GPUDirect.
  bool is_for_jobs(const std::string& address, unsigned type, GpuMaker maker) {
    Host& host = files().host();
    const std::string path = function_path(address);
    const std::string driver(base_name(host.read_link(path + "/driver").or_empty()));
    if (host.read_link(path + "/physfn") ||
        (!driver.empty() && driver != "nvidia" && driver != "amdgpu"))
      return false;
    if (type != vga_class) return true;
    const std::string facts = "/proc/driver/nvidia/gpus/" + address + "/information";
    const std::string model = host.extract(facts, extract_gpu_model).or_empty();
    return maker == GpuMaker::nvidia && !has_text(model, "GeForce") && !has_text(model, "TITAN");
  }

  std::vector<PlacedGpu> find_gpus(Gpus& gpus) {
    std::vector<PlacedGpu> placed;
    std::map<GpuMaker, unsigned> counts;
    for (const auto& [address, type] : classes_) {
      // AMD's later accelerators are no display controllers.
      if ((type >> 8 != 0x03 && type != 0x1200) || placed.size() == placed_function_limit) continue;
      const auto vendor = number_of(address, "vendor");
      if (vendor.failed()) gpus.lacking = vendor.error().message;
      if (!vendor.is(nvidia_vendor) && !vendor.is(amd_vendor)) continue;
      const GpuMaker maker = *vendor == nvidia_vendor ? GpuMaker::nvidia : GpuMaker::amd;
      if (is_for_jobs(address, type, maker))
        placed.push_back({{address, maker, counts[maker]++}, place_of(address)});
    }
    return placed;
  }

  // Also marks the GPUs that have Data Direct.
  std::vector<PciPlace> find_cards(const Round& round, std::vector<PlacedGpu>& gpus) {
    Host& host = files().host();
    std::vector<PciPlace> cards;
    for (const auto& [address, type] : classes_) {
      const bool is_network = type >> 8 == 0x02 || type == 0x0c06;
      if ((!is_network && type >> 8 != 0x08) || host.read_link(function_path(address) + "/physfn"))
        continue;
      const Strings devices = host.list(function_path(address) + "/infiniband").or_empty();
      const auto is_wanted = [&](const auto& name) { return round.settings->wants_device(name); };
      if (std::any_of(devices.begin(), devices.end(), is_wanted)) {
        if (cards.size() < placed_function_limit) cards.push_back(place_of(address));
      } else if (number_of(address, "vendor").is(mellanox_vendor) &&
                 number_of(address, "device").is(data_direct_function)) {
        const PciPlace function = place_of(address);
        for (auto& [gpu, place] : gpus)
          gpu.has_data_direct |= place.bridges_shared_with(function) > 0;
      }
    }
    return cards;
  }

  Reading<std::string> read_iommu(const std::string& address) {
    const std::string group = function_path(address) + "/iommu_group";
    auto type = files().host().read(group + "/type").then(parse_label);
    if (!type && files().host().read_link(group)) type = std::string();
    return type;
  }

  std::map<std::string, unsigned> classes_;  // by address
  InstalledModules installed_;
};

}  // namespace

std::shared_ptr<Reader> make_gpu_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<GpusReader>(host);
}

}  // namespace ibmedic
