// Compares the cables with the plan.
#include <fmt/core.h>

#include "cli/sweep/judgement.h"
#include "cli/sweep/names.h"
#include "cli/sweep/plan_match.h"

namespace ibmedic::sweep {
namespace {

// A longer chain of misplaced cables is told in several findings.
constexpr std::size_t moves_for_each_finding = 8;

struct CableSide {
  std::size_t cable = 0;  // an index into the plan
  std::size_t side = 0;

  CableSide opposite() const { return {cable, 1 - side}; }
};

class WiringJudge {
 public:
  explicit WiringJudge(Judgement& judgement)
      : judgement_(judgement),
        subnet_(judgement.subnet),
        plan_(*judgement.standards.plan),
        matched_(match_plan(plan_, subnet_)),
        is_told_(matched_.size()) {}

  void run() {
    judgement_.applies(check_id::miswired);
    judgement_.applies(check_id::link_missing);
    for (const std::string& note : plan_.notes) judgement_.note(note);
    for (std::size_t cable = 0; cable < matched_.size(); ++cable) classify(cable);
    if (!ambiguities_.empty()) judgement_.unknown(check_id::miswired, some_of(ambiguities_, 1));
    for (const std::size_t cable : misplaced_) {
      if (!is_told_[cable]) report_chain(chain_from(cable));
    }
    report_missing();
    note_unplanned();
  }

 private:
  const PlannedEnd& planned(CableSide at) const {
    return at.side == 0 ? plan_.cables[at.cable].one : plan_.cables[at.cable].other;
  }
  const MatchedEnd& port(CableSide at) const { return matched_[at.cable][at.side]; }
  std::optional<PortId> far_of(CableSide at) const {
    return port(at) ? subnet_.at(*port(at)).far : std::nullopt;
  }
  bool is_adapter(CableSide at) const { return port(at) && !subnet_.is_switch(*port(at)); }
  std::string words(CableSide at) const {
    return port(at) ? subnet_.words(*port(at)) : planned(at).words();
  }
  std::string node_key(CableSide at) const {
    return planned(at).guid + to_lower(planned(at).node_words());
  }
  // Many nodes share a description from the factory.
  std::string node_words(CableSide at) const {
    const PlannedEnd& end = planned(at);
    return is_factory_description(end.name) && !end.guid.empty() ? end.guid : end.node_words();
  }

  // Returns false if the cable cannot be judged, or was listed before under other names.
  bool claim_ports(std::size_t cable) {
    const auto doubt = [&](const std::string& cause) {
      ambiguities_.push_back(plan_.place_of(plan_.cables[cable]) + ": " + cause);
      return false;
    };
    for (const MatchedEnd& end : matched_[cable]) {
      if (end.failed()) return doubt(end.error().message);
      const auto earlier = end ? side_at_.find(*end) : side_at_.end();
      if (earlier == side_at_.end()) continue;
      if (const MatchedEnd& far = port(earlier->second.opposite()); contains(matched_[cable], far))
        return false;
      return doubt(fmt::format("{} has another cable in {}", subnet_.words(*end),
                               plan_.place_of(plan_.cables[earlier->second.cable])));
    }
    for (const CableSide at : {CableSide{cable, 0}, {cable, 1}}) {
      if (port(at)) side_at_[*port(at)] = at;
    }
    return true;
  }

  void classify(std::size_t cable) {
    if (!claim_ports(cable)) return;
    const CableSide one{cable, 0};
    const CableSide other{cable, 1};
    const bool is_right = port(other) && far_of(one) == *port(other);
    const bool is_misplaced = !is_right && (far_of(one) || far_of(other));
    bool is_silent = false;
    for (const CableSide at : {one, other}) {
      if (!port(at)) continue;
      if (is_adapter(at) && (is_misplaced || plan_.is_typed))
        judgement_.planned.settled_adapters.insert(port(at)->node);
      if (is_right && plan_.cables[cable].gbps > 0)
        judgement_.planned.gbps[*port(at)] = plan_.cables[cable].gbps;
      if (!subnet_.at(*port(at)).is_silent || is_misplaced) continue;
      is_silent = true;
      judgement_.planned.silent_node[*port(at)] = node_words(at.opposite());
      silent_nodes_.insert(node_key(at.opposite()));
    }
    if (is_misplaced) misplaced_.push_back(cable);
    if (!is_right && !is_misplaced && !is_silent) unseen_.push_back(cable);
  }

