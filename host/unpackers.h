#pragma once

#include <cstddef>
#include <string_view>

namespace ibmedic {

enum class Unpacked { whole, needs_room, damaged };
// Each sets `size` to what it wrote.
using Unpacker = Unpacked (*)(std::string_view packed, char* out, std::size_t& size);

// For xz and zstd, which only kernel modules come in. Null for anything else.
Unpacker module_unpacker_for(std::string_view bytes);

}  // namespace ibmedic
