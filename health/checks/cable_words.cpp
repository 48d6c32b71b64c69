#include "health/checks/cable_words.h"

#include <fmt/core.h>

namespace ibmedic {

const CableView* cable_of(const Node& node, const SeenPort& seen) {
  return cable_view_of(node.snapshot, seen.device, seen.port);
}

LinkEnd other_end(LinkEnd end) { return end == LinkEnd::local ? LinkEnd::peer : LinkEnd::local; }

std::string_view end_words(LinkEnd end) {
  return end == LinkEnd::local ? "the card's end" : "the far end";
}

std::string module_words(const CableView& cable, LinkEnd end) {
  const auto& module = cable.at(end).module;
  return module ? " (" + module->text() + ")" : "";
}

bool is_one_piece(const CableView& cable) {
  const auto& module = cable.local.module ? cable.local.module : cable.peer.module;
  return module && (module->type == "copper" || module->type == "active_cable");
}

std::string days_ago_words(const CableEnd& end) {
  if (!end.earlier) return {};
  const auto days = std::chrono::floor<std::chrono::days>(end.read_at.wall - end.earlier->day);
  if (days.count() == 7) return "a week ago";
  return days.count() == 1 ? "yesterday" : fmt::format("{} days ago", days.count());
}

std::string last_fall_words(const Node& node, const SeenPort& seen) {
  const CableView* cable = cable_of(node, seen);
  for (const LinkEnd end : every(LinkEnd())) {
    if (cable == nullptr || !cable->at(end).last_fall) continue;
    if (const LinkFall& fall = *cable->at(end).last_fall; fall.reason > 1 || fall.blamed)
      return fmt::format("The firmware's reason for the last fall: {}. ", fall_text(fall, end));
  }
  return {};
}

std::string gap_at(const SeenPort& seen, const CableView& cable, LinkEnd end, bool has_given) {
  const CableEnd& read = cable.at(end);
  const bool should_give =
      end == LinkEnd::local && !seen.is_virtual() && read.obstacle >= CableObstacle::no_access;
  if (!has_given && !should_give) return {};
  return fmt::format("{} of {} cannot be read: {}", end_words(end), seen.link(),
                     read.reason.empty() ? "it gives no such values" : read.reason);
}

}  // namespace ibmedic
