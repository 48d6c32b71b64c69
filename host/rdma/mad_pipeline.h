#pragma once

#include <chrono>

#include "host/rdma/mad.h"

namespace ibmedic {

// A MadPort may be this too. It splits get() in two, so that one thread can have several queries
// under way. Threads would wake each other for every answer.
class MadPipeline {
 public:
  struct Ticket {
    std::uint32_t id = 0;
    std::chrono::steady_clock::time_point deadline;
  };

  virtual ~MadPipeline() = default;

  virtual Result<Ticket> send(const MadQuery& query, Duration timeout) = 0;
  // It must be called once for each ticket.
  virtual Result<std::string> await(const Ticket& ticket) = 0;
};

}  // namespace ibmedic
