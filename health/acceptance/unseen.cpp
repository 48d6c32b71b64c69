#include "health/acceptance/unseen.h"

#include <fmt/core.h>

#include "base/hostlist.h"
#include "health/acceptance/whole_counts.h"
#include "health/checks/advice.h"
#include "health/checks/cable_words.h"
#include "health/transport.h"

namespace ibmedic::acceptance {
namespace {

struct Hindrance {
  std::string why;
  std::string how;  // Words that follow "To see it, ".

  bool operator==(const Hindrance&) const = default;
};

constexpr const char* as_root = "run as root on the node itself, outside any container";
constexpr const char* on_the_host = "run this on the host, or ask its provider";
constexpr const char* at_the_switch = "read that port on the switch itself";
constexpr const char* in_a_minute = "check again in a minute, when no repair is under way";
constexpr const char* once_more = "check again, with a longer --collect.timeout";

// For these checks the usual reason for `unknown` is dropped, and the gaps are found anew. That
// reason names only one port, and may be just that a count's age is not known, which does not
// matter here.
constexpr CheckId rejudged_checks[] = {CheckId::pcie_errors,     CheckId::no_subnet_manager,
                                       CheckId::link_flapping,   CheckId::link_errors,
                                       CheckId::link_quality,    CheckId::cable_fault,
                                       CheckId::transport_errors};

// Without its collector, such a check takes itself not to apply, or cannot say why it sees nothing.
constexpr std::pair<std::string_view, CheckId> sources[] = {
    {"infiniband", CheckId::port_down},     {"pci", CheckId::pcie_degraded},
    {"kernel_log", CheckId::kernel_fault},  {"driver", CheckId::driver_stale},
    {"ipoib", CheckId::ipoib_down},         {"readiness", CheckId::verbs_unavailable},
    {"readiness", CheckId::memlock_low},    {"workloads", CheckId::memlock_low},
    {"gpu", CheckId::gpudirect_unavailable}};

Hindrance of_virtual_function() { return {"it is a virtual function", on_the_host}; }

Hindrance switched_off(std::string_view collector) {
  return {fmt::format("the collector {} is switched off", collector),
          fmt::format("add --collector.{}", collector)};
}

Hindrance unreadable(const Error& error) {
  switch (error.cause) {
    case Cause::denied: return {error.message, as_root};
    case Cause::timed_out: return {error.message, once_more};
    default: return {error.message, "look for the cause in `dmesg`, and check again"};
  }
}

std::string how_to_survey(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::no_library: return "install libibumad, which comes with rdma-core";
    case Obstacle::no_umad: return "run `modprobe ib_umad`";
    case Obstacle::container_lacks_device:
    case Obstacle::no_permission: return as_root;
    case Obstacle::no_qp0:
    case Obstacle::needs_grh: return on_the_host;
    case Obstacle::local_error: return "look for the card's fault in `dmesg`, and reboot";
    case Obstacle::no_answer:
    case Obstacle::none:
      return "let the subnet manager's keys and partitions permit these queries, or read that port "
             "from the manager's node";
    case Obstacle::link_down:
    case Obstacle::not_active: return "have a subnet manager bring the link up";
    case Obstacle::not_asked:
    case Obstacle::busy:
    case Obstacle::unconfirmed: return in_a_minute;
  }
  return {};
}

std::string how_to_read_cable(const CableEnd& read, LinkEnd end) {
  const bool is_far = end == LinkEnd::peer;
  switch (read.obstacle) {
    case CableObstacle::not_read:
    case CableObstacle::link_down: return in_a_minute;
    case CableObstacle::no_access:
      return fmt::format("{}, with libibumad installed and ib_umad loaded", as_root);
    case CableObstacle::refused:
    case CableObstacle::no_answer:
      return is_far ? "permit vendor queries without a VS_Key, or run `mlxlink` on the switch"
                    : "permit vendor queries without a VS_Key, or run `mlxlink` on the card";
    case CableObstacle::none:
    case CableObstacle::unsupported:
      return is_far ? at_the_switch : "update the firmware, or use the tool of the card's maker";
  }
  return {};
}

// For a reason that a usual check has given.
std::string how_to_see(const Check& check) {
  switch (check.area) {
    case Area::driver:
      return "run as root on the node itself, with the running kernel's modules installed and "
             "`depmod` run";
    case Area::readiness:
      return "run as root on the node itself, outside any container, with its drivers loaded";
    default: return "run as root on the node itself; `ibmedic status` shows each read that failed";
  }
}

class Search {
 public:
  Search(const Node& node, const Assessment& usual) : node_(node), usual_(usual) {}

