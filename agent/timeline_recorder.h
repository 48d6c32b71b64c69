#pragma once

#include <string>

#include "agent/report.h"

namespace ibmedic {

// Adds to the stored timeline what each new report shows to have happened.
class TimelineRecorder {
 public:
  // With no directory, nothing is read or stored.
  explicit TimelineRecorder(std::string directory) : directory_(std::move(directory)) {}

  void record(Report& report, const History& history);

 private:
  std::string directory_;
};

}  // namespace ibmedic
