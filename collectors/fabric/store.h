#pragma once

#include <map>
#include <string>

#include "model/fabric.h"

// Keeps the surveys of the fabric in the state directory, so that the next process need not ask
// again.
namespace ibmedic {

struct StoredSurvey {
  FabricView view;
  std::string boot_id;
  std::string link_fingerprint;  // of the link that was surveyed
  // The link's rate, or 0 if it was down, and its link_downed. A cable that is moved changes these.
  std::optional<double> gbps;
  std::optional<std::uint64_t> downs;
};
using StoredSurveys = std::map<std::string, StoredSurvey>;  // by port GUID

// Neither function reports a failure, since a survey that was not stored is simply made again.
StoredSurveys load_surveys(const std::string& state_directory);
void store_survey(const std::string& state_directory, const std::string& port_guid,
                  const StoredSurvey& survey);

}  // namespace ibmedic
