#pragma once

#include "cli/sweep/plan.h"

// The readers behind parse_plan(). Each may give a cable twice, once from each end.
namespace ibmedic::sweep {

constexpr int sweep_json_version = 1;

bool is_ibnetdiscover_output(std::string_view text);
Result<CablePlan> parse_ibnetdiscover_output(std::string_view text);
Result<CablePlan> parse_cable_table(std::string_view text);

// Fails once the plan has too many.
Outcome add_cable(CablePlan& plan, PlannedCable cable);
Error error_at(std::size_t line, const std::string& cause);

}  // namespace ibmedic::sweep
