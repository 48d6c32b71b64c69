#include "cluster/slurm/power_saving.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

// The lines of `scontrol show config` are "KEY   = VALUE".
std::optional<std::string_view> slurm_setting(std::string_view config, std::string_view key) {
  const std::size_t at = config.find(fmt::format("\n{} ", key));
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view line = config.substr(at + 1, config.find('\n', at + 1) - at - 1);
  const std::string_view value = trim(line.substr(line.find('=') + 1));
  return value == "(null)" ? std::string_view() : value;
}

bool is_never(std::string_view time) { return time == "INFINITE" || time == "NONE"; }

// The longest time that one of the node's partitions sets takes the place of the cluster's.
Result<bool> has_suspend_time(const Scontrol& scontrol, const SlurmNode& node,
                              std::string_view of_cluster) {
  if (!node.suspend_time.empty()) return !is_never(node.suspend_time);
  if (node.partitions.empty()) return !is_never(of_cluster);
  const auto listing = scontrol.run({"--all", "--oneliner", "show", "partition"});
  if (!listing) return listing.error();
  std::size_t listed = 0;
  bool is_set = false;
  for (const std::string_view line : split(*listing, '\n')) {
    if (!contains(node.partitions, slurm_value(line, "PartitionName="))) continue;
    ++listed;
    const std::string_view time = slurm_value(line, "SuspendTime=");
    if (is_never(time)) return false;
    is_set |= !time.empty() && time != "GLOBAL";
  }
  if (listed < node.partitions.size()) return invalid("scontrol does not list the partitions");
  return is_set || !is_never(of_cluster);
}

Result<bool> is_exempt(const Scontrol& scontrol, const SlurmNode& node, std::string_view config) {
  const std::string states = to_lower(slurm_setting(config, "SuspendExcStates").value_or(""));
  if (contains(split(states, ','), "drain")) return true;
  for (const auto name : split(slurm_setting(config, "SuspendExcParts").value_or(""), ',')) {
    if (contains(node.partitions, name)) return true;
  }
  // "n[1-8]:2" exempts any two of those nodes, which is no promise to this one.
  const std::string_view nodes = slurm_setting(config, "SuspendExcNodes").value_or("");
  if (nodes.empty() || has_text(nodes, ":")) return false;
  return scontrol.run({"show", "hostnames", std::string(nodes)}).then([&](const std::string& text) {
    return Result(contains(split_words(text), node.name));
  });
}

}  // namespace

Result<std::string> power_saving_of(const Scontrol& scontrol, const SlurmNode& node) {
  const auto config = scontrol.run({"show", "config"});
  if (!config) return config.error();
  const auto program = slurm_setting(*config, "SuspendProgram");
  const auto time = slurm_setting(*config, "SuspendTime");
  if (!program || !time) return invalid("scontrol does not show SuspendProgram and SuspendTime");
  if (program->empty()) return std::string();

  const auto suspends = has_suspend_time(scontrol, node, *time);
  if (!suspends) return suspends.error();
  const auto exempt = *suspends ? is_exempt(scontrol, node, *config) : true;
  if (!exempt) return exempt.error();
  return std::string(*exempt ? ""
                             : "Slurm may switch the drained node off after SuspendTime; put DRAIN "
                               "in SuspendExcStates, or the node in SuspendExcNodes");
}

}  // namespace ibmedic
