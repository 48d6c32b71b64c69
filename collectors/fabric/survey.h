#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "collectors/fabric/mad_attributes.h"
#include "collectors/settings.h"

// A survey asks one port, the far end of its cable and the subnet manager about themselves.
namespace ibmedic {

// Ports that are surveyed in the same round share one SMInfo answer for each subnet, so the
// manager's load does not grow with the number of ports in a node.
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

// What a survey remembers so that the next one needs fewer queries. It is cleared when the link
// changes.
struct SurveyMemory {
  unsigned manager_lid = 0;
  // The GUID of the port at the manager's LID. It names the subnet, since separate subnets use the
  // same LIDs.
  std::string subnet;
  std::optional<AgentAbilities> peer_agent;
  // The far end's two agents, which answer SMPs and PerfMgt, can each be silent.
  struct Backoff {
    int surveys = 0;     // for how many more the agent is left alone
    std::string reason;  // empty if it answered when it was last asked
  };
  Backoff neighbour_backoff;
  Backoff peer_agent_backoff;
};

struct SurveyTask {
  MadPort& port;
  unsigned number = 0;
  unsigned pkey_index = 0;
  unsigned lid = 0;  // 0 unless the port is active
  bool is_virtual = false;
  const FabricSettings& settings;
  SmInfoCache& sm_info;
  unsigned plane = 0;  // through which a multi-plane card is asked
};

// Writes a new survey into the view, and counts a change of the far end or of the master. The
// caller sets the survey's time.
void survey_port(const SurveyTask& task, SurveyMemory& memory, FabricView& view);

}  // namespace ibmedic
