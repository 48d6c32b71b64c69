#include "agent/timeline/event_query.h"
#include "cli/command.h"
#include "cli/fleet/output.h"
#include "host/host.h"
#include "host/process/self.h"

namespace ibmedic {
namespace fleet {
namespace {

struct FleetFlags {
  Strings hosts;
  int port = default_port;
  Duration deadline = 5s;
  EventQuery query;
  bool is_strict = false;
  bool shows_all = false;
  bool only_lists = false;
  std::string format;
  ExporterAccess access;
};

// The result is absent if no flag asks for the timelines.
Result<TimelineQuery> timeline_query_of(const EventQuery& typed) {
  if (typed.since.empty() && typed.until.empty() && typed.workload.empty()) return {};
  EventSelection range;
  if (const Outcome set = set_time_range(range, typed, system_now().wall); !set) return set.error();
  const std::string workload(trim(typed.workload));
  if (workload.empty() != typed.workload.empty()) return invalid("--workload needs a value");
  return TimelineQuery{range.since, range.until, workload};
}

Result<Hosts> reachable_hosts(FleetFlags& own) {
  if (const Outcome prepared = own.access.prepare(); !prepared) return prepared.error();
  auto hosts = hosts_of_arguments(own.hosts, own.port);
  for (const ExporterAddress& host : hosts.or_empty()) {
    if (const Outcome fits = own.access.can_reach(host); !fits) return fits.error();
  }
  return hosts;
}

int run_fleet(FleetFlags& own) {
  const auto hosts = reachable_hosts(own);
  if (!hosts) return refuse(hosts.error(), exit_bad_usage);
  const auto typed = timeline_query_of(own.query);
  if (typed.failed()) return refuse(typed.error(), exit_bad_usage);
  if (own.only_lists) {
    std::string list;
    for (const ExporterAddress& host : *hosts) list += host.text() + "\n";
    return conclude(list);
  }

  const auto query = typed ? std::optional(*typed) : std::nullopt;
  const Members members = ask(*hosts, own.access, own.deadline, query);
  FleetReport report{members,
                     summarise(members, own.is_strict ? Severity::warning : Severity::info)};
  if (query) report.timeline = merge_timelines(members, *query);
  print(own.format == "json" ? fleet_json(report).dump(2) + "\n"
                             : fleet_text(report, Palette::for_output(), own.shows_all));
  return static_cast<int>(report.summary.status);
}

}  // namespace
}  // namespace fleet

RunCommand fleet_command(Flags& flags) {
  const auto own = std::make_shared<fleet::FleetFlags>();
  flags.add_texts("hosts", "HOST", own->hosts,
                  "Each is name[:port], a Slurm hostlist such as gpu[01-64], or @FILE");
  flags
      .add("--port", "PORT", "The port of a host that is named without one",
           [own](const std::string& text) -> Outcome {
             const std::uint64_t port = parse_decimal(text).value_or(0);
             if (port == 0 || port > 65535) return invalid(quote(text) + " is not a port");
             own->port = static_cast<int>(port);
             return done;
           })
      .default_value = std::to_string(default_port);
  flags.add_duration("--deadline", own->deadline, 10ms,
                     "A host that has not answered by then is unknown");
  flags.add_text("--since", "TIME", own->query.since,
                 "Merge the nodes' timelines from this time or this long ago, as in 03:12 or 3d");
  flags.add_text("--until", "TIME", own->query.until, "Merge them up to this time");
  flags.add_text("--workload", "NAME", own->query.workload,
                 "Merge them where this job, pod or process held the card");
  flags.add_switch("--strict", own->is_strict, "A node that differs from the rest is a warning");
  flags.add_switch("--all", own->shows_all, "Leave nothing out of the text, however long it gets");
  flags.add_switch("--list", own->only_lists, "Print the addresses, and ask none");
  flags.add_format(own->format, {"text", "json"});
  own->access.add_flags(flags);
  return [own](const Options& /*options*/, const SharedConfig& /*config*/) {
    return fleet::run_fleet(*own);
  };
}

}  // namespace ibmedic
