#pragma once

#include <vector>

#include "health/check.h"
#include "support/dice.h"

namespace ibmedic {

// A node with rails, and perhaps storage ports, spares and management functions. It knows what
// each card is really for, which the checks have to work out.
class RandomNode {
 public:
  enum class Use { rail, storage, spare, bridge };
  enum class Fault { none, down, pulled, unbound, hung, slow, no_manager, ethernet };
  static constexpr int fault_count = 7;

  struct Card {
    Use use;
    std::string name;
    std::string address;
    Fault fault = Fault::none;

    bool is_in_use() const { return use == Use::rail || use == Use::storage; }
    bool is_subject(std::string_view subject) const {
      return subject == address || subject == name || subject == name + ":1";
    }
  };

  explicit RandomNode(Dice& dice);

  std::vector<Card> cards;
  double storage_gbps;
  bool is_storage_ethernet;
  bool has_second_ports;  // without cables, on the rails' board
  bool has_plane_twins;

  int count(Use use) const;
  Card& any_card_in_use(Dice& dice);
  Snapshot snapshot() const;
  std::string text() const;

 private:
  Device device_of(const Card& card) const;
};

constexpr double rail_gbps = 400;
constexpr const char* rail_board = "MT_0000000838";
constexpr const char* storage_board = "MT_0000000223";

}  // namespace ibmedic
