#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "model/snapshot.h"

namespace ibmedic {

struct TrafficSample {
  Duration at{};
  std::optional<double> sent;  // in bytes
  std::optional<double> received;
};
TrafficSample traffic_of(const Port& port, Duration at);

// The result is unset if either reading is missing, or if the counter was reset between them.
std::optional<double> gbps_between(const TrafficSample& before, const TrafficSample& after,
                                   std::optional<double> TrafficSample::*way);

using Traffic = std::map<std::string, std::deque<TrafficSample>>;  // by the port's identity

// Keeps the last minutes of each port's traffic. It uses the collections that are made anyway, and
// so costs no read.
class TrafficLog {
 public:
  static constexpr Duration span = 10min;

  void add(const Snapshot& snapshot);
  Traffic recent();

 private:
  std::mutex mutex_;
  Traffic traffic_;
  std::optional<Duration> added_at_;
};

}  // namespace ibmedic
