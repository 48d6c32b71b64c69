#pragma once

#include <map>
#include <set>

#include "cli/sweep/check_ids.h"
#include "cli/sweep/plan.h"
#include "cli/sweep/subnet.h"
#include "health/settings.h"
#include "model/finding.h"

namespace ibmedic::sweep {

struct Standards {
  const HealthSettings& health;
  const CablePlan* plan = nullptr;
  const Baseline* baseline = nullptr;
  bool judges_bit_errors = false;
};

Assessment judge_subnet(const Subnet& subnet, const Standards& standards);

// What the plan tells the checks that run after it.
struct PlanFacts {
  std::map<PortId, double> gbps;              // at both ends of a cable that is as planned
  std::map<PortId, std::string> silent_node;  // what a silent port should lead to
  std::set<std::size_t> settled_adapters;     // a person has placed them, or they are miswired
};

// Collects what the checks find. A check that `ibmedic check` has too keeps its settings here.
class Judgement {
 public:
  Judgement(const Subnet& swept, const Standards& given) : subnet(swept), standards(given) {}

  void applies(const std::string& check);
  // The finding's severity is the most that it can be.
  void report(Finding finding);
  // Only the first reason is kept. It keeps the subnet from being called healthy.
  void unknown(const std::string& check, const std::string& reason);
  void note(std::string text) { assessment_.notes.push_back(std::move(text)); }
  Assessment conclude();

  const Subnet& subnet;
  const Standards& standards;
  PlanFacts planned;

 private:
  CheckResult* result_of(const std::string& check);

  Assessment assessment_;
};

// Gives "a, b, c and 5 more".
std::string some_of(const Strings& items, std::size_t most = 4);

void judge_wiring(Judgement& judgement);
void judge_rails(Judgement& judgement);
void judge_silence(Judgement& judgement);
void judge_identities(Judgement& judgement);
void judge_managers(Judgement& judgement);
void judge_rates(Judgement& judgement);
void judge_errors(Judgement& judgement);
void judge_bit_errors(Judgement& judgement);

}  // namespace ibmedic::sweep
