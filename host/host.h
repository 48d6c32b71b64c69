#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "host/rdma/mad.h"

namespace ibmedic {

// The kernel never gives more than a page for an attribute.
constexpr std::size_t attribute_limit = 4096;
constexpr std::size_t directory_limit = 65536;
constexpr std::size_t mebibyte = std::size_t{1} << 20;

struct FileStatus {
  bool is_directory = false;
  std::uint64_t size = 0;
  WallTime modified{};

  bool operator==(const FileStatus&) const = default;
};

class OpenFile {
 public:
  virtual ~OpenFile() = default;
  // Fewer bytes come back only at the end of the file.
  virtual Result<std::string> read_at(std::uint64_t offset, std::size_t size) = 0;
  Result<std::string> read_all(std::size_t limit);
  // For a large file: only a small part of it is in memory at a time.
  Outcome for_each_line(std::size_t limit, const std::function<void(std::string_view)>& visit);
};

class MemoryFile : public OpenFile {
 public:
  explicit MemoryFile(std::string_view bytes) : bytes_(bytes) {}
  Result<std::string> read_at(std::uint64_t offset, std::size_t size) override {
    return std::string(bytes_.substr(std::min<std::uint64_t>(offset, bytes_.size()), size));
  }

 private:
  std::string_view bytes_;
};

// A directory of attributes that are read at every collection. It keeps them open, which costs
// the driver nothing and saves a path walk for each. One thread may use it at a time.
class HeldDirectory {
 public:
  virtual ~HeldDirectory() = default;

  // Call before each round of reads. True when the directory is new or its entries changed.
  virtual Result<bool> refresh() = 0;
  // Differs once the directory was removed and made again.
  virtual std::uint64_t identity() const = 0;
  virtual Result<Strings> list() = 0;
  // The view holds until the next read.
  virtual Result<std::string_view> read(const std::string& name) = 0;
};

// The node, as collectors see it. Paths are the node's own ("/sys/class/infiniband"), wherever
// its files are mounted or recorded. Every error names its path. Safe to use from many threads.
class Host {
 public:
  using Extractor = std::function<Result<std::string>(OpenFile&)>;
  using Question = std::function<Result<std::string>()>;

  virtual ~Host() = default;

  virtual Instant now() = 0;

  // Only what the extractor returns leaves the file. A capture stores that and nothing else,
  // which keeps secrets and bulk out of it.
  virtual Result<std::string> extract(const std::string& path, const Extractor& extractor) = 0;
  Result<std::string> read(const std::string& path, std::size_t limit = attribute_limit);

  // In natural order.
  virtual Result<Strings> list(const std::string& path) = 0;
  virtual Result<std::string> read_link(const std::string& path) = 0;
  // Follows links. Not for /sys/class/infiniband, where the fabric simulator does not answer it.
  virtual Result<FileStatus> status(const std::string& path) = 0;
  // By default nothing stays open, and every read goes through the calls above.
  virtual std::unique_ptr<HeldDirectory> hold(const std::string& path);

  // For what is no file. A capture keeps the answer under the topic, and a replay gives that back
  // without asking.
  virtual Result<std::string> ask(const std::string& /*topic*/, const Question& question) {
    return question();
  }
  // As ask(), for netlink, MADs, verbs and the kernel's log. Absent unless the node is live.
  Result<std::string> ask_kernel(const std::string& topic, const Question& question) {
    return ask(topic, [&] { return is_live() ? question() : Error{}; });
  }
  // Whether the node's sysfs is that of the running kernel.
  virtual bool is_live() const { return false; }
  // Whether answers are being recorded or replayed.
  virtual bool keeps_answers() const { return false; }

  // Only for a question to ask_kernel().
  virtual Outcome load_mad_library() { return Error{}; }
  virtual Result<std::unique_ptr<MadPort>> open_mad_port(const std::string& /*device*/,
                                                         unsigned /*port*/) {
    return {};
  }
};

struct HostPaths {
  std::string rootfs = "/";
  std::string sysfs;   // empty: under rootfs
  std::string procfs;  // empty: under rootfs
};

std::shared_ptr<Host> open_local_host(const HostPaths& paths);
// Where a path of the node is for this process, with links followed inside the root.
std::string path_in_root(const std::string& rootfs, const std::string& path);

// The clocks of the machine that this process runs on.
Instant system_now();

}  // namespace ibmedic
