// Whether a job can open the cards.
#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"
#include "health/checks/advice.h"

namespace ibmedic {
namespace {

constexpr std::pair<std::string_view, std::string_view> providers_by_driver[] = {
    {"mlx5_core", "mlx5"}, {"mlx4_core", "mlx4"},    {"efa", "efa"},     {"bnxt_en", "bnxt_re"},
    {"hfi1", "hfi1verbs"}, {"ib_qib", "ipathverbs"}, {"ice", "irdma"},   {"cxgb4", "cxgb4"},
    {"qede", "qedr"},      {"erdma", "erdma"},       {"ionic", "ionic"}, {"hns3", "hns"}};

// It is empty where the provider is not known.
std::string_view verbs_provider_of(const SeenPort& seen, const Strings& modules) {
  for (const auto& [driver, provider] : providers_by_driver) {
    if (seen.device.driver.is(driver)) return provider;
  }
  const bool has_rxe = contains(modules, "rdma_rxe");
  if (!is_software_device(seen.device) || has_rxe == contains(modules, "siw")) return {};
  return has_rxe ? "rxe" : "siw";
}

// Network Direct has its own way to the card, and each device is judged once.
std::vector<const SeenPort*> first_active_ports(const Node& node) {
  std::vector<const SeenPort*> ports;
  for (const SeenPort& seen : node.ports) {
    if (seen.port.active() && !node.is_network_direct &&
        (ports.empty() || &ports.back()->device != &seen.device))
      ports.push_back(&seen);
  }
  return ports;
}

class VerbsJudge {
 public:
  VerbsJudge(const Node& node, Verdict& verdict)
      : node_(node),
        verdict_(verdict),
        facts_(*node.snapshot.readiness),
        modules_(node.snapshot.driver.or_empty().modules.or_empty()) {}

  void run(const std::vector<const SeenPort*>& ports) {
    const auto& nodes = facts_.verbs_nodes;
    if (facts_.offers_connection_manager == false && lacks("rdma_ucm"))
      report_module("rdma_ucm", "programs that connect through librdmacm fail");
    if (nodes.absent() && lacks("ib_uverbs"))
      return report_module("ib_uverbs", "no program can open a card");
    if (!nodes) return verdict_.unknown(why_missing(nodes.error(), "the verbs nodes"));

    if (facts_.offers_connection_manager == true)
      judge_access("rdma_cm", {"rdma_cm", facts_.connection_manager});
    for (const SeenPort* seen : ports) {
      const std::string& name = seen->device.name;
      if (node_.is_explained(name)) continue;
      const auto found = nodes->find(name);
      if (found == nodes->end()) {
        report(name, "no verbs node", "one in /sys/class/infiniband_verbs (an active port)",
               name + " has no verbs node, so no program can open it.",
               "Look in `dmesg` for why ib_uverbs refused the device, and reload the driver.");
      } else if (judge_access(name, found->second)) {
        judge_provider(*seen);
      }
    }
  }

 private:
  bool lacks(const char* module) const {
    return contains(modules_, "ib_core") && !contains(modules_, module);
  }

  void report(const std::string& subject, std::string observed, std::string expected,
              std::string message, std::string advice, Severity at_most = Severity::critical) {
    verdict_.report({subject, std::move(observed), std::move(expected), std::move(message),
                     std::move(advice), at_most, true});
  }

  void report_module(const std::string& module, std::string_view effect) {
    if (node_.is_explained(module)) return;
    const auto [cause, advice] = why_not_loaded(node_, module);
    report(module, "not loaded", "loaded (an active port)",
           fmt::format("The module {} is not loaded, so {}{}{}.", module, effect,
                       cause.empty() ? "" : ": ", cause),
           advice);
  }

