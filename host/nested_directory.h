#pragma once

#include <string>

#include "host/host.h"

namespace ibmedic {

// A held directory whose refresh() can start from another close by, and not from the root.
class NestedDirectory : public HeldDirectory {
 public:
  // `start` outlives this one, and is refreshed first in each round.
  virtual void reach_from(HeldDirectory& start, const std::string& relative_path) = 0;
};

}  // namespace ibmedic
