#include "exporter/metrics/families.h"

namespace ibmedic {
namespace {

// The sections of a scrape, in their order.
enum class ScrapeSection { ports, software, cards, surroundings };

struct Source {
  std::string_view collector;
  AddMetrics* add;
  ScrapeSection section;
};

constexpr Source sources[] = {
#define COLLECTOR_ROW(name, on_linux, on_windows, metrics, section, ...) \
  {#name, metrics, ScrapeSection::section},
#include "collectors/list.def"
#undef COLLECTOR_ROW
};

}  // namespace

void no_metrics(const Snapshot& /*snapshot*/, Exposition& /*out*/) {}

std::vector<LabelledPort> labelled_ports(const Snapshot& snapshot) {
  std::vector<LabelledPort> ports;
  for (const Device& device : snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty())
      ports.push_back({device.name, std::to_string(port.number), port});
  }
  return ports;
}

void add_metrics(const Report& report, const MetricsRequest& request, Exposition& out) {
  using enum ScrapeSection;
  for (const ScrapeSection section : {ports, software, cards, surroundings}) {
    for (const Source& source : sources) {
      if (source.section == section && !contains(request.left_out, source.collector))
        source.add(report.snapshot, out);
    }
  }
  if (request.node_exporter_names && !contains(request.left_out, "infiniband"))
    add_node_exporter_metrics(report.snapshot, out);
  if (!contains(request.left_out, "infiniband")) add_port_group_metrics(report, out);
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
