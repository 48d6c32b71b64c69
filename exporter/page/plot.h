#pragma once

#include "agent/traffic_log.h"
#include "exporter/page/html.h"

namespace ibmedic {

// A small plot with the latest rates beside it. Its top is the line rate.
Html traffic_plot(const std::deque<TrafficSample>& samples, double line_gbps);

}  // namespace ibmedic
