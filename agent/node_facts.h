#pragma once

#include "agent/report.h"

namespace ibmedic {

// What healing needs of the checks' view of the node.
NodeFacts node_facts_of(const Report& report);

// The expectations, as a hook's variables.
Strings expectation_variables(const Expectations& expect);

}  // namespace ibmedic
