#include <fmt/core.h>

#include "cli/sweep/output.h"

namespace ibmedic::sweep {
namespace {

std::string rates_text(const Subnet& subnet) {
  std::map<std::pair<double, std::string>, std::size_t, std::greater<>> counts;
  for (const Link& link : subnet.links) {
    const auto rate = subnet.rate_of(link);
    ++counts[rate ? std::pair(rate->gbps, to_text(*rate))
                  : std::pair(0.0, std::string("an unknown rate"))];
  }
  Strings parts;
  for (const auto& [rate, count] : counts)
    parts.push_back(fmt::format("{} at {}", count, rate.second));
  return parts.empty() ? "none" : join(parts, ", ");
}

std::string managers_text(const Subnet& subnet) {
  Strings parts;
  for (const Manager& manager : subnet.managers) {
    parts.push_back(
        fmt::format("{} ({})", subnet.words(manager),
                    manager.state ? fmt::format("{}, priority {}", *manager.state, manager.priority)
                                  : manager.state.error().message));
  }
  return parts.empty() ? "none found" : join(parts, ", ");
}

}  // namespace

std::string sweep_text(const Subnet& subnet, const Assessment& assessment, const Palette& palette) {
  std::string text = headline(assessment, palette) + "\n";
  if (subnet.nodes.empty()) return text;
  const std::size_t switches = subnet.switch_count();
  const auto add = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{}  {}\n", palette.faint(label), value);
  };
  text += "\n";
  add("subnet  ",
      fmt::format("{} switch{}, {} and {}, from {} with {} in {:.1f} s", switches,
                  switches == 1 ? "" : "es", count_of(subnet.nodes.size() - switches, "adapter"),
                  count_of(subnet.links.size(), "link"), subnet.via,
                  count_of(subnet.queries, "MAD"), to_seconds(subnet.took)));
  add("links   ", rates_text(subnet));
  add("managers", managers_text(subnet));
  return text + details(assessment, palette, false);
}

}  // namespace ibmedic::sweep
