#pragma once

#include "cluster/kubernetes/node.h"

// The taint for a fault. A node enters itself in a shared ConfigMap before it sets its taint. Of
// two writes that race only one succeeds, so the fleet never exceeds cluster.max_excluded.
namespace ibmedic::kubernetes {

// Cause::denied means that the list is full.
Outcome add_taint(Api& api, OwnNode& node);
Outcome remove_taint(Api& api, OwnNode& node);
// Does the same where the list is gone.
Outcome drop_taint(OwnNode& node);

}  // namespace ibmedic::kubernetes
