#pragma once

#include <string>

#include "host/host.h"

namespace ibmedic {

// A held directory that can be looked up from another one close by. That makes refresh() cheaper
// than walking the whole path from the root.
class NestedDirectory : public HeldDirectory {
 public:
  // `start` must outlive this directory, and must be refreshed before it in each round.
  virtual void reach_from(HeldDirectory& start, const std::string& relative_path) = 0;
};

}  // namespace ibmedic
