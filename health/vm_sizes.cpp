#include "health/vm_sizes.h"

#include "base/text.h"

namespace ibmedic {
namespace {

std::string plain_name(std::string_view name) {
  std::string plain = to_lower(name);
  if (plain.starts_with("standard_")) plain.erase(0, 9);
  if (plain.ends_with("_promo")) plain.resize(plain.size() - 6);
  return plain;
}

std::string with_all_cores(std::string name) {
  if (const auto at = name.find('-'); at != std::string::npos)
    name.erase(at, name.find_first_not_of("0123456789", at + 1) - at);
  return name;
}

}  // namespace

// The figures are from Microsoft's size pages and its azurehpc-health-checks. A figure that neither
// gives is left unset.
const VmSizes& built_in_vm_sizes() {
  static const VmSizes sizes{
      {"A8", {.network_direct = true}},
      {"A9", {.network_direct = true}},
      {"H16r", {.network_direct = true}},
      {"H16mr", {.network_direct = true}},
      {"NC24r", {.network_direct = true}},
      {"NC24rs", {.network_direct = true}},
      {"NC24rs_v3", {1}},
      {"HB60rs", {1, 100}},
      {"HC44rs", {1, 100}},
      {"HB120rs_v2", {1, 200}},
      {"HB120rs_v3", {1, 200}},
      {"HB176rs_v4", {1, 400}},
      {"HX176rs", {1, 400}},
      {"HB368rs_v5", {4, 200}},
      {"ND40rs_v2", {1, 100}},
      {"ND96asr_v4", {8, 200}},
      {"ND96amsr_A100_v4", {8, 200}},
      {"ND96asr_MI200_v4", {8, 200}},
      {"ND96isr_H100_v5", {8, 400}},
      {"ND96isr_H200_v5", {8, 400}},
      {"ND96isrf_H200_v5", {8, 400}},
      {"ND96isr_MI300X_v5", {8, 400}},
      {"ND128isr_NDR_GB200_v6", {4, 400}},
      {"ND96is_H100_v5", {0}},
      {"ND96is_H200_v5", {0}},
  };
  return sizes;
}

std::optional<VmSize> find_vm_size(std::string_view name, const VmSizes& own) {
  if (name.empty()) return std::nullopt;
  for (const VmSizes* table : {&own, &built_in_vm_sizes()}) {
    for (const std::string& wanted : {plain_name(name), with_all_cores(plain_name(name))}) {
      for (const auto& [known, size] : *table) {
        if (plain_name(known) == wanted) return size;
      }
    }
  }
  return std::nullopt;
}

}  // namespace ibmedic
