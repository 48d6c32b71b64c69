#include <fmt/core.h>

#include "health/check.h"

namespace ibmedic {
namespace {

constexpr const char* update_advice =
    "Update the firmware with mlxfwmanager or mstflint while the node is idle, then reboot. "
    "ibmedic "
    "never flashes a card.";

}  // namespace

void judge_firmware_drift(const Node& node, Verdict& verdict) {
  const auto& rules = node.expect.firmware;
  if (rules.empty()) return;
  if (!node.snapshot.devices)
    return verdict.blind(why_missing(node.snapshot.devices.error(), "the devices"));

  for (const Device& device : *node.snapshot.devices) {
    const bool is_judged = contains(node.devices, &device);
    if (is_judged && (device.board_id.failed() || device.stuck_for)) {
      verdict.blind(why_missing(device.board_id.error(), "the board id of " + device.name));
      continue;
    }
    auto rule = rules.find(device.board_id.or_empty());
    if (rule == rules.end() && is_judged) rule = rules.find("*");
    if (rule == rules.end()) continue;
    verdict.applies();
    const auto version = device.firmware_version.then(Version::parse);
    if (!version) {
      verdict.blind(why_missing(version.error(), "the firmware version of " + device.name));
    } else if (!rule->second.allows(*version)) {
      verdict.report({.subject = device.name,
                      .observed = version->text(),
                      .expected = fmt::format("{} (expect.firmware, for {})", rule->second.text(),
                                              rule->first),
                      .message = fmt::format("{} has the firmware {}, not {}.", device.name,
                                             version->text(), rule->second.text()),
                      .advice = update_advice});
    }
  }
}

void judge_firmware_mixed(const Node& node, Verdict& verdict) {
  struct Board {
    std::map<std::string, Strings> devices;  // by version
    bool has_drift = false;
  };
  std::map<std::string, Board> boards;
  for (const Device* device : node.devices) {
    if (!device->board_id || !device->firmware_version.then(Version::parse)) continue;
    Board& board = boards[*device->board_id];
    if (!board.devices.empty()) verdict.applies();
    board.devices[*device->firmware_version].push_back(device->name);
    board.has_drift |= node.is_explained(device->name);
  }
  for (const auto& [id, board] : boards) {
    if (board.devices.size() < 2 || board.has_drift) continue;
    Strings groups;
    for (const auto& [version, names] : board.devices)
      groups.push_back(fmt::format("{} on {}", version, join(names, ", ")));
    verdict.report(
        {.subject = id,
         .observed = join(groups, "; "),
         .expected = "one version (the cards have the same board id)",
         .message = fmt::format("Like cards have different firmware: {}.", join(groups, "; ")),
         .advice = update_advice});
  }
}

}  // namespace ibmedic
