#pragma once

#include <string_view>

#include "base/json.h"
#include "model/finding.h"

// The JSON of `check`.
namespace ibmedic {

Json to_json(const Assessment& assessment);
Result<Assessment> parse_assessment(std::string_view text);

}  // namespace ibmedic
