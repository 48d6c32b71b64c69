#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "exporter/loop/report.h"
#include "exporter/metrics/exposition.h"

namespace ibmedic {

// Facts about a running server.
struct ServerFacts {
  bool reload_succeeded = true;
  WallTime config_loaded_at{};
  bool with_process_metrics = true;
  std::optional<bool> cluster_in_step;
};

struct MetricsRequest {
  Strings left_out;  // collectors
  bool node_exporter_names = false;
  std::optional<ServerFacts> server;
};

void add_metrics(const Report& report, const MetricsRequest& request, Exposition& out);
std::string render_metrics(const Report& report, const MetricsRequest& request);

}  // namespace ibmedic
