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

std::string to_text(const DriverBuild& build) {
  return std::string(name_of(build.flavor)) + (build.version ? " " + build.version->text() : "");
}

Reading<Version> installed_version(const Driver& driver) {
  if (!driver.installed)
    return driver.has_module_index ? Reading<Version>() : driver.bundle_version;
  const bool from_bundle = driver.installed->flavor == Flavor::vendor && !driver.installed->version;
  return from_bundle ? driver.bundle_version : driver.installed->version;
}

}  // namespace ibmedic
