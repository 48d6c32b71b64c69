#pragma once

#include "agent/traffic_log.h"
#include "exporter/page/html.h"

namespace ibmedic {

// Draws a small plot with the latest rates beside it. The top of the plot is the link's rate.
Html traffic_plot(const std::deque<TrafficSample>& samples, double line_gbps);

}  // namespace ibmedic