  // An adapter comes first, and otherwise the names decide, whichever way the plan has the cable.
  CableSide first_side_of(std::size_t cable) const {
    const CableSide one{cable, 0};
    const CableSide other{cable, 1};
    if (is_adapter(one) != is_adapter(other)) return is_adapter(one) ? one : other;
    return natural_less(words(other), words(one)) ? other : one;
  }

  // The end that stays plugged in: the adapter's, or the one whose cable reaches the right switch.
  CableSide fixed_side_of(std::size_t cable) const {
    const auto rank = [&](CableSide at) {
      const auto far = far_of(at);
      const MatchedEnd& target = port(at.opposite());
      if (!port(at) || is_adapter(at)) return 3;
      return !far ? 0 : target && far->node == target->node ? 2 : 1;
    };
    const CableSide first = first_side_of(cable);
    return rank(first.opposite()) > rank(first) ? first.opposite() : first;
  }

  // The planned end that is where the cable from this one really leads.
  std::optional<CableSide> planned_at_far_end(CableSide at) const {
    const auto far = far_of(at);
    const auto found = far ? side_at_.find(*far) : side_at_.end();
    if (found == side_at_.end() || is_told_[found->second.cable]) return std::nullopt;
    return found->second;
  }

  // A misplaced cable takes the port of the next. Following that gives each cable's fixed end, so
  // that no cable is moved at both.
  std::vector<CableSide> chain_from(std::size_t cable) {
    std::vector<CableSide> chain;
    const auto append = [&](CableSide fixed) {
      is_told_[fixed.cable] = true;
      chain.push_back(fixed);
    };
    append(fixed_side_of(cable));
    while (const auto before = planned_at_far_end(chain.back().opposite())) append(*before);
    std::reverse(chain.begin(), chain.end());
    while (const auto taken = planned_at_far_end(chain.back())) append(taken->opposite());
    return chain;
  }

  void report_chain(std::vector<CableSide> chain) {
    std::sort(chain.begin(), chain.end(), [&](CableSide one, CableSide other) {
      return natural_less(words(one), words(other));
    });
    for (std::size_t from = 0; from < chain.size(); from += moves_for_each_finding)
      report_moves(
          std::span(chain).subspan(from, std::min(moves_for_each_finding, chain.size() - from)));
  }

  void report_moves(std::span<const CableSide> sides) {
    Strings facts;
    Strings observed;
    Strings expected;
    Strings moves;
    for (const CableSide fixed : sides) {
      const CableSide target = fixed.opposite();
      const CableSide seen = far_of(fixed) ? fixed : target;
      const auto far = far_of(seen);
      if (!far) continue;
      const std::string far_words = subnet_.words(*far);
      facts.push_back(fmt::format("{} is cabled to {}, not to {}", words(seen), far_words,
                                  words(seen.opposite())));
      observed.push_back(words(seen) + " to " + far_words);
      expected.push_back(words(seen) + " to " + words(seen.opposite()));
      moves.push_back(far_of(fixed)
                          ? fmt::format("Move the cable of {} from {} to {}.", words(fixed),
                                        far_words, words(target))
                          : fmt::format("Connect {} to {}.", words(fixed), words(target)));
    }
    const CableSide first = port(sides.front()) ? sides.front() : sides.front().opposite();
    judgement_.report({.check = check_id::miswired,
                       .subject = subnet_.subject(*port(first)),
                       .observed = join(observed, "; "),
                       .expected = fmt::format("{} ({})", join(expected, "; "),
                                               plan_.place_of(plan_.cables[first.cable])),
                       .message = join(facts, "; ") + ".",
                       .advice = join(moves, " ")});
  }

  // Of two ends that are both gone, the one with more cables explains the other.
  std::optional<CableSide> absent_side_of(std::size_t cable,
                                          std::map<std::string, std::size_t>& cables_of) const {
    const CableSide one{cable, 0};
    const CableSide other{cable, 1};
    if (port(one) && port(other)) return std::nullopt;
    if (port(one) || port(other)) return port(one) ? other : one;
    return cables_of[node_key(other)] > cables_of[node_key(one)] ? other : one;
  }

  struct Absence {
    std::string name;  // empty for a cable whose two nodes are there
    std::vector<std::size_t> cables;
    bool is_proven = false;
  };