  std::map<CheckId, std::string> run() {
    look_at_collectors();
    for (const PciFunction* card : node_.cards) look_at_card(*card);
    for (const SeenPort& seen : node_.ports) look_at_port(seen);
    const auto has_link = [](const SeenPort& seen) { return is_link_up(seen.port); };
    if (std::none_of(node_.ports.begin(), node_.ports.end(), has_link) && gaps_.empty()) {
      add(CheckId::port_down, "A link", "",
          {"no judged port has one",
           "cable a port, and name its link layer in expect.link_layers"});
    }

    std::map<CheckId, Strings> sentences;
    for (const Check& check : all_checks()) {
      const CheckResult* result = usual_.result_of(check.id);
      if (result == nullptr || result->unknown_because.empty() ||
          contains(rejudged_checks, check.key) || lacks_collector(check.key))
        continue;
      sentences[check.key].push_back(
          fmt::format("{}. To see it, {}.", result->unknown_because, how_to_see(check)));
    }
    for (const Gap& gap : gaps_) {
      sentences[gap.check].push_back(fmt::format(
          "{}{}{} cannot be seen: {}. To see it, {}.", gap.what, gap.subjects.empty() ? "" : " of ",
          fold_hostlist(gap.subjects, Folding::for_people), gap.hindrance.why, gap.hindrance.how));
    }
    std::map<CheckId, std::string> texts;
    for (const auto& [check, parts] : sentences) texts[check] = join(parts, " ");
    return texts;
  }

 private:
  struct Gap {
    CheckId check;
    std::string what;
    Strings subjects;
    Hindrance hindrance;
  };

  void add(CheckId check, const std::string& what, const std::string& subject,
           const Hindrance& hindrance) {
    auto gap = std::find_if(gaps_.begin(), gaps_.end(), [&](const Gap& known) {
      return known.check == check && known.what == what && known.hindrance == hindrance;
    });
    if (gap == gaps_.end()) gap = gaps_.insert(gaps_.end(), {check, what, {}, hindrance});
    if (!subject.empty()) gap->subjects.push_back(subject);
  }

  bool has_run(std::string_view collector) const {
    const auto& runs = node_.snapshot.collectors;
    return std::any_of(runs.begin(), runs.end(),
                       [&](const CollectorRun& run) { return run.name == collector; });
  }

  bool lacks_collector(CheckId check) const {
    return !node_.snapshot.is_windows &&
           std::any_of(std::begin(sources), std::end(sources), [&](const auto& source) {
             return source.second == check && !has_run(source.first);
           });
  }

  bool has_finding_on(const std::string& subject) const {
    return std::any_of(usual_.findings.begin(), usual_.findings.end(), [&](const Finding& each) {
      return each.subject == subject && each.severity != Severity::info;
    });
  }

  void look_at_collectors() {
    if (node_.snapshot.is_windows) return;
    for (const auto& [collector, check] : sources) {
      if (!has_run(collector)) add(check, "Its evidence", "", switched_off(collector));
    }
    if (has_run("kernel_log") && node_.snapshot.kernel_events.absent() && !node_.cards.empty())
      add(CheckId::kernel_fault, "The kernel's log", "", {"there is no /dev/kmsg", as_root});
  }

