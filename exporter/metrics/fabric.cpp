#include "exporter/metrics/families.h"
#include "model/counters.h"

namespace ibmedic {
namespace {

struct SurveyedPort {
  std::string_view device;
  std::string_view number;
  const FabricView& view;
};

void add_manager(const std::vector<SurveyedPort>& ports, Exposition& out) {
  const Labels labels{"device", "port"};
  auto up =
      out.gauge("ib_subnet_manager_up", labels,
                "1 if the master subnet manager answers, 0 if the far end does and it does not.");
  auto unknown = out.gauge("ib_subnet_manager_unknown", {"device", "port", "reason"},
                           "1 where there is no verdict on the manager, with the reason.");
  auto info =
      out.gauge("ib_subnet_manager_info", {"device", "port", "sm_guid"}, "The master's port GUID.");
  auto priority = out.gauge("ib_subnet_manager_priority", labels, "The master's priority.");
  auto activity = out.counter("ib_subnet_manager_activity_total", labels,
                              "The master's activity count, which has 32 bits.");
  auto changes = out.counter("ib_subnet_manager_changes_total", labels,
                             "Times that another manager was found to be the master.");
  auto time = out.gauge("ib_port_survey_timestamp_seconds", labels,
                        "When the far end and the manager were last asked.");
  for (const auto& [device, number, view] : ports) {
    const Survey& survey = view.survey;
    up.add({device, number}, survey.manager_up());
    if (!survey.manager_up()) unknown.add({device, number, name_of(survey.obstacle)}, 1);
    if (!view.master_guid.empty())
      changes.add({device, number}, std::optional(view.master_changes));
    if (survey.own) time.add({device, number}, to_seconds(survey.taken_at.wall.time_since_epoch()));
    if (survey.manager_up() != true) continue;
    info.add({device, number, survey.manager->guid}, 1);
    priority.add({device, number}, survey.manager->priority);
    activity.add({device, number}, static_cast<double>(survey.manager->activity));
  }
}

void add_peers(const std::vector<SurveyedPort>& ports, Exposition& out) {
  const Labels labels{"device", "port"};
  const Labels by_counter{"device", "port", "counter"};
  auto info =
      out.gauge("ib_port_peer_info", {"device", "port", "peer_name", "peer_guid", "peer_port"},
                "The far end of the cable. It is remembered while the link is down.");
  auto changes = out.counter("ib_port_peer_changes_total", labels,
                             "Times that the cable was found to lead somewhere else.");
  auto errors = out.counter("ib_port_peer_errors_total", by_counter,
                            "The far end's error counters, named as in ib_port_errors_total.");
  auto saturated =
      out.gauge("ib_port_peer_errors_saturated", by_counter,
                "1 for each of those, and for port_xmit_wait, that has stopped at its maximum.");
  auto wait = out.counter("ib_port_peer_transmit_wait_total", labels,
                          "Ticks in which the far end had data for this node and could not send.");
  for (const auto& [device, number, view] : ports) {
    if (!view.peer && !view.former_peer) continue;
    // Alerts take labels from this series, and would start anew if it went each time that a
    // flapping link waits for its survey.
    const bool awaits_survey = view.survey.obstacle == Obstacle::not_asked;
    if (view.peer || awaits_survey) {
      const Peer& peer = view.peer ? *view.peer : *view.former_peer;
      info.add(
          {device, number, printable(peer.name), printable(peer.guid), std::to_string(peer.port)},
          1);
    }
    changes.add({device, number}, static_cast<double>(view.peer_changes));
    if (!view.survey.peer_counters) continue;
    for (const auto& [name, value] : view.survey.peer_counters->values) {
      const StandardCounter* counter = find_standard_counter(name);
      if (name == "port_xmit_wait") wait.add({device, number}, static_cast<double>(value));
      if (counter != nullptr && counter->is_error())
        errors.add({device, number, to_lower(name)}, static_cast<double>(value));
      if (view.survey.peer_counters->is_saturated(name))
        saturated.add({device, number, to_lower(name)}, 1);
    }
  }
}

void add_abilities(const std::vector<SurveyedPort>& ports, Exposition& out) {
  const Labels labels{"device", "port", "end", "mode"};
  auto widths = out.gauge("ib_link_width_lanes", labels,
                          "The widest that the local or the peer end has supported, enabled or "
                          "active.");
  auto speeds = out.gauge("ib_link_lane_rate_bytes_per_second", labels,
                          "The same for the fastest speed of one lane.");
  for (const SurveyedPort& port : ports) {
    const auto add = [&](std::string_view end, const LinkAbilities& link) {
      for (const auto& [mode, modes] : {std::pair("supported", link.supported),
                                        {"enabled", link.enabled},
                                        {"active", link.active}}) {
        const auto best = modes.best();
        if (!best) continue;
        widths.add({port.device, port.number, end, mode}, best->lanes);
        speeds.add({port.device, port.number, end, mode},
                   best->gbps / best->lanes * bytes_per_gigabit);
      }
    };
    const Survey& survey = port.view.survey;
    if (survey.own && survey.obstacle != Obstacle::link_down) add("local", survey.own->link);
    if (survey.peer_link) add("peer", *survey.peer_link);
  }
}

}  // namespace

void add_fabric_metrics(const Snapshot& snapshot, Exposition& out) {
  std::vector<SurveyedPort> ports;
  for (const auto& [subject, view] : snapshot.fabric.or_empty()) {
    const std::string_view name = subject;
    const auto colon = name.rfind(':');
    ports.push_back({name.substr(0, colon), name.substr(colon + 1), view});
  }
  add_manager(ports, out);
  add_peers(ports, out);
  add_abilities(ports, out);
}

}  // namespace ibmedic
