#include "host/state_file.h"

#include <fmt/core.h>

namespace ibmedic {

Result<Json> open_and_migrate(std::string_view text, int version,
                              const std::vector<Migration>& migrations) {
  auto document = stored::open_document(text, version);
  if (!document) return document;
  for (std::int64_t from = *(*document)["version"].integer(); from < version; ++from) {
    // The file itself is sound. Cause::invalid would mark it as damaged, and let it be replaced.
    if (from > std::ssize(migrations))
      return failure(fmt::format("this ibmedic cannot read format version {}", from));
    document = migrations[from - 1](*document);
    if (!document)
      return invalid(fmt::format("in format version {}: {}", from, document.error().message));
  }
  return document;
}

Result<std::string> rename_without_overwriting(const std::string& path, const std::string& suffix) {
  std::string kept = path + suffix;
  for (int number = 2; file_stamp(kept) != 0; ++number)
    kept = fmt::format("{}{}.{}", path, suffix, number);
  if (const Outcome moved = rename_file(path, kept); !moved) return moved.error();
  return kept;
}

}  // namespace ibmedic
