#pragma once

#include "collectors/fabric/mad_attributes.h"
#include "collectors/reader.h"

namespace ibmedic {

// Asks the node's own port for its state and its counters. No such query leaves the node.
class LocalMads {
 public:
  // The timeout is short because a scrape waits for these queries. A local answer takes well under
  // a millisecond.
  static constexpr Duration timeout = 200ms;

  LocalMads(Files& files, std::string device, unsigned number);

  Reading<PortStatus> read_status(const Round& round);
  // Absent unless the port is active, since the query is sent to its LID.
  Reading<AgentCounters> read_counters(const Round& round, const Device& device, const Port& port);
  // Call after each round of reads.
  void close();
  void forget_failures();

 private:
  // After a query that cannot work or that ran into the timeout, its error is repeated for a while
  // without asking, so that the next collections are not held up.
  struct Rest {
    Error error;
    Duration until{};
    Duration length{};
  };

  Result<std::string> get(const Round& round, const MadQuery& query, Rest& rest);
  Result<std::string> send(MadQuery query);
  Outcome open(const Round& round);

  Files& files_;
  std::string device_;
  unsigned number_;
  std::optional<AgentAbilities> abilities_;
  std::optional<Gid> own_gid_;  // set while the port is known to demand a GRH
  Rest status_rest_;
  Rest counters_rest_;
  RdmaAccess::Claim claim_;
  std::unique_ptr<MadPort> port_;
};

}  // namespace ibmedic
