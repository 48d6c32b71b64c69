// Module files are parsed here and not by libkmod, which opens files by itself, so that a capture
// could not hold what it read.
#include "collectors/driver/module_file.h"

#include "host/compression.h"

namespace ibmedic {
namespace {

constexpr std::size_t header_size = 64;  // of the file and of a section alike
constexpr std::size_t section_limit = mebibyte;

std::uint64_t little_endian(std::string_view bytes, std::size_t offset, std::size_t size) {
  std::uint64_t value = 0;
  while (size-- > 0) value = value << 8 | static_cast<unsigned char>(bytes[offset + size]);
  return value;
}

Result<std::string> read_exactly(OpenFile& file, std::uint64_t offset, std::uint64_t size) {
  const Error damaged = invalid("the module is damaged or cut short");
  if (size > 4 * section_limit || offset >> 40 != 0) return damaged;
  auto bytes = file.read_at(offset, size);
  if (bytes && bytes->size() != size) return damaged;
  return bytes;
}

Result<std::string> read_modinfo(OpenFile& file) {
  const auto header = read_exactly(file, 0, header_size);
  if (!header) return header.error();
  if (!header->starts_with("\177ELF\2\1")) return invalid("not a 64-bit little-endian ELF module");
  const std::size_t count = little_endian(*header, 60, 2);
  const std::size_t names_index = little_endian(*header, 62, 2);
  const auto table = read_exactly(file, little_endian(*header, 40, 8), count * header_size);
  if (!table) return table.error();
  if (names_index >= count) return invalid("the module's sections have no names");

  const auto content = [&](std::size_t index) {
    return read_exactly(file, little_endian(*table, index * header_size + 24, 8),
                        little_endian(*table, index * header_size + 32, 8));
  };
  const auto names = content(names_index);
  if (!names) return names.error();
  for (std::size_t index = 0; index < count; ++index) {
    const std::size_t name = little_endian(*table, index * header_size, 4);
    if (name < names->size() && std::string_view(names->c_str() + name) == ".modinfo")
      return content(index);
  }
  return invalid("the module has no .modinfo section");
}

// A signature is appended to the ELF file, and ends with a marker. The file's size is not known, so
// its end is found by bisection.
bool ends_with_signature(OpenFile& file) {
  constexpr std::string_view marker = "~Module signature appended~\n";
  std::uint64_t inside = 0;
  for (std::uint64_t step = std::uint64_t{1} << 30; step > 0; step /= 2) {
    if (!file.read_at(inside + step, 1).or_empty().empty()) inside += step;
  }
  return inside >= marker.size() &&
         file.read_at(inside + 1 - marker.size(), marker.size()).is(marker);
}

Result<std::string> read_module_facts(OpenFile& file) {
  const auto modinfo = read_modinfo(file);
  if (!modinfo) return modinfo.error();
  std::string facts;
  for (const std::string_view entry : split(*modinfo, '\0')) {
    if (entry.starts_with("version=") || entry.starts_with("srcversion=") ||
        entry.starts_with("vermagic=") || entry.starts_with("intree=")) {
      facts += printable(entry) + "\n";
    }
  }
  return facts + (ends_with_signature(file) ? "signed=Y\n" : "signed=N\n");
}

}  // namespace

Result<std::string> extract_module_facts(OpenFile& file) {
  if (!is_compressed(file.read_at(0, 8).or_empty())) return read_module_facts(file);
  const auto bytes = file.read_all(packed_module_limit).then([](const std::string& packed) {
    return decompress(packed, unpacked_module_limit);
  });
  if (!bytes) return bytes.error();
  MemoryFile unpacked(*bytes);
  return read_module_facts(unpacked);
}

Result<std::string> find_fact(std::string_view facts, std::string_view key) {
  for (const std::string_view line : split(facts, '\n')) {
    if (line.starts_with(key) && line.substr(key.size()).starts_with('=')) {
      return std::string(trim(line.substr(key.size() + 1)));
    }
  }
  return {};
}

}  // namespace ibmedic