  // Returns false if it has found a fault.
  bool judge_access(const std::string& subject, const DeviceNode& file) {
    const std::string path = "/dev/infiniband/" + file.name;
    if (file.access && file.access->is_open_to_all()) return true;
    if (file.access.failed()) {
      verdict_.unknown(why_missing(file.access.error(), "the verbs nodes"));
    } else if (!facts_.sees_dev) {
      verdict_.unknown("the node's /dev cannot be seen from here; a pod needs fabricAccess");
    } else if (facts_.is_container) {
      verdict_.unknown("this pod or container is not given " + path +
                       ", though the node's kernel offers it");
    } else if (!file.access) {
      report(subject, path + " is missing", "there (the kernel offers it)",
             fmt::format("The node has no {}, so no program can open {}.", path, subject),
             "Run `udevadm trigger --action=add`, and check that /dev is a devtmpfs. Reloading the "
             "driver makes the file again.");
      return false;
    } else {
      const bool is_meant = file.access->is_open_to_a_group();
      report(subject, fmt::format("{} has the mode {:04o}", path, file.access->permissions),
             "0666 (rdma-core's udev rules)",
             fmt::format("{} is closed to ordinary users{}.", path,
                         is_meant ? fmt::format(" outside the group {}", file.access->group) : ""),
             fmt::format("Run `chmod 666 {}`, and look in /etc/udev/rules.d for the rule that "
                         "closes it.",
                         shell_word(path)),
             is_meant ? Severity::info : Severity::critical);
      return is_meant;
    }
    return true;
  }

  // A host without the library runs its jobs in containers that bring their own.
  void judge_provider(const SeenPort& seen) {
    const auto& library = facts_.library;
    const std::string_view provider = verbs_provider_of(seen, modules_);
    if (library.failed()) verdict_.unknown(why_missing(library.error(), "libibverbs's providers"));
    if (!library || provider.empty() || facts_.is_container) return;
    const bool has_file = contains(library->providers, provider);
    if (has_file && contains(library->registered, provider)) return;
    const std::string observed = has_file
                                     ? fmt::format("/etc/libibverbs.d does not name {}", provider)
                                     : fmt::format("lib{}-rdmav*.so is not installed", provider);
    report(seen.device.name, observed, fmt::format("the provider {} (the card's driver)", provider),
           fmt::format("libibverbs does not find {}: {}.", seen.device.name, observed),
           "Install ibverbs-providers (Debian, Ubuntu) or libibverbs (RHEL) again, from the same "
           "source as the library. `ibv_devinfo` then lists the card.");
  }

  const Node& node_;
  Verdict& verdict_;
  const Readiness& facts_;
  const Strings& modules_;
};

// Two limited members cannot talk to each other, and NCCL takes index 0 unless it is told another.
void note_limited_members(const Node& node, Verdict& verdict) {
  if (node.snapshot.readiness.or_empty().nccl_names_pkey) return;
  Strings limited;
  for (const SeenPort& seen : node.ports) {
    const auto& keys = seen.port.pkeys.or_empty();
    if (seen.port.active() && seen.port.link_layer.is(infiniband_layer) && !keys.empty() &&
        keys[0].index == 0 && (keys[0].key & full_member_bit) == 0)
      limited.push_back(seen.subject);
  }
  if (limited.empty()) return;
  verdict.note(fmt::format(
      "The P_Key at index 0 is a limited member's on {}. Two such ports cannot talk, so jobs must "
      "choose a full member's key: NCCL_IB_PKEY takes its index, and UCX_IB_PKEY its value.",
      join(limited, ", ")));
}

}  // namespace

void judge_verbs_unavailable(const Node& node, Verdict& verdict) {
  const auto ports = first_active_ports(node);
  if (ports.empty() || node.is_explained()) return;
  verdict.applies();
  note_limited_members(node, verdict);
  const auto& facts = node.snapshot.readiness;
  if (!facts) return verdict.unknown(why_missing(facts.error(), "what jobs need"));
  VerbsJudge(node, verdict).run(ports);
}

}  // namespace ibmedic
