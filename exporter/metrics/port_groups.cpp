#include "exporter/metrics/families.h"
#include "health/port_scope.h"

namespace ibmedic {

void add_port_group_metrics(const Report& report, Exposition& out) {
  auto info = out.gauge("ib_port_group_info", {"device", "port", "group"},
                        "The port's group in `expect.port_groups`, or `management` for a port "
                        "that is no cable for jobs. Other ports have no series.");
  for (const Device& device : report.snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty()) {
      const std::string_view group = group_name_of(report.config->health.expect, device, port);
      if (!group.empty()) info.add({device.name, std::to_string(port.number), group}, 1);
    }
  }
}

}  // namespace ibmedic
