#pragma once

#include <cstdint>

#include "health/node.h"

namespace ibmedic {

// How often the link went down in the window that ends with its last fall, by whichever source
// counts most. Zero once it has been stable for long enough.
std::uint64_t recent_flaps(const Node& node, const PortRecord& record);

// The count of symbol_error from which `link_errors` fires.
std::uint64_t symbol_error_limit(const Node& node, const Rate& rate);

}  // namespace ibmedic
