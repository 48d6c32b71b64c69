#include "model/driver.h"

namespace ibmedic {

bool is_rdma_module(std::string_view name) {
  constexpr std::string_view prefixes[] = {"ib_", "mlx4_", "mlx5_", "rdma", "hv_network_direct"};
  constexpr std::string_view names[] = {
      "mlx_compat", "mlxfw",          "iw_cm",       "hfi1", "irdma",   "efa",     "bnxt_re",
      "mana_ib",    "nvidia_peermem", "nv_peer_mem", "siw",  "rpcrdma", "ko2iblnd"};
  return contains(names, name) ||
         std::any_of(std::begin(prefixes), std::end(prefixes),
                     [&](auto prefix) { return name.starts_with(prefix); });
}

bool is_network_direct_module(std::string_view name) {
  return name.starts_with(network_direct_module);
}

std::string loaded_name_of(std::string_view module) {
  std::string name(module);
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

const DriverBuild* KernelModules::find(std::string_view module) const {
  const auto found = builds.find(std::string(module));
  return found == builds.end() ? nullptr : &found->second;
}

const DriverBuild* KernelModules::find_driver(std::string_view module) const {
  if (const DriverBuild* exact = find(module)) return exact;
  for (const auto& [name, build] : builds) {
    if (module == network_direct_module && is_network_direct_module(name)) return &build;
  }
  return nullptr;
}

const KernelModules* Driver::modules_of(std::string_view kernel) const {
  for (const KernelModules& each : kernels) {
    if (each.kernel == kernel) return &each;
  }
  return nullptr;
}

std::string to_text(const DriverBuild& build) {
  return std::string(name_of(build.flavor)) + (build.version ? " " + build.version->text() : "");
}

bool is_for_other_kernel(const DriverBuild& build, const std::string& kernel) {
  return build.built_for_kernel && *build.built_for_kernel != kernel &&
         !build.path.starts_with("weak-updates/");
}

Reading<Version> installed_version(const Driver& driver) {
  if (!driver.installed)
    return driver.has_module_index ? Reading<Version>() : driver.bundle_version;
  const bool from_bundle = driver.installed->flavor == Flavor::vendor && !driver.installed->version;
  return from_bundle ? driver.bundle_version : driver.installed->version;
}

}  // namespace ibmedic
