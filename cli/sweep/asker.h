#pragma once

#include <atomic>
#include <functional>

#include "cli/sweep/subnet.h"
#include "collectors/settings.h"
#include "host/rdma/mad.h"

namespace ibmedic::sweep {

// What another thread may read while a sweep runs.
struct Progress {
  std::atomic<const char*> step = "Walking";
  std::atomic<std::size_t> switches = 0;
  std::atomic<std::size_t> adapters = 0;
  std::atomic<std::uint64_t> queries = 0;
};

struct Pace {
  FabricSettings fabric;
  unsigned in_flight = 2;
  std::function<Duration()> time_left;
};

// Every query of a sweep passes through this, which counts it and keeps the deadline.
class Asker : public MadPort {
 public:
  Asker(MadPort& port, Pace pace, Progress& progress)
      : port_(port), pace_(std::move(pace)), progress_(progress) {}

  // What a query gives that the deadline has cut short. It says nothing about the fabric.
  static Error too_late() { return {Cause::absent, "the deadline ended first"}; }

  Result<std::string> get(const MadQuery& query, Duration timeout) override;
  // Tries again after silence, and after an answer of "busy".
  Result<std::string> ask(const MadQuery& query, int tries);
  Result<std::string> ask(const MadQuery& query) { return ask(query, tries()); }

  // Asks for each index, with several queries in flight. `query_of` is called just before a query
  // is sent, and may give none. The answers come to `take` in any order.
  using QueryOf = std::function<std::optional<MadQuery>(std::size_t index)>;
  using Take = std::function<void(std::size_t index, Result<std::string> answer)>;
  void ask_each(std::size_t count, const QueryOf& query_of, const Take& take, int tries);
  void ask_each(std::size_t count, const QueryOf& query_of, const Take& take) {
    ask_each(count, query_of, take, tries());
  }

  int tries() const { return pace_.fabric.tries; }
  const Pace& pace() const { return pace_; }
  Progress& progress() { return progress_; }
  bool has_run_out() const { return has_run_out_; }

 private:
  Result<std::string> within_deadline(Result<std::string> answer, bool was_shortened);

  MadPort& port_;
  const Pace pace_;
  Progress& progress_;
  std::atomic<bool> has_run_out_ = false;
};

// The route must outlive the query.
MadQuery query_along(const Route& route, unsigned attribute, unsigned port = 0);
// A query to the node of a port that the walk has found.
MadQuery query_to(const Subnet& subnet, PortId id, unsigned attribute, unsigned port = 0);

}  // namespace ibmedic::sweep
