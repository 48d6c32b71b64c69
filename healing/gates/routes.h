#pragma once

#include "healing/gates/mounts.h"
#include "model/snapshot.h"

namespace ibmedic {

// Finds the routes that a driver reload would cut, which takes the cards' Ethernet ports down too.
// Each method returns the interface of such a route, or an empty name if there is none.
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
