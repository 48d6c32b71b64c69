#include "health/port_accounting.h"

#include <fmt/core.h>

#include <utility>

#include "health/absent_ports.h"
#include "health/port_evidence.h"

namespace ibmedic {
namespace {

using Blamed = PortAccounting::Blamed;

bool is_among(const std::vector<Blamed>& blamed, const SeenPort& seen) {
  return std::any_of(blamed.begin(), blamed.end(),
                     [&](const Blamed& each) { return each.port == &seen; });
}

// Of more ports than are lacking, keeps those that pass the test, if they are enough.
template <class Test>
void narrow_down(std::vector<Blamed>& suspects, int lacking, Test test) {
  const auto passes = [&](const Blamed& suspect) { return test(*suspect.port); };
  if (std::count_if(suspects.begin(), suspects.end(), passes) >= lacking)
    std::erase_if(suspects, std::not_fn(passes));
}

// Settles the ports of one pool. The node's own evidence comes first, and the expected count can
// then excuse a spare or blame a further port.
class PoolAccountant {
 public:
  PoolAccountant(const Node& node, const Pool& pool, PortAccounting& accounting)
      : node_(node), pool_(pool), accounting_(accounting) {
    for (const SeenPort& seen : node.ports) {
      if (&seen.pool != &pool) continue;
      if (has_fallen(seen)) accounting.down.push_back({&seen, "it has been up before"});
      if (is_down(seen) && !has_fallen(seen)) {
        ++idle_;
        continue;
      }
      const double gbps = is_link_up(seen.port) ? seen.port.rate.or_empty().gbps : 0;
      account_for(kind_of(seen), std::max(gbps, seen.record.best_gbps));
    }
    for (const SeenPort& seen : node.other_ports) {
      if (&seen.pool != &pool || !node.was_judged(seen.record)) continue;
      accounting.wrong_layer.push_back({&seen, "it has been up as " + seen.record.up_as});
      account_for(kind_of(seen));
    }
  }

  void add(const AbsentPort& absent) {
    if (absent.vanished != nullptr) {
      if (!has_lost_card_ && is_lowered_for(*absent.kind)) return;
      has_lost_card_ = true;
      const auto is_in_slot = [&](const PortRecord* other) {
        return slot_of(other->card) == slot_of(absent.vanished->card);
      };
      if (std::none_of(accounting_.vanished.begin(), accounting_.vanished.end(), is_in_slot))
        accounting_.vanished.push_back(absent.vanished);
    }
    if (absent.kind) account_for(*absent.kind);
    if (!absent.kind) ++of_unknown_kind_;
  }

  int lacking() const { return pool_.ports ? pool_.ports->value - accounted() : 0; }
  int idle() const { return idle_; }

  void settle(const std::vector<Blamed>& of_node) {
    std::vector<Blamed> suspects;
    for (const Blamed& suspect : of_node) {
      if (&suspect.port->pool != &pool_) continue;
      suspects.push_back(suspect);
      ++kinds_[kind_of(*suspect.port)].suspected;
    }
    if (!pool_.ports) {
      for (const Blamed& suspect : suspects) blame(suspect);
      return blame_layers_without_count();
    }
    const bool is_flat = pool_.group == nullptr && node_.expect.ports;
    wanted_ = pool_.ports->value;
    if (is_flat) accounting_.counted_management_ports = management_ports_in(wanted_, node_, kinds_);
    if (is_flat) wanted_ -= accounting_.counted_management_ports;
    evidence_ =
        fmt::format("{} asks for {}", pool_.ports->source, count_of(wanted_, "active port"));

    if (!is_flat || accounted() != wanted_ || !is_from_flat_baseline(node_))
      blame_by_kind(suspects);
    if (of_unknown_kind_ > 0) blame_used_ports();
    int lacking = wanted_ - accounted();
    if (lacking <= 0 && is_flat && of_unknown_kind_ == 0) lacking = borrowed_ports(wanted_, kinds_);
    if (lacking > 0 && has_switched_port()) lacking -= blame_layers(lacking, evidence_);
    if (lacking > 0) lacking -= blame_idle_ports(lacking);
    if (lacking > 0) lacking -= blame_layers(lacking, evidence_);
    if (lacking > 0) lacking -= blame_driverless_cards();
    if (lacking > 0) accounting_.shortages.push_back({&pool_, wanted_, lacking});
    if (is_flat) note_mixed_count();
  }

 private:
  void account_for(const PortKind& kind, double gbps = 0) {
    KindTally& tally = kinds_[kind];
    ++tally.accounted;
    tally.gbps = std::max(tally.gbps, gbps);
  }

  // A count that is what is left of this kind, and of no other, accepts the loss of a card.
  bool is_lowered_for(const PortKind& lost) const {
    bool is_left = false;
    for (const auto& [kind, tally] : kinds_) {
      if (!pool_.ports || tally.accounted != pool_.ports->value) continue;
      if (kind != lost) return false;
      is_left = true;
    }
    return is_left;
  }

