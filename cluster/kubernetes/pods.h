#pragma once

#include "base/json.h"
#include "cluster/settings.h"

// Which pods a drain waits for.
namespace ibmedic::kubernetes {

bool is_job(const Json& pod, const KubernetesSettings& settings);

// Each returns the text if it is well formed: "NAMESPACE/NAME" with "*" for any letters, and a
// label selector such as "app=proxy,tier!=batch,!owner".
Result<std::string> checked_pod_pattern(const std::string& text);
Result<std::string> checked_label_selector(const std::string& text);

}  // namespace ibmedic::kubernetes