  void look_at_card(const PciFunction& card) {
    const std::string subject = node_.subject_of(card);
    const bool is_virtual = card.model() != nullptr && card.model()->is_virtual;
    const PcieEnd own = card.path.empty() ? PcieEnd() : card.path.front();
    if (!own.speed.failed() && (!own.speed || !own.width || !own.max_speed || !own.max_width)) {
      add(CheckId::pcie_degraded, "The PCIe link", subject,
          is_virtual ? of_virtual_function()
                     : Hindrance{"the system does not give it", "read LnkSta in `lspci -vv`"});
    }
    for (const auto* count : {&own.errors.correctable, &own.errors.nonfatal, &own.errors.fatal}) {
      if (*count) continue;
      const Hindrance uncounted{"the system does not count them",
                                "switch AER on in the BIOS, or read the BMC's event log"};
      add(CheckId::pcie_errors, "The PCIe errors", subject,
          count->failed() ? unreadable(count->error())
          : is_virtual    ? of_virtual_function()
                          : uncounted);
      break;
    }
  }

  void look_at_port(const SeenPort& seen) {
    if (!is_link_up(seen.port)) {
      // A new node has no past that would show which of its ports have a cable.
      if (seen.port.state && !seen.pool.ports && !seen.record.retired &&
          !has_finding_on(seen.subject)) {
        add(CheckId::port_down, "The cable", seen.subject,
            {"there is no link, and nothing says whether there should be one",
             "set " + seen.pool.key("ports") + " to the number of cabled ports"});
      }
      return;
    }
    look_at_own_counters(seen);
    look_past_port(seen);
    look_at_cable(seen);
  }

  void look_at_own_counters(const SeenPort& seen) {
    const auto why_not = [&](const Reading<Counters>& counters, std::string_view what) {
      if (counters.failed()) return unreadable(counters.error());
      if (seen.is_virtual()) return of_virtual_function();
      if (!counters.or_empty().unreadable.empty())
        return unreadable(failure(join(counters->unreadable, ", ") + " cannot be read"));
      return Hindrance{fmt::format("its driver has no {}", what),
                       "use the tool of the card's maker"};
    };
    const Reading<Counters>& counters = seen.port.counters;
    if (!falls_since_boot(node_, seen))
      add(CheckId::link_flapping, "The falls", seen.subject, why_not(counters, "link_downed"));

    const auto is_unreadable = [&](std::string_view name) {
      return contains(counters.or_empty().unreadable, name);
    };
    const auto rules = error_rules();
    if (seen.is_virtual() || counters.or_empty().values.empty() || is_unreadable(symbol_errors) ||
        std::any_of(rules.begin(), rules.end(),
                    [&](const ErrorRule& rule) { return is_unreadable(rule.counter); }))
      add(CheckId::link_errors, "The errors", seen.subject, why_not(counters, "error counters"));

    const Reading<Counters>& hardware = seen.port.hardware_counters;
    const auto is_counted = [&](std::string_view name) {
      return hardware.or_empty().find(name).has_value();
    };
    if (seen.port.active() &&
        std::none_of(std::begin(exceeded_retry_counters), std::end(exceeded_retry_counters),
                     is_counted) &&
        std::none_of(std::begin(lost_packet_counters), std::end(lost_packet_counters), is_counted))
      add(CheckId::transport_errors, "The lost packets", seen.subject,
          why_not(hardware, "such counters"));
  }

  // Why no MAD has been sent through the port.
  Hindrance why_unsurveyed(const SeenPort& seen) const {
    if (node_.snapshot.is_windows)
      return {"Windows sends no MAD", "run `ibmedic sweep` on a Linux node of the fabric"};
    if (is_hosted(seen.device, seen.model)) return {"the cable is the host's", on_the_host};
    if (!takes_mads(seen.device, seen.port)) return {"only InfiniBand can ask it", at_the_switch};
    if (!has_run("mad")) return switched_off("mad");
    if (node_.snapshot.fabric.failed()) return unreadable(node_.snapshot.fabric.error());
    return {"no query could be sent", as_root};
  }

