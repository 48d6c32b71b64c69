#pragma once

#include <optional>
#include <string>

#include "agent/report.h"

// The wording that `ibmedic status` and the node's web page share.
namespace ibmedic {

struct StateText {
  std::string text;
  std::optional<Status> status;  // unset for a port that has no finding and is not judged healthy
};
StateText state_of(const Report& report, const Device& device, const Port& port);

// The port's group, or what its device is for if jobs do not use it. It is empty for other ports.
std::string group_text(const Report& report, const Device& device, const Port& port);
std::string model_name(const Device& device);
std::string ipoib_text(const Snapshot& snapshot, const Device& device, const Port& port);
std::string masters_text(const Snapshot& snapshot);

}  // namespace ibmedic
