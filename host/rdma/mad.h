#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "host/rdma/registers.h"

// Sends management datagrams through libibumad. Every query is a Get: this interface cannot express
// a method that would change the fabric.
namespace ibmedic {

using Gid = std::array<std::uint8_t, 16>;

struct MadQuery {
  enum class Target {
    own_port,     // subnet management by directed route, which needs no LID
    neighbour,    // the same, one hop out and then along `onward`
    node_at_lid,  // subnet management by LID
    counters_at_lid,
    registers_at_lid  // NVIDIA's own class, which takes `page` in place of an attribute
  };

  Target target = Target::own_port;
  unsigned attribute = 0;
  unsigned port = 0;  // the port that is asked about
  unsigned lid = 0;
  unsigned pkey_index = 0;  // for counters and registers
  std::optional<Gid> gid;   // for counters: the destination of a global route header (GRH)
  PortRegister page = PortRegister::general_info;
  PortNumbering numbering = PortNumbering::local;
  std::span<const std::uint8_t> onward;  // the port by which the query leaves each switch

  static constexpr std::size_t hop_limit = 63;
};

// The kernel gave EINVAL, which does not say why. The port may demand a GRH, the function may not
// be allowed to send subnet queries, or the firmware may have failed.
inline Error mad_rejected() { return failure("the kernel rejects the query: Invalid argument"); }
// The answer had the status "busy": the agent is there, and asks to be tried later.
inline Error mad_busy() { return failure("it answers that it is busy"); }

// An open port. While it lives, the driver cannot be restarted.
class MadPort {
 public:
  virtual ~MadPort() = default;

  // One try, which gives the attribute's or the register's bytes. Cause::timed_out: no answer came.
  // Cause::absent: this port cannot send such a query. Cause::invalid: the answer is a refusal.
  // Cause::failed: mad_rejected(), mad_busy() or another error of the system.
  virtual Result<std::string> get(const MadQuery& query, Duration timeout) = 0;
};

Result<std::unique_ptr<MadPort>> open_kernel_mad_port(const std::string& device, unsigned port);

// Can be tried again after a failure, since a driver install puts the library back.
Outcome load_libibumad();

}  // namespace ibmedic
