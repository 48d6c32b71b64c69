#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/report.h"
#include "health/port_scope.h"

// The wording that `ibmedic status` and the node's web page share.
namespace ibmedic {

struct StateText {
  std::string text;
  std::optional<Status> status;  // unset for a port that has no finding and is not judged healthy
};

// Describes the ports of one report. What they all need is worked out once.
class PortSummary {
 public:
  explicit PortSummary(const Report& report);

  StateText state_of(const Device& device, const Port& port) const;
  std::string ipoib_text(const Device& device, const Port& port) const;

 private:
  Status worst_about(const std::string& subject) const;

  PortScope scope_;
  InterfacesByPort interfaces_;
  std::map<std::string, Status> worst_;  // by subject
};

// The port's group, or what its device is for if jobs do not use it. It is empty for other ports.
std::string group_text(const Report& report, const Device& device, const Port& port);
std::string model_name(const Device& device);
std::string masters_text(const Snapshot& snapshot);

}  // namespace ibmedic
