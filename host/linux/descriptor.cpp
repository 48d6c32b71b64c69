#include "host/linux/descriptor.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <climits>
#include <system_error>

namespace ibmedic {
namespace {

class DescriptorFile : public OpenFile {
 public:
  explicit DescriptorFile(int descriptor) : descriptor_(descriptor) {}

  Result<std::string> read_at(std::uint64_t offset, std::size_t size) override {
    // A pipe cannot seek, and a config may come through one.
    if (offset != position_ && ::lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) {
      return system_error("cannot seek");
    }
    position_ = offset;
    std::string content;
    while (content.size() < size) {
      char chunk[4 * attribute_limit];
      const ssize_t count =
          ::read(descriptor_, chunk, std::min(sizeof chunk, size - content.size()));
      if (count == 0) break;
      if (count > 0) content.append(chunk, static_cast<std::size_t>(count));
      if (count < 0 && !may_try_again()) return system_error("cannot read");
    }
    position_ += content.size();
    return content;
  }

 private:
  // The file was opened without blocking. At the first EAGAIN this makes it blocking, so that a
  // pipe which still has a writer is read to its end.
  bool may_try_again() {
    if (errno != EAGAIN || std::exchange(blocks_, true)) return errno == EINTR;
    return ::fcntl(descriptor_, F_SETFL, 0) == 0;
  }

  int descriptor_;
  bool blocks_ = false;
  std::uint64_t position_ = 0;
};

}  // namespace

void Descriptor::close() {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

Error system_error(std::string_view subject, int number) {
  Cause cause = Cause::failed;
  if (number == ENOENT || number == ENOTDIR) cause = Cause::absent;
  if (number == EACCES || number == EPERM) cause = Cause::denied;
  if (number == ETIMEDOUT) cause = Cause::timed_out;
  return {cause, std::string(subject).append(": ").append(std::generic_category().message(number))};
}

// The flags must be constants. Otherwise _FORTIFY_SOURCE calls another function in place of open(),
// which the fabric simulator does not intercept.
Descriptor open_for_reading(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
}

Descriptor open_for_reading(const Descriptor& directory, const std::string& name) {
  return Descriptor(
      ::openat(directory.get(), name.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
}

Descriptor open_directory(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY));
}

Result<std::string> extract_file(const std::string& path, std::string_view shown_as,
                                 const Host::Extractor& extractor) {
  const Descriptor descriptor = open_for_reading(path);
  if (!descriptor) return system_error(shown_as);
  DescriptorFile file(descriptor.get());
  auto content = extractor(file);
  if (!content) return content.error().within(shown_as);
  return content;
}

Result<Strings> list_directory(const std::string& path, std::string_view shown_as) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(path.c_str()), ::closedir);
  if (!directory) return system_error(shown_as);
  Strings names;
  for (errno = 0; const dirent* entry = ::readdir(directory.get()); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
    if (names.size() > directory_limit) {
      return invalid(fmt::format("{}: more than {} entries", shown_as, directory_limit));
    }
  }
  if (errno != 0) return system_error(shown_as);
  std::sort(names.begin(), names.end(), natural_less);
  return names;
}

Result<std::string> read_link_text(const std::string& path, std::string_view shown_as) {
  char target[PATH_MAX];
  const ssize_t length = ::readlink(path.c_str(), target, sizeof target);
  if (length >= 0) return std::string(target, static_cast<std::size_t>(length));
  // EINVAL means that the file exists but is not a link, so the link counts as absent.
  return system_error(shown_as, errno == EINVAL ? ENOENT : errno);
}

bool read_exactly(int descriptor, void* start, std::size_t size) {
  for (std::size_t received = 0; received < size;) {
    const ssize_t count = ::read(descriptor, static_cast<char*>(start) + received, size - received);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    received += static_cast<std::size_t>(count);
  }
  return true;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace ibmedic
