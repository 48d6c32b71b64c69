#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/report.h"
#include "exporter/metrics/exposition.h"

namespace ibmedic {

struct MetricsRequest {
  Strings left_out;  // collectors
  bool node_exporter_names = false;
  std::optional<ServerFacts> server;
};

void add_metrics(const Report& report, const MetricsRequest& request, Exposition& out);
std::string render_metrics(const Report& report, const MetricsRequest& request);

}  // namespace ibmedic
