#include "collectors/readiness/gpu_drivers.h"

#include "collectors/node/system.h"

namespace ibmedic {
namespace {

constexpr const char* peer_memory_modules[] = {"nvidia_peermem", "nv_peer_mem"};
// The vendor's stack has the interface for peers in one of these, depending on its release.
constexpr const char* peer_memory_hosts[] = {"ib_core", "ib_uverbs"};

bool has_memory_peer(Host& host, const std::string& name) {
  for (const char* place : {"/sys/kernel/mm", "/sys/kernel", "/sys"}) {
    if (host.status(join({place, "memory_peers", name}, "/"))) return true;
  }
  return false;
}

// It is false where the kernel does not say who uses the stack's modules.
bool is_loaded_without_stack(Host& host, const std::string& module) {
  if (host.list("/sys/module/ib_core/holders").or_empty().empty()) return false;
  for (const char* used : peer_memory_hosts) {
    const auto holders = host.list(join({"/sys/module", used, "holders"}, "/"));
    if (holders.failed() || contains(holders.or_empty(), module)) return false;
  }
  return true;
}

// Only the licence is kept, since the file also names the user who built the module.
Result<std::string> extract_nvidia_licence(OpenFile& file) {
  return file.read_all(attribute_limit).then([](const std::string& text) -> Result<std::string> {
    if (!has_text(text, "Kernel Module")) return invalid("it names no kernel module");
    return std::string(has_text(text, "Open Kernel Module") ? "open" : "proprietary");
  });
}

Reading<bool> is_open_nvidia_module(Host& host) {
  const auto licence = host.extract("/proc/driver/nvidia/version", extract_nvidia_licence);
  if (licence) return *licence == "open";
  // A pod does not see that file. A proprietary module taints the kernel with P.
  const auto taint = host.read("/sys/module/nvidia/taint");
  if (taint) return !has_text(*taint, "P");
  return licence.error();
}

void find_module_on_disk(Files& files, InstalledModules& installed, GpuDriver& driver) {
  const Strings wanted(std::begin(peer_memory_modules), std::end(peer_memory_modules));
  const auto index = read_kernel_release(files).then(
      [&](const std::string& kernel) { return installed.index(kernel, wanted); });
  for (const std::string& module : wanted) {
    if (!index || !index->paths.contains(module)) continue;
    const Strings needs = index->needs.contains(module) ? index->needs.at(module) : Strings();
    driver.idle_module = module;
    driver.is_idle_module_unlinked =
        std::none_of(std::begin(peer_memory_hosts), std::end(peer_memory_hosts),
                     [&](const char* used) { return contains(needs, used); });
    if (!driver.is_idle_module_unlinked) return;
  }
}

}  // namespace

GpuDriver read_nvidia_driver(Files& files, InstalledModules& installed) {
  Host& host = files.host();
  GpuDriver driver{.exports_dma_buf = is_open_nvidia_module(host)};
  bool has_peer = has_memory_peer(host, "nv_mem") || has_memory_peer(host, "nv_mem_nc");
  for (const char* module : peer_memory_modules) {
    if (has_peer || !host.status(std::string("/sys/module/") + module)) continue;
    has_peer = !is_loaded_without_stack(host, module);
    driver.idle_module = has_peer ? "" : module;
    driver.is_idle_module_unlinked = !has_peer;
  }
  driver.has_peer_memory = has_peer;
  driver.is_loaded = has_peer || driver.exports_dma_buf || host.status("/sys/module/nvidia");
  if (driver.is_loaded && !has_peer && driver.idle_module.empty())
    find_module_on_disk(files, installed, driver);
  return driver;
}

// amdgpu is its own peer-memory client, wherever the RDMA stack takes one.
GpuDriver read_amd_driver(Host& host) {
  GpuDriver driver{.has_peer_memory = has_memory_peer(host, "amdkfd"), .exports_dma_buf = true};
  driver.is_loaded = *driver.has_peer_memory || host.status("/sys/module/amdgpu");
  if (!*driver.has_peer_memory && host.list("/sys/kernel").is(Strings()))
    driver.has_peer_memory = failure("/sys/kernel is hidden from this pod");
  return driver;
}

}  // namespace ibmedic
