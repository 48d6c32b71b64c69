#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ibmedic {

struct VmSize {
  std::optional<int> ports;
  std::optional<double> rate_gbps;
  bool network_direct = false;
};
using VmSizes = std::map<std::string, VmSize>;  // by name

const VmSizes& built_in_vm_sizes();

// The operator's table wins. Case, "Standard_" and "_Promo" make no difference, and a size with
// fewer cores, such as HB120-64rs_v3, is the size that it was cut from.
std::optional<VmSize> find_vm_size(std::string_view name, const VmSizes& own);

}  // namespace ibmedic
