#pragma once

#include "cluster/client.h"

namespace ibmedic::simulation {

// A client whose answers may be stale, since the world goes on while they are on their way.
class LateClient : public SchedulerClient {
 public:
  LateClient(std::unique_ptr<SchedulerClient> client, std::function<void()> in_transit)
      : client_(std::move(client)), in_transit_(std::move(in_transit)) {}

  Result<NodeRecord> read_node() override { return late(client_->read_node()); }
  Result<Strings> read_jobs() override { return late(client_->read_jobs()); }
  Result<bool> read_pause() override { return late(client_->read_pause()); }
  Result<FleetCounts> read_fleet() override { return late(client_->read_fleet()); }
  Result<bool> count_repair() override { return late(client_->count_repair()); }
  Outcome write(const NodeRecord& seen, const WantedMarks& wanted) override {
    return late(client_->write(seen, wanted));
  }
  Outcome show(const NodeCondition& condition) override { return client_->show(condition); }

 private:
  template <class T>
  T late(T answer) {
    in_transit_();
    return answer;
  }

  std::unique_ptr<SchedulerClient> client_;
  std::function<void()> in_transit_;
};

}  // namespace ibmedic::simulation
