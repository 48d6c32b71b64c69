#include "health/port_accounting.h"

#include <fmt/core.h>

#include <set>

namespace ibmedic {
namespace {

using Ports = std::vector<const SeenPort*>;

class PortAccountant {
 public:
  explicit PortAccountant(const Node& node) : node_(node) {
    for (const SeenPort& seen : node.ports) {
      if (is_link_up(seen.port)) slots_up_.insert(seen.slot());
      if (is_link_up(seen.port) || !seen.port.state) ++accounted_;
      if (seen.port.state && !is_link_up(seen.port)) undecided_.push_back(&seen);
    }
    is_met_ = node.expected_ports && accounted_ >= node.expected_ports->value;
  }

  PortAccounting take() {
    blame_where([](const SeenPort& seen) {
      return seen.port.link_layer.is(seen.record.up_as) ? "it has been up before" : "";
    });
    find_changed_layers();
    if (!is_met_) {
      find_vanished();
      blame_where([&](const SeenPort& seen) { return evidence_of_like_ports(seen); });
    }
    if (node_.expected_ports) settle_expectation();
    if (!is_met_ && slots_up_.empty() && accounted_ == 0 && accounting_.down.empty())
      blame_where([](const SeenPort& /*seen*/) { return "no port of this node is up"; });
    if (node_.expect.link_layers && node_.ports.empty() && !node_.expected_ports &&
        accounting_.wrong_layer.empty() && unreadable_cards() == 0)
      blame_layers(1, "expect.link_layers");
    return std::move(accounting_);
  }

 private:
  template <class Evidence>
  void blame_where(Evidence evidence_for) {
    std::erase_if(undecided_, [&](const SeenPort* seen) {
      const std::string evidence = seen->record.retired ? "" : std::string(evidence_for(*seen));
      if (!evidence.empty()) accounting_.down.push_back({seen, evidence});
      return !evidence.empty();
    });
  }

  // If a card has no link at all, its port should be up as soon as the same port of a like card is.
  // If the card has another link, this port is a spare unless at least half of the like cards use
  // theirs.
  std::string evidence_of_like_ports(const SeenPort& seen) const {
    std::size_t like = 0;
    std::size_t up = 0;
    for (const SeenPort& other : node_.ports) {
      if (&other == &seen || !other.is_like(seen) || other.record.retired) continue;
      ++like;
      up += is_link_up(other.port) ? 1 : 0;
    }
    if (up == 0 || (slots_up_.contains(seen.slot()) && up * 2 < like)) return {};
    return fmt::format("the same port is up on {} of {}", up, count_of(like, "like card"));
  }

  void find_changed_layers() {
    for (const SeenPort& seen : node_.other_ports) {
      if (!seen.record.up_as.empty() && node_.expect.judges(seen.record.up_as))
        accounting_.wrong_layer.push_back({&seen, "it has been up as " + seen.record.up_as});
    }
  }

  void find_vanished() {
    if (!node_.snapshot.pci || !node_.snapshot.devices) return;
    const auto& functions = *node_.snapshot.pci;
    std::set<std::string> reported;
    for (const auto& [identity, record] : node_.history.ports) {
      const std::string& card = record.card;
      if (!record.gone_since || record.up_as.empty() || !node_.expect.judges(record.up_as) ||
          !is_pci_address(card) || node_.snapshot.unidentified_pci.contains(card) ||
          std::any_of(functions.begin(), functions.end(),
                      [&](const PciFunction& function) { return function.address == card; }))
        continue;
      ++accounted_by_vanished_;
      if (reported.emplace(slot_of(card)).second) accounting_.vanished.push_back(&record);
    }
  }

  // Counts the ports of the cards that cannot be read. Each card has at least one, and the history
  // may know of more.
  int unreadable_cards() const {
    int ports = 0;
    const auto add = [&](const std::string& card) {
      const auto& records = node_.history.ports;
      const auto known = std::count_if(records.begin(), records.end(), [&](const auto& entry) {
        return entry.second.card == card && !entry.second.up_as.empty();
      });
      ports += std::max(1, static_cast<int>(known));
    };
    for (const Device* device : node_.devices) {
      if (!device->ports) add(identity_of(*device));
    }
    for (const PciFunction* card : node_.cards) {
      if (node_.is_unbound(*card)) add(card->address);
    }
    return ports;
  }

  // Blames up to `wanted` lacking ports on a wrong link layer, and returns how many. A virtual
  // function cannot change its layer. On a node that has judged ports, only a card with the same
  // board id as one of those is suspected.
  int blame_layers(int wanted, const std::string& evidence) {
    Ports able;
    for (const SeenPort& seen : node_.other_ports) {
      const bool can_change =
          seen.model != nullptr
              ? seen.model->does_infiniband && !seen.model->is_virtual
              : !node_.size_facts && seen.device.driver.or_empty().starts_with("mlx");
      const auto same_board = [&](const SeenPort& judged) {
        return judged.device.board_id == seen.device.board_id;
      };
      const auto is_this = [&](const PortAccounting::Blamed& blamed) {
        return blamed.port == &seen;
      };
      if (can_change &&
          std::none_of(accounting_.wrong_layer.begin(), accounting_.wrong_layer.end(), is_this) &&
          (node_.ports.empty() || std::any_of(node_.ports.begin(), node_.ports.end(), same_board)))
        able.push_back(&seen);
    }
    std::stable_sort(able.begin(), able.end(), [](const SeenPort* one, const SeenPort* other) {
      return one->connector() < other->connector();
    });
    able.resize(std::min<std::size_t>(able.size(), std::max(wanted, 0)));
    for (const SeenPort* seen : able) accounting_.wrong_layer.push_back({seen, evidence});
    return static_cast<int>(able.size());
  }

  void settle_expectation() {
    const auto& [wanted, source] = *node_.expected_ports;
    const std::string evidence =
        fmt::format("{} asks for {}", source, count_of(wanted, "active port"));
    int lacking = wanted - accounted_ - accounted_by_vanished_ - unreadable_cards() -
                  static_cast<int>(accounting_.down.size() + accounting_.wrong_layer.size());
    if (lacking <= 0) return;

    // If more ports are down than are lacking, those on a card with a working or already blamed
    // port are taken for spares.
    Ports suspects = undecided_;
    if (static_cast<int>(suspects.size()) > lacking) {
      std::erase_if(suspects, [&](const SeenPort* seen) {
        return slots_up_.contains(seen->slot()) ||
               std::any_of(accounting_.down.begin(), accounting_.down.end(),
                           [&](const PortAccounting::Blamed& blamed) {
                             return blamed.port->slot() == seen->slot();
                           });
      });
    }
    for (const SeenPort* seen : suspects) accounting_.down.push_back({seen, evidence});
    lacking -= static_cast<int>(suspects.size());
    accounting_.unexplained = std::max(0, lacking - blame_layers(lacking, evidence));
  }

  const Node& node_;
  PortAccounting accounting_;
  // These ports are down, and nothing has shown so far that they should be up.
  Ports undecided_;
  std::set<std::string> slots_up_;
  // This counts the ports that are up, or whose state cannot be read.
  int accounted_ = 0;
  int accounted_by_vanished_ = 0;
  bool is_met_ = false;
};

}  // namespace

PortAccounting account_for_ports(const Node& node) { return PortAccountant(node).take(); }

}  // namespace ibmedic
