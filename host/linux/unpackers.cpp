#include "host/unpackers.h"

#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <cstdint>
#include <utility>

namespace ibmedic {
namespace {

Unpacked unpack_xz(std::string_view packed, char* out, std::size_t& size) {
  std::uint64_t memory_limit = 128 << 20;
  std::size_t read = 0;
  const std::size_t room = std::exchange(size, 0);
  const auto result = lzma_stream_buffer_decode(
      &memory_limit, 0, nullptr, reinterpret_cast<const std::uint8_t*>(packed.data()), &read,
      packed.size(), reinterpret_cast<std::uint8_t*>(out), &size, room);
  if (result == LZMA_BUF_ERROR) return Unpacked::needs_room;
  return result == LZMA_OK ? Unpacked::whole : Unpacked::damaged;
}

Unpacked unpack_zstd(std::string_view packed, char* out, std::size_t& size) {
  size = ZSTD_decompress(out, size, packed.data(), packed.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return Unpacked::needs_room;
  return ZSTD_isError(size) != 0 ? Unpacked::damaged : Unpacked::whole;
}

}  // namespace

Unpacker module_unpacker_for(std::string_view bytes) {
  if (bytes.starts_with("\xFD"
                        "7zXZ"))
    return unpack_xz;
  if (bytes.starts_with("\x28\xB5\x2F\xFD")) return unpack_zstd;
  return nullptr;
}

}  // namespace ibmedic
