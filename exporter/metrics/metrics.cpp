#include "exporter/metrics/families.h"

namespace ibmedic {
namespace {

struct Source {
  std::string_view collector;
  void (*add)(const Snapshot& snapshot, Exposition& out);
};

constexpr Source sources[] = {
    {"infiniband", add_infiniband_metrics},
    {"infiniband", add_counter_metrics},
    {"driver", add_driver_metrics},
    {"ipoib", add_ipoib_metrics},
    {"extension", add_extension_metrics},
    {"pci", add_pci_metrics},
    {"kernel_log", add_kernel_log_metrics},
    {"azure", add_azure_metrics},
    {"mad", add_fabric_metrics},
    {"verbs", add_verbs_metrics},
    {"rdma_netlink", add_resource_metrics},
    {"infiniband", add_performance_counter_metrics},
    {"pci", add_windows_card_metrics},
    {"services", add_services_metrics},
};

}  // namespace

std::vector<LabelledPort> labelled_ports(const Snapshot& snapshot) {
  std::vector<LabelledPort> ports;
  for (const Device& device : snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty())
      ports.push_back({device.name, std::to_string(port.number), port});
  }
  return ports;
}

void add_metrics(const Report& report, const MetricsRequest& request, Exposition& out) {
  for (const Source& source : sources) {
    if (!contains(request.left_out, source.collector)) source.add(report.snapshot, out);
  }
  if (request.node_exporter_names && !contains(request.left_out, "infiniband"))
    add_node_exporter_metrics(report.snapshot, out);
  add_health_metrics(report, out);
  add_healing_metrics(report, out);
  add_program_metrics(report, request, out);
}

std::string render_metrics(const Report& report, const MetricsRequest& request) {
  Exposition out;
  add_metrics(report, request, out);
  return out.finish();
}

}  // namespace ibmedic
