#pragma once

#include <optional>
#include <string>

#include "agent/report.h"

// How `status` and the page both put things.
namespace ibmedic {

struct StateText {
  std::string text;
  std::optional<Status> status;  // unset for a port of which nothing is asked
};
StateText state_of(const Report& report, const Device& device, const Port& port);

std::string model_name(const Device& device);
std::string ipoib_text(const Snapshot& snapshot, const Device& device, const Port& port);
std::string masters_text(const Snapshot& snapshot);

}  // namespace ibmedic
