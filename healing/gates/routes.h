#pragma once

#include "healing/gates/mounts.h"
#include "model/snapshot.h"

namespace ibmedic {

// What would be cut off by a reload of the driver, which takes the cards' Ethernet ports down too.
// Each gives the name of the interface, or an empty one.
class RoutesOverCards {
 public:
  RoutesOverCards(Host& host, const Snapshot& snapshot);

  Result<std::string> default_route();
  // A mount whose server is not known may go over any interface that has a route.
  Result<std::string> route_of(const Mount& mount);

 private:
  struct Route {
    std::string interface;
    bool is_ipv6 = false;
    std::uint32_t network = 0;
    unsigned prefix_length = 0;
  };

  Result<std::vector<Route>> read_routes();
  Result<std::string> first_over_card(const std::function<bool(const Route&)>& matters);
  Result<bool> is_over_card(const std::string& interface, int depth);

  Host& host_;
  Strings drivers_{"mlx5_core", "mlx4_core"};
  Result<std::vector<Route>> routes_;
};

}  // namespace ibmedic
