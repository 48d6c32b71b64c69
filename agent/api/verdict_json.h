#pragma once

#include <string_view>

#include "base/json.h"
#include "model/finding.h"

// Writes and parses the verdict that `ibmedic check --format json` prints.
namespace ibmedic {

Json to_json(const Assessment& assessment);
Result<Assessment> parse_assessment(std::string_view text);

// These are the two steps of parse_assessment(), for a reader that wants more of the document.
Result<Json> open_verdict(std::string_view text);
Result<Assessment> assessment_of(const Json& verdict);

}  // namespace ibmedic
