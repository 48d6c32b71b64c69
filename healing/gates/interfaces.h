#pragma once

#include <map>
#include <optional>

#include "host/host.h"

namespace ibmedic {

// Finds the network interfaces that a driver reload would cut, which takes the cards' Ethernet
// ports down too.
class InterfacesOverCards {
 public:
  explicit InterfacesOverCards(Host& host) : host_(host) {}

  // Whether the interface is a card's, or lies above one: a bond, a bridge, a VLAN.
  Result<bool> includes(const std::string& interface);

 private:
  Result<bool> search_below(const std::string& interface);
  // Whether the interface is a card's own. If not, those that carry its traffic join `lower`.
  Result<bool> is_of_card(const std::string& interface, Strings& lower);
  Result<Strings> read_card_drivers();

  Host& host_;
  std::optional<Result<Strings>> drivers_;
  std::map<std::string, Result<bool>> known_;
};

}  // namespace ibmedic
