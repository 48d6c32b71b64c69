#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace ibmedic {

Result<std::string> gzip(std::string_view bytes);

bool is_compressed(std::string_view first_bytes);
// Takes gzip, xz and zstd, told apart by their first bytes. Fails for a result over the limit.
Result<std::string> decompress(std::string_view bytes, std::size_t limit);

}  // namespace ibmedic
