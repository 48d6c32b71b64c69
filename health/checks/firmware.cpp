#include <fmt/core.h>

#include <set>

#include "health/check.h"
#include "health/checks/advice.h"

namespace ibmedic {
namespace {

using FirmwareRules = std::map<std::string, VersionRule>;

FirmwareRules::const_iterator rule_for_board(const FirmwareRules& rules, const std::string& board) {
  if (const auto exact = rules.find(board); exact != rules.end()) return exact;
  return std::find_if(rules.begin(), rules.end(),
                      [&](const auto& rule) { return to_lower(rule.first) == to_lower(board); });
}

// These show the firmware of another device, which is judged in their place.
bool shows_others_firmware(const Node& node, const Device& device) {
  return device.role == DeviceRole::subnet_management || is_lent_to_guests(node.snapshot, device);
}

std::string why_unused(const std::string& key, const std::set<std::string>& boards) {
  if (key == "*") return "matches no card that has no key of its own";
  if (boards.empty()) return "matches no card: none here has a board id";
  return "matches no card: the board ids here are " + join({boards.begin(), boards.end()}, ", ");
}

void note_unused_rules(const Node& node, const std::set<std::string>& used, Verdict& verdict) {
  std::set<std::string> boards;
  for (const Device& device : *node.snapshot.devices) {
    // A device that cannot be read may be the one that a key is for.
    if (device.board_id.failed() || device.stuck_for) return;
    if (device.board_id) boards.insert(*device.board_id);
  }
  for (const auto& [key, rule] : node.expect.firmware) {
    if (!used.contains(to_lower(key))) {
      verdict.note(
          fmt::format("The key {} of expect.firmware {}.", quote(key), why_unused(key, boards)));
    }
  }
}

}  // namespace

void judge_firmware_drift(const Node& node, Verdict& verdict) {
  const auto& rules = node.expect.firmware;
  if (rules.empty()) return;
  if (!node.snapshot.devices)
    return verdict.blind(why_missing(node.snapshot.devices.error(), "the devices"));

  std::set<std::string> used;
  for (const Device& device : *node.snapshot.devices) {
    if (shows_others_firmware(node, device)) continue;
    const bool is_judged = contains(node.devices, &device);
    if (is_judged && (device.board_id.failed() || device.stuck_for)) {
      verdict.blind(why_missing(device.board_id.error(), "the board id of " + device.name));
      continue;
    }
    auto rule = rule_for_board(rules, device.board_id.or_empty());
    if (rule == rules.end() && is_judged) rule = rules.find("*");
    if (rule == rules.end()) continue;
    used.insert(to_lower(rule->first));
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
                      .advice = advice_for_firmware(node, device)});
    }
  }
  note_unused_rules(node, used, verdict);
}

void judge_firmware_mixed(const Node& node, Verdict& verdict) {
  struct Board {
    std::map<std::string, Strings> devices;  // by version
    bool has_drift = false;
    const Device* example = nullptr;
  };
  std::map<std::string, Board> boards;
  for (const Device* device : node.devices) {
    if (!device->board_id || !device->firmware_version.then(Version::parse)) continue;
    Board& board = boards[*device->board_id];
    if (!board.devices.empty()) verdict.applies();
    board.devices[*device->firmware_version].push_back(device->name);
    board.example = device;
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
         .advice = advice_for_firmware(node, *board.example)});
  }
}

}  // namespace ibmedic
