#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "collectors/fabric/mad_attributes.h"
#include "collectors/settings.h"

// One look past one port.
namespace ibmedic {

// Lets the ports that are surveyed together share one answer for each subnet.
class SmInfoCache {
 public:
  // `conclusive` is false when the asker's own link may be why no answer came.
  struct Answer {
    std::optional<SubnetManager> manager;
    bool conclusive = false;
    bool busy = false;
  };
  Answer ask(const std::string& subnet, Duration patience, const std::function<Answer()>& question);

 private:
  std::mutex mutex_;
  std::condition_variable answered_;
  std::map<std::string, std::optional<Answer>> answers_;
};

// What spares queries from one survey to the next, while the link stays as it is.
struct SurveyMemory {
  unsigned manager_lid = 0;
  std::string subnet;  // the GUID of the port at that LID: separate subnets use the same LIDs
  std::optional<AgentAbilities> peer_agent;
  // The far end's two agents, which answer SMPs and PerfMgt, can each be silent.
  struct Rest {
    int surveys = 0;     // for how many more the agent is left alone
    std::string reason;  // empty if it answered when it was last asked
  };
  Rest neighbour_rest;
  Rest peer_agent_rest;
};

struct SurveyTask {
  MadPort& port;
  unsigned number = 0;
  unsigned pkey_index = 0;
  unsigned lid = 0;  // 0 unless the port is active
  bool is_virtual = false;
  const FabricSettings& settings;
  SmInfoCache& sm_info;
};

// Replaces the view's survey, but for its time, and counts what has changed.
void survey_port(const SurveyTask& task, SurveyMemory& memory, FabricView& view);

}  // namespace ibmedic
