#pragma once

#include "cli/sweep/asker.h"
#include "cli/sweep/names.h"

namespace ibmedic::sweep {

struct SurveyRequest {
  std::string via;
  unsigned own_port = 1;
  unsigned pkey_index = 0;
  bool wants_traffic = false;  // of the switches' ports
  bool wants_bit_errors = false;
  NodeNames names;
};

// Walks the subnet, and then asks its managers and both ends of each link.
Result<Subnet> survey_subnet(Asker& asker, const SurveyRequest& request);

}  // namespace ibmedic::sweep
