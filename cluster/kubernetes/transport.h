#pragma once

#include <functional>
#include <memory>

#include "base/json.h"
#include "cluster/client.h"

namespace ibmedic {
namespace kubernetes {

struct Reply {
  int status = 0;
  Json body;  // null if it is not JSON
  WallTime server_time{};
  Duration retry_after{};
};

// All that the client needs of the world around it.
struct Transport {
  std::function<Result<Reply>(std::string_view method, const std::string& path, const Json& body)>
      send;
  std::function<std::string()> own_namespace;
  // Waits for about this long, before a write that lost a race is tried again.
  std::function<void(Duration)> back_off;
};

// Acts as the pod's service account.
Transport https_transport(const KubernetesSettings& settings);

}  // namespace kubernetes

std::unique_ptr<SchedulerClient> make_kubernetes_client(const ClusterSettings& settings,
                                                        kubernetes::Transport transport);

}  // namespace ibmedic
