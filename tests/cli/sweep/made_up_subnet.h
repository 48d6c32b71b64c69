#pragma once

#include <functional>
#include <map>

#include "cli/sweep/judgement.h"
#include "cli/sweep/survey.h"
#include "host/rdma/mad_pipeline.h"

namespace ibmedic::sweep {

// Answers a sweep's queries as a subnet would, and takes no time. Each unanswered query moves its
// clock on by the whole timeout. The sweep starts from the first adapter, where the master is too.
class MadeUpSubnet : public MadPort, public MadPipeline {
 public:
  using End = std::pair<std::string, unsigned>;

  struct MadeUpPort {
    std::optional<End> far;
    int state = 4;
    // As PortInfo has them: 1 is 1X, 2 is 4X and 16 is 2X; 2 is EDR and 4 is HDR.
    unsigned width = 2;
    unsigned speed = 4;
    unsigned enabled_widths = 0x13;
    unsigned enabled_speeds = 6;
    unsigned symbol_errors = 0;
    unsigned link_downs = 0;
  };

  struct MadeUpNode {
    bool is_switch = false;
    std::uint64_t guid = 0;
    unsigned lid = 0;
    std::string description;
    std::vector<MadeUpPort> ports;
    std::optional<unsigned> manager_state;  // 2 is standby, and 3 master
  };

  void add_switch(const std::string& name, unsigned ports);
  void add_adapter(const std::string& name, unsigned ports = 1);
  void connect(const End& one, const End& other);
  void pull(const End& end);
  void swap(const End& one, const End& other);
  // Each leaf has `hosts` adapters of one rail on its first ports, and then one port a spine.
  void add_fat_tree(unsigned leaves, unsigned spines, unsigned hosts, unsigned rails);

  MadeUpPort& port(const End& end) { return nodes.at(end.first).ports.at(end.second); }
  void set_rate(const End& end, unsigned width, unsigned speed);

  Result<std::string> get(const MadQuery& query, Duration timeout) override;
  Result<Ticket> send(const MadQuery& query, Duration timeout) override;
  Result<std::string> await(const Ticket& ticket) override;
  Subnet swept(Duration deadline = 24h, unsigned in_flight = 1, const NodeNames& names = {});
  Assessment judged(std::string_view plan = "", const Baseline* baseline = nullptr);

  std::map<std::string, MadeUpNode> nodes;
  std::string home;
  // Whether a query that has come to that node's port gets no answer.
  std::function<bool(const End& at, const MadQuery& query)> drops;
  HealthSettings health;
  std::size_t most_in_flight = 0;

 private:
  std::optional<End> destination(const MadQuery& query);
  Result<std::string> answer(const End& at, const MadQuery& query);

  std::map<std::uint32_t, Result<std::string>> in_flight_;
  std::uint32_t last_id_ = 0;
  Duration::rep clock_ = 0;
};

// Each as "check subject".
Strings findings_of(const Assessment& assessment);

}  // namespace ibmedic::sweep