  int accounted() const {
    int sum = of_unknown_kind_;
    for (const auto& [kind, tally] : kinds_) sum += tally.accounted;
    return sum;
  }

  void blame(const Blamed& suspect) {
    accounting_.down.push_back(suspect);
    account_for(kind_of(*suspect.port));
  }

  // A suspect is a spare if enough ports of its own kind are up.
  void blame_by_kind(const std::vector<Blamed>& suspects) {
    if (suspects.empty()) return;
    const int count = wanted_ - of_unknown_kind_;
    const std::vector<PortKind> meant = kinds_meant_by(count, kinds_);
    if (meant.empty()) return blame_for_sum(suspects);
    for (const PortKind& kind : meant) {
      const int lacking = count - kinds_[kind].accounted;
      if (lacking <= 0) continue;
      std::vector<Blamed> of_kind = suspects;
      std::erase_if(of_kind, [&](const Blamed& each) { return kind_of(*each.port) != kind; });
      narrow_down(of_kind, lacking, shows_use);
      for (const Blamed& suspect : of_kind) blame(suspect);
    }
  }

  // A sum that is met leaves the rest as spares, unless one has been in use.
  void blame_for_sum(std::vector<Blamed> suspects) {
    narrow_down(suspects, wanted_ - accounted(), shows_use);
    for (const Blamed& suspect : suspects) blame(suspect);
  }

  // A card whose kind is unknown may be of another, so it does not excuse a port that has been in
  // use.
  void blame_used_ports() {
    for (const SeenPort& seen : node_.ports) {
      if (&seen.pool == &pool_ && is_down(seen) && shows_use(seen) && !seen.record.retired &&
          !is_among(accounting_.down, seen) && kinds_[kind_of(seen)].accounted < wanted_)
        blame({&seen, evidence_});
    }
  }

  // Whether a port of another link layer is a likelier fabric port than its card's next connector.
  bool has_switched_port() const {
    return std::any_of(
        node_.other_ports.begin(), node_.other_ports.end(), [&](const SeenPort& other) {
          const auto like = kinds_.find(kind_of(other));
          const bool is_usually_up = like != kinds_.end() && like->second.accounted > 0;
          const auto is_next = [&](const SeenPort& seen) {
            return seen.slot() == other.slot() && seen.connector() > other.connector();
          };
          return &other.pool == &pool_ && (is_usually_up || !is_link_up(other.port)) &&
                 std::any_of(node_.ports.begin(), node_.ports.end(), is_next);
        });
  }

  // If more ports are down than are lacking, those on a card with a working or already blamed port
  // are taken for spares.
  int blame_idle_ports(int lacking) {
    std::vector<Blamed> suspects;
    std::set<std::string> slots_in_use;
    for (const SeenPort& seen : node_.ports) {
      if (!is_down(seen) || is_among(accounting_.down, seen)) {
        slots_in_use.insert(seen.slot());
      } else if (&seen.pool == &pool_) {
        suspects.push_back({&seen, evidence_});
      }
    }
    if (std::cmp_greater(suspects.size(), lacking)) {
      std::erase_if(suspects, [&](const Blamed& suspect) {
        return slots_in_use.contains(suspect.port->slot());
      });
    }
    narrow_down(suspects, lacking, shows_use);
    narrow_down(suspects, lacking, [](const SeenPort& seen) { return seen.connector() == 1; });
    for (const Blamed& suspect : suspects) blame(suspect);
    return static_cast<int>(suspects.size());
  }

  // A virtual function cannot change its layer. In a pool that has judged ports, only a card with
  // the same board id as one of those is suspected.
  bool may_have_changed_layer(const SeenPort& seen) const {
    const bool can_change =
        seen.model != nullptr
            ? seen.model->does_infiniband && !seen.model->is_virtual
            : !node_.size_facts && seen.device.driver.or_empty().starts_with("mlx");
    bool has_judged_ports = false;
    for (const SeenPort& judged : node_.ports) {
      if (&judged.pool != &pool_) continue;
      if (judged.device.board_id == seen.device.board_id) return can_change;
      has_judged_ports = true;
    }
    return can_change && !has_judged_ports;
  }

  // Blames up to `most` lacking ports on a wrong link layer, and returns how many.
  int blame_layers(std::size_t most, const std::string& evidence) {
    std::vector<const SeenPort*> able;
    for (const SeenPort& seen : node_.other_ports) {
      if (&seen.pool == &pool_ && !is_among(accounting_.wrong_layer, seen) &&
          may_have_changed_layer(seen))
        able.push_back(&seen);
    }
    std::stable_sort(able.begin(), able.end(), [](const SeenPort* one, const SeenPort* other) {
      return one->connector() < other->connector();
    });
    able.resize(std::min(able.size(), most));
    for (const SeenPort* seen : able) accounting_.wrong_layer.push_back({seen, evidence});
    return static_cast<int>(able.size());
  }

