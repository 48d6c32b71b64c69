#pragma once

#include "exporter/metrics/metrics.h"

// Each declares all of its families, whatever the snapshot holds: the reference page is made from
// the declarations.
namespace ibmedic {

void add_infiniband_metrics(const Snapshot& snapshot, Exposition& out);
void add_counter_metrics(const Snapshot& snapshot, Exposition& out);
void add_node_exporter_metrics(const Snapshot& snapshot, Exposition& out);
void add_driver_metrics(const Snapshot& snapshot, Exposition& out);
void add_ipoib_metrics(const Snapshot& snapshot, Exposition& out);
void add_extension_metrics(const Snapshot& snapshot, Exposition& out);
void add_pci_metrics(const Snapshot& snapshot, Exposition& out);
void add_kernel_log_metrics(const Snapshot& snapshot, Exposition& out);
void add_azure_metrics(const Snapshot& snapshot, Exposition& out);
void add_fabric_metrics(const Snapshot& snapshot, Exposition& out);
void add_verbs_metrics(const Snapshot& snapshot, Exposition& out);
void add_resource_metrics(const Snapshot& snapshot, Exposition& out);
void add_performance_counter_metrics(const Snapshot& snapshot, Exposition& out);
void add_windows_card_metrics(const Snapshot& snapshot, Exposition& out);
void add_services_metrics(const Snapshot& snapshot, Exposition& out);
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
