#pragma once

#include <string>
#include <string_view>

#include "host/host.h"
#include "model/extension.h"

namespace ibmedic {

// Reduces an extension's <n>.status, or the agent's HandlerStatus, to "<status> <code>". The
// messages beside them can hold tokens and go no further. More lenient than the agent: it takes a
// BOM, UTF-16, text in another code page, a bare object, any case, and a code in quotes.
Result<std::string> extract_status(OpenFile& file);

struct StatusLine {
  std::string status;
  Reading<std::int64_t> code;
};
StatusLine parse_status_line(std::string_view line);

}  // namespace ibmedic
