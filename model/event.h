#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

class Fields;

enum class EventKind {
  link_down,
  link_up,
  rate_changed,
  peer_changed,
  cable_changed,
  transport_errors,
  kernel_event,
  finding_began,
  finding_ended,
  driver_changed,
  firmware_changed,
  reboot,
  repair,
  ack
};
constexpr std::array<EventKind, 14> every(EventKind /*kind*/) {
  using enum EventKind;
  return {link_down,        link_up,
          rate_changed,     peer_changed,
          cable_changed,    transport_errors,
          kernel_event,     finding_began,
          finding_ended,    driver_changed,
          firmware_changed, reboot,
          repair,           ack};
}
std::string_view name_of(EventKind kind);

// The subjects of events that are about no one card.
constexpr const char* node_subject = "node";
constexpr const char* driver_subject = "driver";

// One thing that happened to the node. All its text is printable.
struct Event {
  static constexpr std::size_t message_limit = 1024;
  static constexpr std::size_t workload_limit = 64;

  EventKind kind = EventKind::link_down;
  // If `after` is set, it happened at an unknown moment between the two.
  WallTime time{};
  std::optional<WallTime> after;
  std::string subject;
  std::string message;
  Strings workloads;
  std::string card;      // the identity of the subject's device, if it has one
  std::string peer;      // "leaf07 port 12"
  std::string check;     // of a finding
  std::string severity;  // of a finding that began
  std::uint64_t count = 1;

  // Events are ordered by these two, which no step of the wall clock can disturb: the boot, as the
  // timeline counts them, and the steady clock in it.
  int boot = 0;
  Duration steady{};
  std::uint64_t id = 0;  // unique within the timeline

  bool is_before(const Event& other) const {
    return std::pair(boot, steady) < std::pair(other.boot, other.steady);
  }
  // Adds those that it does not have yet, up to the limit.
  void add_workloads(const Strings& more);
  bool operator==(const Event&) const = default;
};
void describe(Fields& fields, Event& event);

using Events = std::vector<Event>;

}  // namespace ibmedic
