#pragma once

#include "agent/options.h"
#include "model/finding.h"

namespace ibmedic {

// Reads the node anew, far ends and cables included, and judges it for `check --acceptance`. Only
// the usual verdict reaches the incidents, so the stricter one drains no node.
Assessment look_for_acceptance(const Options& options, const Config& config,
                               const Strings& may_be_unseen);

}  // namespace ibmedic
