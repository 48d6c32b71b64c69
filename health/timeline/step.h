#pragma once

#include "health/timeline/follow.h"

namespace ibmedic {

// The way from one look to the next, for the files of this folder.
struct LookStep {
  const Look& before;  // only its times, and the names and workloads of its cards
  Look& look;
  const Sighting& sighting;
  const Snapshot& snapshot = sighting.snapshot;
  const Instant now = snapshot.taken_at;
  bool is_rebooted = false;
  Events events;
  // When the kernel has logged that a cable was pulled, by the card's address, for new lines only.
  std::map<std::string, Duration> unplugged_at;

  // The wall clock's time is worked out backwards from now, so that a step of it between the two
  // looks cannot turn an interval round.
  WallTime wall_at(Duration steady) const { return now.wall - (now.steady - steady); }

  // The reference holds until the next event is added.
  Event& add(EventKind kind, const std::string& subject, const std::string& message);
  Event& add_since(const LastSeen& seen, EventKind kind, const std::string& subject,
                   const std::string& message);
  void set_time(Event& event, Duration steady) const;
};

void follow_kernel_log(LookStep& step);
void follow_cards(LookStep& step);
void follow_findings(LookStep& step);

// Forgets what the port's counters were, since they may have started again.
void restart_port(PortLook& port, Duration due_back_at);

// Returns the identity of the card that a port's, a device's or a card's name stands for, or
// nothing.
std::string card_of_subject(const Look& look, const std::string& subject);

}  // namespace ibmedic
