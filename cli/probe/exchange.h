#pragma once

#include <memory>
#include <string>

#include "host/net/stream.h"
#include "host/rdma/verbs.h"

// The test between two queue pairs. Both ends run the same steps, and keep in step over a stream.
namespace ibmedic {

struct Measurement {
  // The name of the other end's port.
  std::string other_end;
  double latency_microseconds = 0;
  double gbps = 0;
  double other_ends_gbps = 0;  // It is 0 if the other end is of a release that does not tell.
};

// The leader starts each step, and the follower answers.
enum class Role { leader, follower };

// How much memory each end registers.
constexpr std::size_t probe_words = 32 * 1024 + 16;

// Fails if the partitions keep two ports with these P_Keys apart. A key of 0 is not known.
Outcome check_partitions(unsigned own_pkey, unsigned other_pkey);

// An error with Cause::failed means that RDMA does not work. Any other cause means that the test
// could not be made.
Result<Measurement> run_exchange(Role role, LineStream& stream, const std::string& own_name,
                                 const Result<std::unique_ptr<RcQueue>>& queue, unsigned pkey = 0);

}  // namespace ibmedic
