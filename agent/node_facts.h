#pragma once

#include "agent/report.h"

namespace ibmedic {

// Returns what healing needs to know to tell whether a remedy can help this node.
NodeFacts node_facts_of(const Report& report);

// Returns the expectations as the IBMEDIC_EXPECT_* variables of a hook.
Strings expectation_variables(const Expectations& expect);

}  // namespace ibmedic
