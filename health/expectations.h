#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/driver.h"
#include "model/rdma.h"

namespace ibmedic {

struct DriverExpectation {
  std::optional<Flavor> flavor;
  std::optional<VersionRule> version;
  std::vector<VersionRule> accept;  // tolerated during a rollout
};

// What the operator says that the node should be like.
struct Expectations {
  DriverExpectation driver;
};

}  // namespace ibmedic