  void look_past_port(const SeenPort& seen) {
    const Survey* survey = seen.fabric != nullptr ? &seen.fabric->survey : nullptr;
    const auto hindrance = [&](const std::string& own_reason) {
      if (survey == nullptr) return why_unsurveyed(seen);
      if (!own_reason.empty()) return Hindrance{own_reason, how_to_survey(Obstacle::no_answer)};
      return Hindrance{survey->reason.empty() ? "it has no LID" : survey->reason,
                       how_to_survey(survey->obstacle)};
    };
    if (seen.port.active() && takes_mads(seen.device, seen.port) &&
        (survey == nullptr || !survey->manager_up().has_value()))
      add(CheckId::no_subnet_manager, "The subnet manager", seen.subject, hindrance(""));
    if (far_counters_of(seen) == nullptr) {
      add(CheckId::link_errors, "The errors at the far end", seen.subject,
          hindrance(survey != nullptr ? survey->peer_reason : ""));
    }
  }

  Hindrance why_cable_is_unread(const SeenPort& seen, LinkEnd end) const {
    if (node_.snapshot.is_windows) return {"Windows does not give them", "run `mlxlink`"};
    if (is_hosted(seen.device, seen.model)) return {"the cable is the host's", on_the_host};
    if (!has_run("phy")) return switched_off("phy");
    if (node_.snapshot.cables.failed()) return unreadable(node_.snapshot.cables.error());
    if (seen.port.bond) return {"it is a bond", "run `ethtool -S` and `ethtool -m` on its members"};
    const CableView* cable = cable_of(node_, seen);
    if (cable == nullptr && is_omni_path(seen.device))
      return {"it is Omni-Path", "use the tool of the card's maker"};
    if (cable == nullptr) return {"no query could be sent", as_root};
    // The far end is asked at the address that the survey finds.
    if (end == LinkEnd::peer && seen.fabric == nullptr) return why_unsurveyed(seen);
    if (end == LinkEnd::peer && !seen.fabric->survey.peer_address)
      return {"its address is not known", how_to_survey(seen.fabric->survey.obstacle)};
    const CableEnd& read = cable->at(end);
    return {read.reason.empty() ? "it gives no such values" : read.reason,
            how_to_read_cable(read, end)};
  }

  void look_at_ends(const SeenPort& seen, CheckId check, const std::string& what,
                    const std::function<bool(const CableEnd&)>& is_seen) {
    const CableView* cable = cable_of(node_, seen);
    std::vector<std::pair<std::string_view, Hindrance>> ends;
    for (const LinkEnd end : every(LinkEnd())) {
      if (cable == nullptr || !is_seen(cable->at(end)))
        ends.emplace_back(end_words(end), why_cable_is_unread(seen, end));
    }
    if (ends.size() == 2 && ends[0].second == ends[1].second) {
      ends.pop_back();
      ends[0].first = "each end";
    }
    for (const auto& [where, hindrance] : ends)
      add(check, fmt::format("{} at {}", what, where), seen.subject, hindrance);
  }

  void look_at_cable(const SeenPort& seen) {
    look_at_ends(seen, CheckId::link_quality, "The bit errors",
                 [](const CableEnd& end) { return averages_at(end).symbol.has_value(); });
    // The plugs of a copper cable measure nothing, so it is enough to have read one end.
    const auto is_copper = [](const CableEnd& end) {
      return end.module && end.module->type == "copper";
    };
    const CableView* cable = cable_of(node_, seen);
    if (cable != nullptr && (is_copper(cable->local) || is_copper(cable->peer))) return;
    look_at_ends(seen, CheckId::cable_fault, "The module",
                 [](const CableEnd& end) { return end.module.has_value(); });
  }

  const Node& node_;
  const Assessment& usual_;
  std::vector<Gap> gaps_;
};

}  // namespace

std::map<CheckId, std::string> find_unseen(const Node& node, const Assessment& usual) {
  return Search(node, usual).run();
}

}  // namespace ibmedic::acceptance
