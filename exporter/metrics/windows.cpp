#include <fmt/core.h>

#include "exporter/metrics/families.h"

namespace ibmedic {
namespace {

struct ActivityCounter {
  std::string_view counter;
  std::string_view metric;
};

constexpr ActivityCounter activity_counters[] = {
    {"RDMA Active Connections", "ib_rdma_connections"},
    {"RDMA Accepted Connections", "ib_rdma_accepted_connections_total"},
    {"RDMA Initiated Connections", "ib_rdma_initiated_connections_total"},
    {"RDMA Failed Connection Attempts", "ib_rdma_failed_connection_attempts_total"},
    {"RDMA Connection Errors", "ib_rdma_connection_errors_total"},
    {"RDMA Completion Queue Errors", "ib_rdma_completion_queue_errors_total"},
    {"RDMA Inbound Bytes/sec", "ib_rdma_receive_bytes_total"},
    {"RDMA Outbound Bytes/sec", "ib_rdma_transmit_bytes_total"},
    {"RDMA Inbound Frames/sec", "ib_rdma_receive_frames_total"},
    {"RDMA Outbound Frames/sec", "ib_rdma_transmit_frames_total"},
};

}  // namespace

void add_performance_counter_metrics(const Snapshot& snapshot, Exposition& out) {
  const PerformanceCounters& counters = snapshot.performance_counters.or_empty();
  auto present = out.gauge("ib_pdh_set_present", {"set"},
                           "On Windows, 1 if the set of performance counters is there.");
  for (const auto& [set, is_there] : counters.sets) present.add({set}, is_there ? 1 : 0);
  for (const auto& [counter, metric] : activity_counters) {
    auto family =
        out.family(metric, metric.ends_with("_total") ? MetricType::counter : MetricType::gauge,
                   {"adapter"}, fmt::format("On Windows, the raw value of {}.", counter));
    for (const auto& [adapter, values] : counters.rdma_activity) {
      if (const auto value = values.find(loose_name(counter)); value != values.end())
        family.add({adapter}, static_cast<double>(value->second));
    }
  }
}

void add_windows_card_metrics(const Snapshot& snapshot, Exposition& out) {
  auto problem = out.gauge("ib_card_problem_code", {"pci_address"},
                           "On Windows, Device Manager's code: 0 none, 10 cannot start, 14 needs a "
                           "restart, 22 disabled, 28 no driver, 43 failed.");
  auto driver = out.gauge("ib_card_driver_info", {"pci_address", "line", "version", "provider"},
                          "On Windows, a card's driver. The line is WinOF or WinOF-2.");
  for (const PciFunction& card : snapshot.pci.or_empty()) {
    if (!card.windows || card.filtered_out) continue;
    const CardDriver& own = *card.windows;
    problem.add({card.address}, own.problem);
    if (card.driver)
      driver.add({card.address, own.line, own.version.or_empty().text(), own.provider}, 1);
  }
}

void add_services_metrics(const Snapshot& snapshot, Exposition& out) {
  auto count = out.gauge("ib_nd_providers", {},
                         "On Windows, Network Direct providers in the Winsock catalogue.");
  auto library = out.gauge("ib_nd_provider_library_present", {"provider", "id", "version"},
                           "1 if the provider's DLL exists.");
  auto manager = out.gauge("ib_opensm_service_up", {"service"},
                           "On Windows, 1 if the service of expect.opensm_service runs.");
  const WindowsServices& services = snapshot.services.or_empty();
  if (services.providers) count.add({}, static_cast<double>(services.providers->size()));
  for (const NdProvider& provider : services.providers.or_empty())
    library.add({provider.name, provider.id, std::to_string(provider.version)},
                provider.library_exists);
  if (services.opensm)
    manager.add({services.opensm->name}, services.opensm->state == "running" ? 1 : 0);
}

}  // namespace ibmedic
