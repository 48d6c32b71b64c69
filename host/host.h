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
  // A capture does not keep these.
  std::uint64_t links = 0;
  unsigned permissions = 0;
  unsigned group = 0;

  bool operator==(const FileStatus&) const = default;
};

class OpenFile {
 public:
  virtual ~OpenFile() = default;
  // Returns fewer than `size` bytes only at the end of the file.
  virtual Result<std::string> read_at(std::uint64_t offset, std::size_t size) = 0;
  Result<std::string> read_all(std::size_t limit);
  // Calls `visit` for each line that is not empty. Only a small part of the file is in memory at a
  // time.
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

// A sysfs directory whose files are read again and again. It keeps them open, which costs the
// driver nothing and saves looking up each path again. Only one thread may use it at a time.
class HeldDirectory {
 public:
  virtual ~HeldDirectory() = default;

  virtual const std::string& path() const = 0;
  // Call before each round of reads. True when the directory is new or its entries changed.
  virtual Result<bool> refresh() = 0;
  // Returns a number that changes when the directory is removed and made again.
  virtual std::uint64_t identity() const = 0;
  virtual Result<Strings> list() = 0;
  // The returned text is valid until this thread reads from any held directory again.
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

  // Opens the file and returns what the extractor takes from it. A capture stores only that, which
  // keeps secrets and large files out of it.
  virtual Result<std::string> extract(const std::string& path, const Extractor& extractor) = 0;
  Result<std::string> read(const std::string& path, std::size_t limit = attribute_limit);

  // Returns the names in natural order, with mlx5_2 before mlx5_10.
  virtual Result<Strings> list(const std::string& path) = 0;
  virtual Result<std::string> read_link(const std::string& path) = 0;
  // Follows links. Do not use it under /sys/class/infiniband, because the fabric simulator does not
  // answer stat() there.
  virtual Result<FileStatus> status(const std::string& path) = 0;
  // By default nothing stays open, and every read goes through the calls above.
  virtual std::unique_ptr<HeldDirectory> hold(const std::string& path);

  // Learns something that is not in a file, by calling `question`. A capture keeps the answer under
  // the topic, and a replay returns it without calling `question`.
  virtual Result<std::string> ask(const std::string& /*topic*/, const Question& question) {
    return question();
  }
  // Works like ask(), for questions to netlink, MADs, verbs and the kernel's log. The answer is
  // absent unless is_live() holds, since the running kernel cannot speak for another root.
  Result<std::string> ask_kernel(const std::string& topic, const Question& question) {
    return ask(topic, [&] { return is_live() ? question() : Error{}; });
  }
  // Whether the node's sysfs is that of the running kernel.
  virtual bool is_live() const { return false; }
  // Whether answers are being recorded or replayed.
  virtual bool keeps_answers() const { return false; }
  // The same node, for a question that reads what no capture may hold. Call it only from inside a
  // question that was passed to ask(), whose answer alone is kept.
  virtual Host& off_the_record() { return *this; }

  // Call these only from inside a question that was passed to ask_kernel().
  virtual Outcome load_mad_library() { return Error{}; }
  // Cause::invalid means that the kernel offers the port, but this container is not given it.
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
// Turns a path of the node into one that this process can open. Links are followed inside the root.
std::string path_in_root(const std::string& rootfs, const std::string& path);

// The clocks of the machine that this process runs on.
Instant system_now();

}  // namespace ibmedic
