#pragma once

#include <string>
#include <string_view>

#include "host/host.h"
#include "model/extension.h"

namespace ibmedic {

// Reduces an extension's <n>.status, or the agent's HandlerStatus, to "<status> <code>". The
// messages in these files can hold tokens, so they are dropped. This is more lenient than Azure's
// agent: it accepts a BOM, UTF-16, another code page, an object that is not in an array, either
// letter case, and a code in quotes.
Result<std::string> extract_status(OpenFile& file);

struct StatusLine {
  std::string status;
  Reading<std::int64_t> code;
};
StatusLine parse_status_line(std::string_view line);

}  // namespace ibmedic
