#pragma once

#include "exporter/metrics/metrics.h"

// Each function declares all of its metric families, whatever the snapshot holds, because the
// reference page is made from the declarations.
namespace ibmedic {

using AddMetrics = void(const Snapshot& snapshot, Exposition& out);

#define COLLECTOR_ROW(name, on_linux, on_windows, metrics, ...) AddMetrics metrics;
#include "collectors/list.def"
#undef COLLECTOR_ROW

// These are parts of the above that have a file of their own.
AddMetrics add_counter_metrics, add_performance_counter_metrics, add_windows_card_metrics;

AddMetrics add_node_exporter_metrics;
void add_port_group_metrics(const Report& report, Exposition& out);
void add_health_metrics(const Report& report, Exposition& out);
void add_healing_metrics(const Report& report, Exposition& out);
void add_program_metrics(const Report& report, const MetricsRequest& request, Exposition& out);

struct LabelledPort {
  std::string_view device;
  std::string number;
  const Port& port;
};
std::vector<LabelledPort> labelled_ports(const Snapshot& snapshot);

constexpr double bytes_per_gigabit = 125e6;

}  // namespace ibmedic
