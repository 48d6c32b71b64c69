#pragma once

#include <map>
#include <string>

#include "model/fabric.h"

// Surveys in the state directory, for the next process.
namespace ibmedic {

struct StoredSurvey {
  FabricView view;
  std::string boot_id;
  std::string link_signs;  // of the link that was surveyed
};
using StoredSurveys = std::map<std::string, StoredSurvey>;  // by port GUID

// Neither can fail: what is not stored is asked again.
StoredSurveys load_surveys(const std::string& state_directory);
void store_survey(const std::string& state_directory, const std::string& port_guid,
                  const StoredSurvey& survey);

}  // namespace ibmedic
