#include "agent/traffic_log.h"

#include "model/counters.h"

namespace ibmedic {
namespace {

constexpr Duration shortest_step = 4s;

}  // namespace

TrafficSample traffic_of(const Port& port, Duration at) {
  return {at, amount_of(*find_standard_counter("port_xmit_data"), port),
          amount_of(*find_standard_counter("port_rcv_data"), port)};
}

std::optional<double> gbps_between(const TrafficSample& before, const TrafficSample& after,
                                   std::optional<double> TrafficSample::*way) {
  if (!(before.*way) || !(after.*way) || after.*way < before.*way || after.at <= before.at)
    return std::nullopt;
  return (*(after.*way) - *(before.*way)) * 8 / to_seconds(after.at - before.at) / 1e9;
}

void TrafficLog::add(const Snapshot& snapshot) {
  const Duration now = snapshot.taken_at.steady;
  const std::lock_guard lock(mutex_);
  if (added_at_ && now - *added_at_ < shortest_step) return;
  added_at_ = now;
  for (const Device& device : snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty())
      traffic_[identity_of(device, port.number)].push_back(traffic_of(port, now));
  }
  std::erase_if(traffic_, [&](const auto& port) { return now - port.second.back().at > span; });
  for (auto& [identity, samples] : traffic_) {
    while (now - samples.front().at > span) samples.pop_front();
  }
}

Traffic TrafficLog::recent() {
  const std::lock_guard lock(mutex_);
  return traffic_;
}

}  // namespace ibmedic
