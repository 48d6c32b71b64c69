#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <ctime>

#include "host/host.h"
#include "host/linux/descriptor.h"
#include "host/linux/held_directory.h"
#include "host/linux/node_root.h"

namespace ibmedic {
namespace {

std::string without_final_slash(std::string path) {
  while (path.ends_with('/')) path.pop_back();
  return path;
}

bool is_under(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || path[directory.size()] == '/');
}

// Whether the path is the same sysfs as this process's /sys. Each network namespace has a sysfs of
// its own, so this also means that netlink and the files describe the same interfaces.
bool is_live_sysfs(const std::string& path) {
  struct statfs filesystem {};
  struct stat given {};
  struct stat own {};
  return ::statfs(path.c_str(), &filesystem) == 0 && filesystem.f_type == SYSFS_MAGIC &&
         ::stat(path.c_str(), &given) == 0 && ::stat("/sys", &own) == 0 &&
         given.st_dev == own.st_dev;
}

class LocalHost : public Host {
 public:
  explicit LocalHost(const HostPaths& paths)
      : root_(without_final_slash(paths.rootfs)),
        sysfs_(paths.sysfs.empty() ? root_.path() + "/sys" : without_final_slash(paths.sysfs)),
        procfs_(paths.procfs.empty() ? root_.path() + "/proc" : without_final_slash(paths.procfs)),
        live_(is_live_sysfs(sysfs_)) {}

  Instant now() override { return system_now(); }

  Result<std::string> extract(const std::string& path, const Extractor& extractor) override {
    return extract_file(locate(path), path, extractor);
  }

  Result<Strings> list(const std::string& path) override {
    return list_directory(locate(path), path);
  }

  Result<std::string> read_link(const std::string& path) override {
    const auto slash = path.rfind('/');
    return read_link_text(locate(path.substr(0, slash)) + path.substr(slash), path);
  }

  Result<FileStatus> status(const std::string& path) override {
    struct stat status {};
    if (::stat(locate(path).c_str(), &status) < 0) return system_error(path);
    return FileStatus{.is_directory = S_ISDIR(status.st_mode),
                      .size = static_cast<std::uint64_t>(status.st_size),
                      .modified = WallTime(std::chrono::seconds(status.st_mtim.tv_sec) +
                                           Duration(status.st_mtim.tv_nsec / 1'000'000)),
                      .links = status.st_nlink,
                      .permissions = status.st_mode & 0777,
                      .group = status.st_gid};
  }

  std::unique_ptr<HeldDirectory> hold(const std::string& path) override {
    return hold_directory(locate(path), path);
  }

  bool is_live() const override { return live_; }

  Outcome load_mad_library() override { return load_libibumad(); }
  Result<std::unique_ptr<MadPort>> open_mad_port(const std::string& device,
                                                 unsigned port) override {
    return open_kernel_mad_port(device, port);
  }

 private:
  std::string locate(const std::string& path) {
    // The links under /sys and /proc are relative, so the kernel follows them correctly in any
    // root.
    if (is_under(path, "/sys")) return sysfs_ + path.substr(4);
    if (is_under(path, "/proc")) return procfs_ + path.substr(5);
    return root_.path().empty() ? path : root_.resolve(path);
  }

  NodeRoot root_;
  std::string sysfs_;
  std::string procfs_;
  bool live_;
};

}  // namespace

std::shared_ptr<Host> open_local_host(const HostPaths& paths) {
  return std::make_shared<LocalHost>(paths);
}

std::string path_in_root(const std::string& rootfs, const std::string& path) {
  return NodeRoot(without_final_slash(rootfs)).resolve(path);
}

Instant system_now() {
  timespec since_boot{};
  ::clock_gettime(CLOCK_BOOTTIME, &since_boot);
  return {
      .wall = std::chrono::floor<Duration>(std::chrono::system_clock::now()),
      .steady = std::chrono::seconds(since_boot.tv_sec) + Duration(since_boot.tv_nsec / 1'000'000)};
}

}  // namespace ibmedic
