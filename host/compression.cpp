#include "host/compression.h"

#include <fmt/core.h>
#include <libdeflate.h>

#include <memory>
#include <mutex>

#include "host/unpackers.h"

namespace ibmedic {
namespace {

Unpacked unpack_gzip(std::string_view packed, char* out, std::size_t& size) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) return Unpacked::damaged;
  const auto result =
      libdeflate_gzip_decompress(state.get(), packed.data(), packed.size(), out, size, &size);
  if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return Unpacked::needs_room;
  return result == LIBDEFLATE_SUCCESS ? Unpacked::whole : Unpacked::damaged;
}

Unpacker unpacker_for(std::string_view bytes) {
  return bytes.starts_with("\x1F\x8B") ? unpack_gzip : module_unpacker_for(bytes);
}

}  // namespace

Result<std::string> gzip(std::string_view bytes) {
  // This uses the fastest level, since metrics are so repetitive that higher levels gain little.
  // The compressor's state takes a few hundred KiB, so all threads share one and it is kept.
  static auto* const state = libdeflate_alloc_compressor(1);
  static std::mutex in_use;
  if (state == nullptr) return failure("out of memory");
  const std::lock_guard lock(in_use);
  // The buffer is not zeroed, so the large part of it that is never written does not become
  // resident.
  const std::size_t room = libdeflate_gzip_compress_bound(state, bytes.size());
  const auto packed = std::make_unique_for_overwrite<char[]>(room);
  return std::string(packed.get(), libdeflate_gzip_compress(state, bytes.data(), bytes.size(),
                                                            packed.get(), room));
}

bool is_compressed(std::string_view first_bytes) { return unpacker_for(first_bytes) != nullptr; }

Result<std::string> decompress(std::string_view bytes, std::size_t limit) {
  const Unpacker unpack = unpacker_for(bytes);
  if (unpack == nullptr) return invalid("not a gzip, xz or zstd file");
  for (std::size_t room = std::min(limit, bytes.size() * 6);; room = std::min(limit, room * 2)) {
    std::string out(room, '\0');
    std::size_t size = room;
    const Unpacked result = unpack(bytes, out.data(), size);
    if (result == Unpacked::damaged) return invalid("the compressed data is damaged or cut short");
    if (result == Unpacked::whole) {
      out.resize(size);
      return out;
    }
    if (room == limit)
      return invalid(fmt::format("it unpacks to more than the limit of {} MiB", limit >> 20));
  }
}

}  // namespace ibmedic
