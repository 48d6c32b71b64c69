#include "cli/sweep/port_counters.h"

#include "collectors/fabric/mad_attributes.h"

namespace ibmedic::sweep {
namespace {

struct PerformanceAgent {
  const AgentPorts* ports = nullptr;
  unsigned lid = 0;
  bool wants_traffic = false;
  Result<AgentAbilities> abilities;
  Result<PortCounts> sum;
  int failures = 0;  // in a row
  Error last_failure;
};

// One port's counters, or the sum of a switch's, which may take two answers.
struct CounterRead {
  PerformanceAgent* agent = nullptr;
  unsigned port = 0;
  Result<PortCounts>* counts = nullptr;
  std::map<unsigned, Result<std::string>> answers;  // by attribute
  std::size_t awaited = 0;
};

Result<PortCounts> counts_in(const CounterRead& read) {
  const PerformanceAgent& agent = *read.agent;
  const auto counters =
      read_agent_counters([&](unsigned wanted) { return read.answers.at(wanted); },
                          *agent.abilities, !agent.wants_traffic);
  if (!counters) return counters.error();
  PortCounts counts{.is_wide = counters->wide_errors};
  for (const auto& [name, value] : counters->values) {
    if (value == 0 && !agent.wants_traffic) continue;
    if (!contains(error_counter_names(), name)) {
      if (agent.wants_traffic) counts.traffic[name] = value;
    } else if (value != 0) {
      counts.errors[name] = value;
    }
  }
  return counts;
}

class CounterReading {
 public:
  CounterReading(Asker& asker, Subnet& subnet, const SurveyRequest& request)
      : asker_(asker), subnet_(subnet), request_(request) {}

  void run(const std::vector<AgentPorts>& all) {
    std::vector<PerformanceAgent> agents = ask_abilities(all);
    // One query shows that none of a switch's ports has an error.
    std::vector<CounterRead> reads;
    for (PerformanceAgent& agent : agents) {
      if (agent.abilities && agent.abilities->sums_ports && agent.ports->size() > 1 &&
          !agent.wants_traffic)
        reads.push_back({&agent, all_ports, &agent.sum});
    }
    read_all(reads);
    reads.clear();
    for (PerformanceAgent& agent : agents) {
      for (const PortId id : *agent.ports) {
        Result<PortCounts>& counts = subnet_.at(id).counts;
        if (!agent.abilities) {
          counts = agent.abilities.error();
        } else if (agent.sum && agent.sum->errors.empty()) {
          counts = agent.sum;
        } else {
          reads.push_back({&agent, id.port, &counts});
        }
      }
    }
    read_all(reads);
  }

 private:
  MadQuery query_of(const PerformanceAgent& agent, unsigned wanted, unsigned port) const {
    return {MadQuery::Target::counters_at_lid, wanted, port, agent.lid, request_.pkey_index};
  }

  std::vector<PerformanceAgent> ask_abilities(const std::vector<AgentPorts>& all) {
    std::vector<PerformanceAgent> agents(all.size());
    asker_.ask_each(
        all.size(),
        [&](std::size_t index) -> std::optional<MadQuery> {
          const PortId first = all[index].front();
          const auto lid = usable_lid(subnet_, first);
          agents[index] = {&all[index], lid.value_or(0),
                           request_.wants_traffic && subnet_.is_switch(first)};
          if (lid) return query_of(agents[index], attribute::class_port_info, first.port);
          agents[index].abilities = lid.error();
          return std::nullopt;
        },
        [&](std::size_t index, const Result<std::string>& answer) {
          agents[index].abilities =
              answer ? Result(parse_class_port_info(*answer)) : answer.error();
        });
    return agents;
  }

  static void take(CounterRead& read, unsigned wanted, Result<std::string> answer) {
    read.answers[wanted] = std::move(answer);
    if (--read.awaited > 0) return;
    const Result<PortCounts>& counts = *read.counts = counts_in(read);
    read.answers.clear();
    read.agent->failures = counts ? 0 : read.agent->failures + 1;
    if (!counts) read.agent->last_failure = counts.error();
  }

  void read_all(std::vector<CounterRead>& reads) {
    std::vector<std::pair<CounterRead*, unsigned>> queries;
    for (CounterRead& read : reads) {
      for (const unsigned wanted :
           counter_attributes(read.agent->abilities.or_empty(), !read.agent->wants_traffic)) {
        queries.emplace_back(&read, wanted);
        ++read.awaited;
      }
    }
    asker_.ask_each(
        queries.size(),
        [&](std::size_t index) -> std::optional<MadQuery> {
          const auto [read, wanted] = queries[index];
          if (read->agent->failures < failures_for_each_agent)
            return query_of(*read->agent, wanted, read->port);
          take(*read, wanted, read->agent->last_failure);
          return std::nullopt;
        },
        [&](std::size_t index, Result<std::string> answer) {
          take(*queries[index].first, queries[index].second, std::move(answer));
        });
  }

  // Those that read_agent_counters() asks for.
  static std::vector<unsigned> counter_attributes(const AgentAbilities& abilities,
                                                  bool errors_only) {
    if (abilities.wide_errors) return {attribute::port_counters_extended};
    if (errors_only || !abilities.wide_traffic) return {attribute::port_counters};
    return {attribute::port_counters, attribute::port_counters_extended};
  }

  Asker& asker_;
  Subnet& subnet_;
  const SurveyRequest& request_;
};

}  // namespace

Result<unsigned> usable_lid(const Subnet& subnet, PortId id) {
  if (!subnet.at(subnet.start).is_active()) return failure("the local port is not active");
  if (!subnet.address_of(id).status) return failure("its LID is not known");
  if (subnet.lid_of(id) == 0 || (!subnet.is_switch(id) && !subnet.at(id).is_active()))
    return failure("it is not active");
  return subnet.lid_of(id);
}

void read_counters(Asker& asker, Subnet& subnet, const SurveyRequest& request,
                   const std::vector<AgentPorts>& agents) {
  CounterReading(asker, subnet, request).run(agents);
}

}  // namespace ibmedic::sweep