  void blame_layers_without_count() {
    if (pool_.group != nullptr && !pool_.group->link_layer.empty()) {
      blame_layers(node_.other_ports.size(), pool_.key("link_layer"));
    } else if (pool_.group == nullptr && node_.expect.link_layers && node_.ports.empty() &&
               accounted() == 0) {
      blame_layers(1, "expect.link_layers");
    }
  }

  // Most servers have a network card that could do RDMA. The lacking ports are taken to be cards
  // like those that are judged, or where there is none, those of the commonest model.
  int blame_driverless_cards() {
    std::map<std::pair<unsigned, unsigned>, std::vector<const PciFunction*>> models;
    for (const PciFunction& card : node_.snapshot.cards_without_rdma) {
      const auto is_like = [&](const PciFunction* judged) {
        return judged->vendor_id == card.vendor_id && judged->device_id == card.device_id;
      };
      const Pool* pool = node_.pool_of_card(card.address);
      if ((pool == nullptr || pool == &pool_) && !contains(node_.cards, &card) &&
          !contains(accounting_.driverless, &card) &&
          (accounted() == 0 || std::any_of(node_.cards.begin(), node_.cards.end(), is_like)))
        models[{card.vendor_id, card.device_id}].push_back(&card);
    }
    if (models.empty() || !node_.scope.asks_for(pool_.group, ethernet_layer)) return 0;
    const auto& cards = std::max_element(models.begin(), models.end(), [](auto& one, auto& other) {
                          return one.second.size() < other.second.size();
                        })->second;
    accounting_.driverless.insert(accounting_.driverless.end(), cards.begin(), cards.end());
    return static_cast<int>(cards.size());
  }

  void note_mixed_count() {
    const bool has_management = accounting_.counted_management_ports > 0;
    if (!has_management && (!spans_boards(wanted_, kinds_) || accounted() < wanted_)) return;
    accounting_.notes.push_back(fmt::format(
        "expect.ports counts ports of several kinds{}, so it cannot tell which one is missing or "
        "slow. Write a new config with `ibmedic baseline`, which gives each kind a port group.",
        has_management ? ", management functions too" : ""));
  }

  const Node& node_;
  const Pool& pool_;
  PortAccounting& accounting_;
  KindTallies kinds_;
  int of_unknown_kind_ = 0;
  int idle_ = 0;
  bool has_lost_card_ = false;
  int wanted_ = 0;
  std::string evidence_;
};

// A card whose group cannot be told goes to a pool that lacks more than its idle ports can explain,
// or else to any that lacks one.
void place_unknown_card(std::vector<PoolAccountant>& accountants) {
  const auto best = std::max_element(
      accountants.begin(), accountants.end(), [](const auto& one, const auto& other) {
        return std::pair(one.lacking() > 0, one.lacking() - one.idle()) <
               std::pair(other.lacking() > 0, other.lacking() - other.idle());
      });
  best->add({});
}

void blame_dead_node(const Node& node, PortAccounting& accounting) {
  const auto& ports = node.ports;
  const auto is_lent = [](const PciFunction* card) { return card->is_lent; };
  if (!accounting.down.empty() || !accounting.wrong_layer.empty() ||
      !std::all_of(ports.begin(), ports.end(), is_down) ||
      std::any_of(node.cards.begin(), node.cards.end(), is_lent))
    return;
  for (const SeenPort& seen : ports) {
    if (!seen.pool.ports && !seen.is_unasked && !seen.record.retired)
      accounting.down.push_back({&seen, "no port of this node is up"});
  }
}

PortAccounting make_accounting(const Node& node) {
  PortAccounting accounting;
  std::vector<PoolAccountant> accountants;
  accountants.reserve(node.pools.size());
  for (const Pool& pool : node.pools) accountants.emplace_back(node, pool, accounting);
  int unplaced = 0;
  for (const AbsentPort& absent : absent_ports(node)) {
    if (absent.pool == nullptr) {
      ++unplaced;
    } else {
      accountants[absent.pool - node.pools.data()].add(absent);
    }
  }
  for (; unplaced > 0; --unplaced) place_unknown_card(accountants);
  const std::vector<Blamed> suspects = suspects_by_like_ports(node);
  for (PoolAccountant& accountant : accountants) accountant.settle(suspects);
  blame_dead_node(node, accounting);
  std::sort(accounting.down.begin(), accounting.down.end(),
            [](const Blamed& one, const Blamed& other) { return one.port < other.port; });
  return accounting;
}

}  // namespace

const PortAccounting& account_for_ports(const Node& node) {
  if (!node.accounting) node.accounting = std::make_shared<PortAccounting>(make_accounting(node));
  return *node.accounting;
}

}  // namespace ibmedic
