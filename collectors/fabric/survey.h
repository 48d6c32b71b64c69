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
  int neighbour_rest = 0;  // surveys for which a silent neighbour is left alone
};

struct SurveyTask {
  MadPort& port;
  unsigned number = 0;
  unsigned pkey_index = 0;
  const FabricSettings& settings;
  SmInfoCache& sm_info;
};

// Replaces the view's survey, but for its time, and counts what has changed.
void survey_port(const SurveyTask& task, SurveyMemory& memory, FabricView& view);

}  // namespace ibmedic
