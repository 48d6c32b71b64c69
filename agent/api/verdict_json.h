#pragma once

#include <string_view>

#include "base/json.h"
#include "model/finding.h"

// Writes and parses the verdict that `ibmedic check --format json` prints.
namespace ibmedic {

Json to_json(const Assessment& assessment);
Result<Assessment> parse_assessment(std::string_view text);

}  // namespace ibmedic
