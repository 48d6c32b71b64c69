// What one exporter has said. All its text is printable, and of bounded length.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/event.h"
#include "model/fabric.h"
#include "model/finding.h"

namespace ibmedic::fleet {

constexpr std::size_t findings_kept = 200;
constexpr std::size_t devices_kept = 256;

// A port of a card that jobs use. What the node could not read is empty.
struct MemberPort {
  std::string subject;
  std::string board_id;
  std::string link_layer;
  std::optional<bool> is_active;
  std::optional<double> rate_gbps;
  std::optional<Peer> peer;  // It is still known while the link is down.
  std::string manager;       // The GUID of the last master that it saw.
  bool reaches_manager = false;
};

struct MemberCard {
  std::string name;
  std::string board_id;
  std::string firmware;
};

struct Member {
  std::string address;  // "host:port"
  std::string label;    // What stands for it in a hostlist. No two members share one.
  std::string node;     // The name that it gives itself. Release fa85c0f gives none.
  bool has_answered = false;
  Status status = Status::unknown;
  std::vector<Finding> findings;
  Strings unknown_because;
  Strings notes;

  std::string driver;
  std::vector<MemberCard> cards;
  std::vector<MemberPort> ports;
  bool knows_all_ports = false;
  std::string workloads_unknown_because;

  Events events;
  Strings timeline_notes;

  const MemberPort* port_named(std::string_view subject) const;
};
using Members = std::vector<Member>;

// These take the bodies of /api/v1/status and /api/v1/events. One that fails changes nothing.
Outcome take_status(Member& member, std::string_view body);
Outcome take_events(Member& member, std::string_view body, std::size_t events_kept);

}  // namespace ibmedic::fleet
