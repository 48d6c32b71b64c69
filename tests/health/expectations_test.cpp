// What must hold for any node, fault, history and config.
#include <fmt/core.h>

#include "health/baseline.h"
#include "health/random_node.h"
#include "host/process/self.h"
#include "support/test.h"

namespace ibmedic {
namespace {

using Use = RandomNode::Use;
using Fault = RandomNode::Fault;

// The ways in which people say what the sound node is like.
enum class Style { rails, rails_and_rate, every_port, first_baseline, baseline, groups, none };
constexpr const char* style_names[] = {"a count of rails", "a count of rails and a rate",
                                       "a count of all",   "the first release's baseline",
                                       "a baseline",       "groups",
                                       "no config"};
enum class Past { none, this_boot, earlier_boot };

unsigned trials() { return environment_variable("IBMEDIC_ENDURANCE").is("full") ? 20'000 : 600; }

// That release counted every active InfiniBand port, and took the lowest rate.
Expectations first_baseline_of(const Snapshot& snapshot) {
  Expectations expect{.ports = 0, .rate_gbps = rail_gbps};
  for (const Device& device : *snapshot.devices) {
    for (const Port& port : *device.ports) {
      if (!port.active() || !port.link_layer.is(infiniband_layer)) continue;
      ++*expect.ports;
      expect.rate_gbps = std::min(*expect.rate_gbps, port.rate->gbps);
      expect.firmware.emplace(*device.board_id, *VersionRule::parse(*device.firmware_version));
    }
  }
  return expect;
}

Expectations groups_of(const RandomNode& node, Dice& dice) {
  Expectations expect{.port_groups = {{.name = "compute",
                                       .match = {.board_ids = {rail_board}},
                                       .ports = node.count(Use::rail),
                                       .rate_gbps = rail_gbps}}};
  PortGroup storage{.name = "storage",
                    .match = {.board_ids = {storage_board}},
                    .ports = node.count(Use::storage),
                    .rate_gbps = node.storage_gbps,
                    .ignore = dice.one_in(4)};
  if (node.is_storage_ethernet) storage.link_layer = ethernet_layer;
  if (dice.one_in(3)) storage.severity = Severity::warning;
  expect.port_groups.push_back(storage);
  return expect;
}

// A node that is sound, and a config that is true of it.
struct Trial {
  Trial(unsigned seed, int styles)
      : dice(seed),
        node(dice),
        sound(node.snapshot()),
        style(static_cast<Style>(dice.below(styles))),
        past(static_cast<Past>(dice.below(3))) {
    const int rails = node.count(Use::rail);
    const int storage = node.is_storage_ethernet ? 0 : node.count(Use::storage);
    const double lowest = storage > 0 ? node.storage_gbps : rail_gbps;
    Expectations& expect = settings.expect;
    switch (style) {
      case Style::rails: expect = {.ports = rails}; break;
      case Style::rails_and_rate: expect = {.ports = rails, .rate_gbps = lowest}; break;
      case Style::every_port: expect = {.ports = rails + storage}; break;
      case Style::first_baseline: expect = first_baseline_of(sound); break;
      case Style::baseline: expect = baseline_of(Node(sound, History(), unset(), {})); break;
      case Style::groups: expect = groups_of(node, dice); break;
      case Style::none: break;
    }
  }

  static const HealthSettings& unset() {
    static const HealthSettings settings;
    return settings;
  }

  RandomNode::Card& break_a_card() {
    RandomNode::Card& card = node.any_card_in_use(dice);
    card.fault = static_cast<Fault>(1 + dice.below(RandomNode::fault_count));
    if (card.use == Use::storage && node.is_storage_ethernet && card.fault >= Fault::no_manager)
      card.fault = Fault::down;
    return card;
  }

  std::vector<Finding> findings(const HealthSettings& with) const {
    History history;
    Snapshot before = sound;
    Snapshot now = node.snapshot();
    before.system.boot_id = std::string(past == Past::earlier_boot ? "first" : "second");
    now.system.boot_id = std::string("second");
    before.taken_at.steady = 23h;
    now.taken_at.steady = 24h;
    if (past != Past::none) history.advance(before, with);
    history.advance(now, with);
    return assess(now, history, with).findings;
  }

  const PortGroup* storage_group() const {
    return style == Style::groups ? &settings.expect.port_groups.back() : nullptr;
  }

  std::string text(const std::vector<Finding>& found) const {
    Strings lines{node.text(), style_names[static_cast<int>(style)],
                  fmt::format("past {}", static_cast<int>(past))};
    for (const Finding& finding : found) lines.push_back("-> " + finding.message);
    return join(lines, "\n");
  }

  Dice dice;
  RandomNode node;
  Snapshot sound;
  Style style;
  Past past;
  HealthSettings settings;
};

// Whether the config says that this card may be as it is.
bool is_accepted(const Trial& trial, const RandomNode::Card& card) {
  if (card.fault == Fault::none) return card.use == Use::spare;
  const bool is_storage = card.use == Use::storage;
  if (is_storage && trial.storage_group() != nullptr) return trial.storage_group()->ignore;
  // A rate is known to be meant for the storage only while some of that is seen to run at it.
  const auto is_sound_storage = [](const RandomNode::Card& other) {
    return other.use == Use::storage && other.fault == Fault::none;
  };
  if (card.use == Use::rail && card.fault == Fault::slow &&
      trial.settings.expect.rate_gbps.value_or(rail_gbps) <= rail_gbps / 2 &&
      std::none_of(trial.node.cards.begin(), trial.node.cards.end(), is_sound_storage))
    return true;
  const bool counts_rails = trial.style == Style::rails || trial.style == Style::rails_and_rate;
  // Storage on Ethernet is judged only for lack of InfiniBand, which these configs ask for.
  if (is_storage && trial.node.is_storage_ethernet) return trial.style != Style::groups;
  return is_storage && counts_rails && card.fault == Fault::down && trial.past == Past::none;
}

// A count of all that the rails' board could fill with its spares reads the same as a count of
// rails with some dead, and is taken for that. Only a whole baseline shows how it was meant.
bool is_count_ambiguous(const Trial& trial) {
  const int storage = trial.node.is_storage_ethernet ? 0 : trial.node.count(Use::storage);
  return (trial.style == Style::every_port || trial.style == Style::first_baseline) &&
         storage > 0 && trial.node.count(Use::spare) >= storage;
}

// Whether the node and the config still say which card is at fault, and that it is the only one.
bool can_tell(const Trial& trial, const RandomNode::Card& card) {
  const RandomNode& node = trial.node;
  const bool is_out_of_sight = card.fault != Fault::down && card.fault != Fault::slow;
  if (trial.past != Past::none) {
    // The planes that the first release counted are known only while some card has its twin.
    return !(trial.style == Style::first_baseline && node.has_plane_twins && is_out_of_sight &&
             node.count(Use::rail) == 1);
  }
  // With no past, only groups say what each card should be, and not which of them is the spare.
  const bool has_spares =
      node.count(Use::spare) > 0 ||
      (node.has_second_ports && node.count(Use::rail) == 2 && card.fault == Fault::pulled);
  return (trial.style == Style::baseline || trial.style == Style::groups) &&
         !(has_spares && is_out_of_sight);
}

Severity most_severe(const Trial& trial, const RandomNode::Card& card) {
  const PortGroup* group = card.use == Use::storage ? trial.storage_group() : nullptr;
  return group != nullptr ? group->severity.value_or(Severity::critical) : Severity::critical;
}

}  // namespace

TEST_CASE("An expectation never hides a fault", "[verdicts]") {
  unsigned compared = 0;
  for (unsigned seed = 0; seed < trials(); ++seed) {
    Trial trial(seed, static_cast<int>(Style::none));
    for (auto faults = 1 + trial.dice.below(3); faults > 0; --faults) trial.break_a_card();
    const std::vector<Finding> configured = trial.findings(trial.settings);
    for (const Finding& plain : trial.findings(Trial::unset())) {
      const auto& cards = trial.node.cards;
      const auto card = std::find_if(cards.begin(), cards.end(), [&](const auto& each) {
        return each.is_subject(plain.subject);
      });
      // With no config, a node with no link at all has its spare second ports blamed too.
      if (card == cards.end() || is_accepted(trial, *card)) continue;
      const Severity owed = std::min(plain.severity, most_severe(trial, *card));
      const auto stands_for_it = [&](const Finding& finding) {
        const bool is_explained = is_count_ambiguous(trial) && finding.check == plain.check;
        return (card->is_subject(finding.subject) || is_explained) && finding.severity >= owed;
      };
      ++compared;
      if (std::none_of(configured.begin(), configured.end(), stands_for_it))
        FAIL_CHECK("seed " << seed << " hides: " << plain.message << "\n"
                           << trial.text(configured));
    }
  }
  CHECK(compared > trials());
}

TEST_CASE("One fault on a sound node gives one finding, on the right subject", "[verdicts]") {
  unsigned judged = 0;
  for (unsigned seed = 0; seed < trials(); ++seed) {
    Trial trial(seed, static_cast<int>(Style::none) + 1);
    // Nothing tells a spare from a dead rail but the config.
    if (trial.style == Style::none && trial.node.count(Use::spare) > 0) continue;
    if (trial.style == Style::every_port && is_count_ambiguous(trial)) continue;
    if (const auto found = trial.findings(trial.settings); !found.empty())
      FAIL_CHECK("seed " << seed << " makes a sound node sick\n" << trial.text(found));

    const RandomNode::Card& card = trial.break_a_card();
    if (is_count_ambiguous(trial) || !can_tell(trial, card) || is_accepted(trial, card)) continue;
    const auto found = trial.findings(trial.settings);
    const bool is_nameless = trial.past == Past::none && card.fault == Fault::pulled;
    ++judged;
    if (found.size() != 1 ||
        !(is_nameless ? found[0].check == "device_missing" : card.is_subject(found[0].subject)))
      FAIL_CHECK("seed " << seed << "\n" << trial.text(found));
  }
  CHECK(judged > trials() / 2);
}

}  // namespace ibmedic
