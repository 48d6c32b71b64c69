#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"

// Calls into libibverbs. An open device blocks the removal of its driver, so none stays open for
// long.
namespace ibmedic {

class Fields;

// Can be tried again after a failure, since a driver install puts the library back.
Outcome load_libibverbs();

// Returns the device's limits under the empty key, and each port's MTUs in bytes and its violation
// counts under the port's number. The values have libibverbs's names.
Result<std::map<std::string, Counts>> query_verbs_device(const std::string& device);

// What one end of a reliable connection must know of the other.
struct RcAddress {
  unsigned lid = 0;
  std::uint64_t subnet = 0;  // the two halves of the GID
  std::uint64_t interface_id = 0;
  bool needs_grh = false;
  unsigned mtu_code = 0;
  unsigned queue_pair = 0;
  std::uint64_t memory = 0;
  unsigned key = 0;
};
void describe(Fields& fields, RcAddress& address);

// A reliable queue pair, with memory that the other end may read and write.
class RcQueue {
 public:
  enum class Operation { write, read };
  static constexpr int depth = 16;

  virtual ~RcQueue() = default;

  virtual RcAddress address() const = 0;
  virtual std::span<std::uint64_t> memory() = 0;
  virtual Outcome connect(const RcAddress& remote) = 0;

  // Offsets and the size are in words of memory(). At most `depth` may be unfinished.
  virtual Outcome post(Operation operation, std::size_t own, std::size_t remote,
                       std::size_t size) = 0;
  // How many operations have finished since the last call. It does not wait.
  virtual Result<int> poll() = 0;
};

struct RcSettings {
  std::string device;
  unsigned port = 0;
  unsigned gid_index = 0;
  unsigned pkey_index = 0;
  std::size_t words = 0;
  std::vector<unsigned> local_cpus;  // those of the card's NUMA node; empty if that is not known
};
// Also moves the calling thread to the local CPUs, so call it on a thread of its own.
Result<std::unique_ptr<RcQueue>> open_rc_queue(const RcSettings& settings);

}  // namespace ibmedic
