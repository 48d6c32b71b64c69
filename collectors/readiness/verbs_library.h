#pragma once

#include "host/host.h"
#include "model/readiness.h"

namespace ibmedic {

// Looks at the node's own libibverbs, which need not be the one that this process has loaded. The
// result is absent if the node has none in the usual places.
Reading<VerbsLibrary> find_verbs_library(Host& host);

}  // namespace ibmedic
