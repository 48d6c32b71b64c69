#include <fmt/core.h>

#include "agent/monitor.h"
#include "agent/timeline/event_output.h"
#include "agent/timeline/event_query.h"
#include "agent/timeline/timeline.h"
#include "cli/command.h"
#include "host/time_zone.h"

namespace ibmedic {
namespace {

struct EventsFlags {
  EventQuery query;
  std::string format;
};

std::string selection_text(const EventSelection& selection) {
  const auto bound = [](const char* word, const std::optional<WallTime>& time) {
    return time ? fmt::format(" {} {}", word, format_local_time(*time, local_zone_at)) : "";
  };
  std::string text = events_table(selection.events);
  if (selection.events.empty()) {
    text = "No events" + bound("since", selection.since) + bound("until", selection.until) + ".\n";
    if (selection.earlier > 0)
      text += fmt::format("An earlier --since finds up to {}.\n", selection.earlier);
  }
  for (const std::string& note : selection.notes) text += "Note: " + note + "\n";
  return text;
}

// It looks at the node first, so that it also tells of what has happened since the last look.
int run_events(const EventsFlags& own, const Options& options, const SharedConfig& config) {
  const auto report = Monitor(source_of(options), config).report(0ms, options.timeout);
  EventQuery query = own.query;
  query.reaches_back = options.replay != nullptr;
  const auto selection =
      select_events(timeline_of(options, *report), query, *report, report->snapshot.taken_at.wall);
  if (!selection) return refuse(selection.error(), exit_bad_usage);
  if (own.format != "json") return conclude(selection_text(*selection));
  return conclude(
      events_json(report->assessment.node, selection->events, selection->notes).dump(2) + "\n");
}

}  // namespace

RunCommand events_command(Flags& flags) {
  const auto own = std::make_shared<EventsFlags>();
  flags.add_text("--since", "TIME", own->query.since,
                 "From this time or this long ago, as in 03:12, \"yesterday 22:00\" or 3d; 24h if "
                 "no workload is given");
  flags.add_text("--until", "TIME", own->query.until, "Up to this time, or this long ago");
  flags.add_text("--subject", "SUBJECT", own->query.subject,
                 "Only of this port (mlx5_3:1), or this device with its ports");
  flags.add_text("--workload", "NAME", own->query.workload,
                 "Only where this job, pod or process held the card");
  flags.add_format(own->format, {"text", "json"});
  return [own](const Options& options, const SharedConfig& config) {
    return run_events(*own, options, config);
  };
}

}  // namespace ibmedic
