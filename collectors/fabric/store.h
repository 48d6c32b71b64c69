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
  std::string link_signs;  // of the link that was surveyed
};
using StoredSurveys = std::map<std::string, StoredSurvey>;  // by port GUID

// Neither function reports a failure, since a survey that was not stored is simply made again.
StoredSurveys load_surveys(const std::string& state_directory);
void store_survey(const std::string& state_directory, const std::string& port_guid,
                  const StoredSurvey& survey);

}  // namespace ibmedic
