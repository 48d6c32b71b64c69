#include "model/workload.h"

namespace ibmedic {

Strings workloads_on(const Snapshot& /*snapshot*/, std::string_view /*device*/) { return {}; }

}  // namespace ibmedic