  // The cables of a switch or a host that is gone are one finding.
  std::vector<Absence> group_absences() {
    std::map<std::string, std::size_t> cables_of;
    for (const std::size_t cable : unseen_) {
      for (const CableSide at : {CableSide{cable, 0}, {cable, 1}}) ++cables_of[node_key(at)];
    }
    std::set<std::string> hosts_seen;
    for (const SubnetNode& node : subnet_.nodes)
      hosts_seen.insert(to_lower(adapter_name_of(node).host));
    const bool is_whole = subnet_.walk_gap.empty() && subnet_.first_silence().empty();
    std::vector<Absence> absences;
    std::map<std::string, std::size_t> index_of;
    for (const std::size_t cable : unseen_) {
      const auto is_down = [&](const MatchedEnd& end) { return end && subnet_.at(*end).is_down(); };
      const bool is_seen_down =
          std::any_of(matched_[cable].begin(), matched_[cable].end(), is_down);
      if (!is_seen_down && (silent_nodes_.contains(node_key({cable, 0})) ||
                            silent_nodes_.contains(node_key({cable, 1}))))
        continue;
      std::string name;
      if (const auto absent = absent_side_of(cable, cables_of)) {
        name = node_words(*absent);
        const AdapterName adapter = parse_adapter_name(name);
        if (cables_of[node_key(*absent)] <= 2 && !adapter.host.empty() &&
            std::any_of(adapter.device.begin(), adapter.device.end(), is_digit) &&
            !all_digits(adapter.device) && !hosts_seen.contains(to_lower(adapter.host)))
          name = adapter.host;
      }
      const std::size_t index =
          name.empty() ? absences.size()
                       : index_of.try_emplace(to_lower(name), absences.size()).first->second;
      if (index == absences.size()) absences.push_back({name});
      absences[index].cables.push_back(cable);
      absences[index].is_proven |= is_seen_down || is_whole;
    }
    return absences;
  }

  void report_missing() {
    Strings unproven;
    for (const auto& [name, cables, is_proven] : group_absences()) {
      Strings list;
      for (const std::size_t cable : cables) {
        const CableSide first = first_side_of(cable);
        list.push_back(words(first) + " to " + words(first.opposite()));
      }
      if (is_proven) {
        report_absence(name, cables.front(), list);
      } else {
        unproven.insert(unproven.end(), list.begin(), list.end());
      }
    }
    if (!unproven.empty())
      judgement_.unknown(check_id::link_missing, "the walk did not reach " + some_of(unproven, 2));
  }

  void report_absence(const std::string& name, std::size_t first, const Strings& cables) {
    Finding finding{
        .check = check_id::link_missing,
        .subject = name.empty() ? subnet_.subject(*port(first_side_of(first))) : name,
        .observed = "no link",
        .expected = fmt::format("{} ({})", some_of(cables), plan_.place_of(plan_.cables[first])),
        .message = cables.front() + " has no link.",
        .advice =
            "Plug the cable in at both ends, or reseat it, and see that both are switched on."};
    if (cables.size() > 1) {
      finding.message = fmt::format("{} is not in the subnet, and {} are missing with it.", name,
                                    count_of(cables.size(), "link"));
      finding.advice =
          "See that it is switched on and cabled, and that the plan has its name right.";
    }
    for (const MatchedEnd& end : matched_[first]) {
      const auto status = end ? subnet_.at(*end).status : std::nullopt;
      if (status && status->physical_state == static_cast<int>(PhysicalState::disabled))
        finding.advice = subnet_.words(*end) + " is disabled; `ibportstate` enables it.";
    }
    judgement_.report(std::move(finding));
  }

  void note_unplanned() {
    Strings unplanned;
    for (const Link& link : subnet_.links) {
      if (!side_at_.contains(link.one) && !side_at_.contains(link.other))
        unplanned.push_back(subnet_.words(link));
    }
    if (unplanned.empty()) return;
    judgement_.note(fmt::format("{} does not cover {}: {}.", plan_.file,
                                count_of(unplanned.size(), "link"), some_of(unplanned, 2)));
  }

  Judgement& judgement_;
  const Subnet& subnet_;
  const CablePlan& plan_;
  const std::vector<MatchedCable> matched_;
  std::vector<bool> is_told_;
  std::map<PortId, CableSide> side_at_;
  std::vector<std::size_t> misplaced_;
  std::vector<std::size_t> unseen_;
  std::set<std::string> silent_nodes_;
  Strings ambiguities_;
};

}  // namespace

void judge_wiring(Judgement& judgement) { WiringJudge(judgement).run(); }

}  // namespace ibmedic::sweep
