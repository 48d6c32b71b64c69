#pragma once

#include <cstddef>
#include <string_view>

namespace ibmedic {

enum class Unpacked { whole, needs_room, damaged };
// `size` is the room in `out` on the way in, and the number of bytes written on the way out.
using Unpacker = Unpacked (*)(std::string_view packed, char* out, std::size_t& size);

// Returns the unpacker for xz or zstd, which only kernel modules are packed with. For any other
// bytes it returns null.
Unpacker module_unpacker_for(std::string_view bytes);

}  // namespace ibmedic
