#include "exporter/page/timeline_plot.h"

#include <fmt/core.h>

#include <set>

#include "agent/timeline/event_output.h"

namespace ibmedic {

std::string_view tone_of(const Event& event) {
  using enum EventKind;
  if (event.kind == link_down || event.severity == "critical") return "critical";
  if (event.kind == link_up || event.kind == finding_ended) return "ok";
  return contains(std::array{transport_errors, kernel_event, finding_began}, event.kind) ? "warning"
                                                                                         : "info";
}

Html timeline_plot(const Events& events, WallTime from, WallTime to) {
  constexpr int width = 240;
  constexpr int mark_width = 2;
  const auto place = [&](WallTime time) {
    const double share = std::clamp(to_seconds(time - from) / to_seconds(to - from), 0.0, 1.0);
    return static_cast<int>(share * (width - mark_width));
  };
  Html bars;
  Html marks;
  // Marks that would cover each other are drawn once, which bounds the page in a storm.
  std::set<std::tuple<bool, int, int, std::string_view>> drawn;
  const auto draw = [&](const Event& event, int start, int end) {
    const bool is_bar = event.kind == EventKind::link_down;
    if (!drawn.emplace(is_bar, start, end, tone_of(event)).second) return;
    (is_bar ? bars : marks) +=
        Html::element("rect",
                      {{"class", std::string(tone_of(event))},
                       {"x", std::to_string(start)},
                       {"y", is_bar ? "0" : "18"},
                       {"width", std::to_string(std::max(end - start, 0) + mark_width)},
                       {"height", is_bar ? "16" : "10"}},
                      tag("title", event_line(event)));
  };
  int up_again = place(to);
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile libstdc++'s reverse_view.
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    const int at = place(event->time);
    if (event->kind == EventKind::link_up) {
      up_again = at;
    } else if (event->kind == EventKind::link_down) {
      draw(*event, place(event->after.value_or(event->time)), std::exchange(up_again, at));
    } else {
      draw(*event, at, at);
    }
  }
  return Html::element("svg",
                       {{"class", "lane"},
                        {"viewBox", fmt::format("0 0 {} 28", width)},
                        {"preserveAspectRatio", "none"},
                        {"role", "img"},
                        {"aria-label", count_of(events.size(), "event")}},
                       bars + marks);
}

}  // namespace ibmedic
