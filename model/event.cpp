#include "model/event.h"

#include "base/stored.h"

namespace ibmedic {
namespace {

// An empty text is left out of the file. A file or a capture can hold anything, so what is read
// from it is made printable.
void describe_event_text(Fields& fields, const char* key, std::string& text) {
  auto stored = text.empty() ? std::nullopt : std::optional(text);
  fields(key, stored);
  if (stored && *stored != text) text = printable(*stored, Event::message_limit);
}

}  // namespace

std::string_view name_of(EventKind kind) {
  switch (kind) {
    case EventKind::link_down: return "link_down";
    case EventKind::link_up: return "link_up";
    case EventKind::rate_changed: return "rate_changed";
    case EventKind::peer_changed: return "peer_changed";
    case EventKind::cable_changed: return "cable_changed";
    case EventKind::transport_errors: return "transport_errors";
    case EventKind::kernel_event: return "kernel_event";
    case EventKind::finding_began: return "finding_began";
    case EventKind::finding_ended: return "finding_ended";
    case EventKind::driver_changed: return "driver_changed";
    case EventKind::firmware_changed: return "firmware_changed";
    case EventKind::reboot: return "reboot";
    case EventKind::repair: return "repair";
    case EventKind::ack: return "ack";
  }
  return {};
}

void Event::add_workloads(const Strings& more) {
  for (const std::string& name : more) {
    if (workloads.size() == workload_limit) return;
    std::string shown = printable(name, message_limit);
    if (!contains(workloads, shown)) workloads.push_back(std::move(shown));
  }
}

void describe(Fields& fields, Event& event) {
  fields.required("id", event.id);
  fields.required("kind", event.kind);
  fields.required("time_ms", event.time);
  fields("after_ms", event.after);
  describe_event_text(fields, "subject", event.subject);
  describe_event_text(fields, "message", event.message);
  auto workloads = event.workloads.empty() ? std::nullopt : std::optional(event.workloads);
  fields("workloads", workloads);
  if (workloads && *workloads != event.workloads) event.add_workloads(*workloads);
  describe_event_text(fields, "card", event.card);
  describe_event_text(fields, "peer", event.peer);
  describe_event_text(fields, "check", event.check);
  describe_event_text(fields, "severity", event.severity);
  fields("count", event.count);
  fields("boot", event.boot);
  fields("steady_ms", event.steady);
}

}  // namespace ibmedic
