#include "agent/timeline/event_query.h"

#include <fmt/core.h>

#include <set>

#include "host/time_zone.h"

namespace ibmedic {
namespace {

constexpr Duration usual_reach = 24h;
constexpr std::size_t names_listed = 100;

// A subject with the card behind it, so that a device's past is found after it has been renamed.
struct ChosenSubject {
  std::string name;
  std::string card;
  std::string port;  // ":1", or empty for the whole card

  bool selects(const Event& event) const {
    return event.subject == name || event.subject.starts_with(name + ":") ||
           (!card.empty() && event.card == card && event.subject.ends_with(port));
  }
};

std::vector<ChosenSubject> known_subjects(const Timeline& timeline, const Report& report) {
  std::vector<ChosenSubject> subjects;
  std::set<std::string> names;
  const auto add = [&](ChosenSubject subject) {
    if (!subject.name.empty() && names.insert(subject.name).second)
      subjects.push_back(std::move(subject));
  };
  for (const Device& device : report.snapshot.devices.or_empty()) {
    const std::string card = device.role == DeviceRole::fabric ? identity_of(device) : "";
    add({device.name, card});
    for (const Port& port : device.ports.or_empty())
      add({subject_of(device, port), card, fmt::format(":{}", port.number)});
    add({device.pci_address.or_empty(), card});
  }
  for (const PciFunction& function : report.snapshot.pci.or_empty())
    add({function.address, function.address});
  for (const Event& event : timeline.events) {
    add({event.subject});
    if (event.card.empty() || is_pci_address(event.subject)) continue;
    add({event.subject.substr(0, event.subject.rfind(':'))});
    add({event.card, event.card});
  }
  for (const Finding& finding : report.assessment.findings) add({finding.subject});
  add({node_subject});
  add({driver_subject});
  return subjects;
}

std::string list_of_names(Strings names) {
  std::sort(names.begin(), names.end(), natural_less);
  const std::size_t more = names.size() - std::min(names.size(), names_listed);
  names.resize(names.size() - more);
  return join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

Result<ChosenSubject> choose_subject(const std::string& typed, const Timeline& timeline,
                                     const Report& report) {
  const auto subjects = known_subjects(timeline, report);
  // Other tools write a port as mlx5_0/1, and an address without its domain.
  std::string plain = to_lower(trim(typed));
  std::replace(plain.begin(), plain.end(), '/', ':');
  Strings names;
  for (const ChosenSubject& subject : subjects) {
    if (subject.name == typed) return subject;
    names.push_back(subject.name);
  }
  for (const ChosenSubject& subject : subjects) {
    if (contains(std::array{plain, "0000:" + plain}, to_lower(subject.name))) return subject;
  }
  return invalid(fmt::format("{} is no subject of this node; there are {}", quote(typed),
                             list_of_names(names)));
}

// A pod may be given without its namespace, and a step stands for its job.
bool is_held_by(const Event& event, std::string_view typed) {
  const std::string_view job = typed.substr(0, typed.find('.'));
  return std::any_of(event.workloads.begin(), event.workloads.end(), [&](const std::string& name) {
    return name == typed || base_name(name) == typed || (name == job && all_digits(job));
  });
}

std::string why_workload_is_missing(const Timeline& timeline, const std::string& workload,
                                    const Snapshot& snapshot) {
  std::set<std::string> names;
  for (const Event& event : timeline.events) {
    if (is_held_by(event, workload)) return {};
    names.insert(event.workloads.begin(), event.workloads.end());
  }
  const std::string unseen = why_holders_are_unseen(snapshot);
  return fmt::format(
      "{}{}.{}{}", no_event_names, quote(workload),
      names.empty() ? "" : " They name " + list_of_names({names.begin(), names.end()}) + ".",
      unseen.empty() ? "" : " Not all workloads can be seen: " + unseen + ".");
}

}  // namespace

Outcome set_time_range(EventSelection& selection, const EventQuery& query, WallTime now) {
  if (!query.since.empty()) {
    const auto since = parse_typed_time(query.since, now, local_zone_at);
    if (!since) return since.error().within("since");
    selection.since = since->first;
  }
  if (!query.until.empty()) {
    auto until = parse_typed_time(query.until, now, local_zone_at);
    // At 03:15, "until 03:30" is meant of today if the range began today.
    if (until && !until->has_day && until->last < selection.since)
      until = parse_typed_time(query.until, until->first + 25h, local_zone_at);
    if (!until) return until.error().within("until");
    selection.until = until->last;
  }
  if (selection.until && selection.until < selection.since) {
    return invalid(fmt::format("since ({}) is later than until ({})",
                               format_local_time(*selection.since, local_zone_at),
                               format_local_time(*selection.until, local_zone_at)));
  }
  if (!selection.since && !query.reaches_back && query.workload.empty())
    selection.since = std::min(selection.until.value_or(now), now) - usual_reach;
  return done;
}

Result<EventSelection> select_events(const Timeline& timeline, const EventQuery& query,
                                     const Report& report, WallTime now) {
  EventSelection selection;
  if (const Outcome set = set_time_range(selection, query, now); !set) return set.error();
  const auto subject = query.subject.empty() ? Result<ChosenSubject>()
                                             : choose_subject(query.subject, timeline, report);
  if (subject.failed()) return subject.error();
  const std::string workload(trim(query.workload));
  for (const Event& event : timeline.events) {
    if ((subject && !subject->selects(event)) ||
        (!workload.empty() && !is_held_by(event, workload)) ||
        (selection.until && event.after.value_or(event.time) > *selection.until))
      continue;
    if (event.time < selection.since) {
      ++selection.earlier;
    } else {
      selection.events.push_back(event);
    }
  }
  selection.notes = timeline.notes_since(selection.since.value_or(WallTime::min()));
  if (!workload.empty() && selection.events.empty()) {
    std::string note = why_workload_is_missing(timeline, workload, report.snapshot);
    if (!note.empty()) selection.notes.push_back(std::move(note));
  }
  return selection;
}

}  // namespace ibmedic
