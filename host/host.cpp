#include "host/host.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

class UnheldDirectory : public HeldDirectory {
 public:
  UnheldDirectory(Host& host, std::string path) : host_(host), path_(std::move(path)) {}

  const std::string& path() const override { return path_; }
  Result<bool> refresh() override {
    auto names = host_.list(path_);
    const bool changed = names != names_;
    names_ = std::move(names);
    if (!names_) return names_.error();
    return changed;
  }
  std::uint64_t identity() const override { return 0; }
  Result<Strings> list() override { return names_; }

  Result<std::string_view> read(const std::string& name) override {
    content_ = host_.read(path_ + "/" + name);
    if (!content_) return content_.error();
    return std::string_view(*content_);
  }

 private:
  Host& host_;
  std::string path_;
  Result<Strings> names_;
  Result<std::string> content_;
};

Error too_large(std::size_t limit) {
  return invalid(limit > mebibyte ? fmt::format("larger than the limit of {} MiB", limit / mebibyte)
                                  : fmt::format("larger than the limit of {} KiB", limit / 1024));
}

}  // namespace

Result<std::string> OpenFile::read_all(std::size_t limit) {
  auto content = read_at(0, limit + 1);
  if (content && content->size() > limit) return too_large(limit);
  return content;
}

Outcome OpenFile::for_each_line(std::size_t limit,
                                const std::function<void(std::string_view)>& visit) {
  constexpr std::size_t chunk_size = 65536;
  std::string rest;
  for (std::size_t offset = 0;; offset += chunk_size) {
    const auto chunk = read_at(offset, chunk_size);
    if (!chunk) return chunk.error();
    if (offset + chunk->size() > limit) return too_large(limit);
    rest += *chunk;
    const bool last = chunk->size() < chunk_size;
    const std::size_t whole = last ? rest.size() : rest.rfind('\n') + 1;
    for (const std::string_view line : split(std::string_view(rest).substr(0, whole), '\n')) {
      if (!line.empty()) visit(line);
    }
    if (last) return done;
    rest.erase(0, whole);
  }
}

Result<std::string> Host::read(const std::string& path, std::size_t limit) {
  auto content = extract(path, [limit](OpenFile& file) { return file.read_all(limit); });
  // A replay gives what the capture holds, and does not run the extractor.
  if (content && content->size() > limit) return too_large(limit).within(path);
  return content;
}

std::unique_ptr<HeldDirectory> Host::hold(const std::string& path) {
  return std::make_unique<UnheldDirectory>(*this, path);
}

}  // namespace ibmedic
