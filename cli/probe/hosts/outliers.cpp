#include "cli/probe/hosts/outliers.h"

#include <fmt/core.h>

#include "base/hostlist.h"
#include "cli/probe/hosts/rails.h"
#include "health/check.h"

namespace ibmedic::probing {
namespace {

// Latency differs with the number of switches on the way, but not by this much.
constexpr double latency_factor = 2;

Figures figures_of(const PairTest& test) {
  return {std::min(test.gbps_out, test.gbps_back), test.latency_microseconds};
}

std::string gbps_text(double gbps) { return fmt::format("{:.3g} Gb/s", gbps); }

// Gives the value that a quarter of them reach.
template <class Better>
double best_quartile(std::vector<double> values, Better better) {
  std::sort(values.begin(), values.end(), better);
  return values[(values.size() - 1) / 4];
}

class HostsJudge {
 public:
  HostsJudge(const Strings& names, const HostReports& reports, const PassMarks& marks,
             double tolerance_percent)
      : reports_(reports), marks_(marks), tolerance_percent_(tolerance_percent) {
    for (const std::string& name : names) judged_.hosts.push_back({name});
  }

  HostsVerdict run() {
    verdict_.applies();
    place_ports_on_rails();
    gather_tests();
    measure_rails();
    for (std::size_t host = 0; host < reports_.size(); ++host) judge_host(host);
    for (const JudgedTest& test : judged_.tests) judge_path(test);
    compare_rails();
    tell_unknowns();
    verdict_.add_to(judged_.assessment, "probe", Severity::critical, false);
    auto& findings = judged_.assessment.findings;
    std::stable_sort(findings.begin(), findings.end(), [](const auto& one, const auto& other) {
      return one.severity > other.severity;
    });
    return std::move(judged_);
  }

 private:
  struct Met {
    PortPlace partner;
    const PairTest* test;
  };

  bool took_part(std::size_t host) const {
    return host < reports_.size() && reports_[host] && reports_[host]->refusal.empty() &&
           reports_[host]->is_final;
  }
  JudgedPort& at(const PortPlace& place) { return judged_.hosts[place.host].ports[place.port]; }
  std::vector<Met>& tests_of(const PortPlace& place) { return met_[{place.host, place.port}]; }

  // The rails are the ports of the commonest kind of host; of two as common, that with more ports.
  void choose_model() {
    std::map<Strings, std::pair<std::size_t, const OfferedPorts*>> kinds;
    std::map<std::size_t, std::size_t> hosts_by_size;
    for (std::size_t host = 0; host < reports_.size(); ++host) {
      if (!took_part(host)) continue;
      const OfferedPorts& ports = reports_[host]->ports;
      Strings kind;
      for (const OfferedPort& port : ports) kind.push_back(port.slot + " " + port.name);
      ++kinds.try_emplace(kind, 0, &ports).first->second.first;
      ++hosts_by_size[ports.size()];
    }
    std::tuple<std::size_t, std::size_t, std::size_t> best;
    for (const auto& [kind, seen] : kinds) {
      const std::tuple rank(hosts_by_size[kind.size()], kind.size(), seen.first);
      if (rank <= best) continue;
      best = rank;
      model_ = *seen.second;
    }
  }

  void place_ports_on_rails() {
    choose_model();
    for (const OfferedPort& port : model_) judged_.rails.push_back({port.name});
    std::map<std::string, std::size_t> further_rails;
    for (std::size_t host = 0; host < reports_.size(); ++host) {
      if (!took_part(host)) continue;
      const OfferedPorts& ports = reports_[host]->ports;
      std::map<std::size_t, std::size_t> rails;
      for (const PortPair& pair : match_rails(ports, model_)) rails[pair.leader] = pair.follower;
      for (std::size_t port = 0; port < ports.size(); ++port) {
        const std::string& name = ports[port].name;
        if (!rails.contains(port)) {
          const auto [further, is_new] = further_rails.try_emplace(name, judged_.rails.size());
          if (is_new) judged_.rails.push_back({name});
          rails[port] = further->second;
        }
        judged_.hosts[host].ports.push_back({name, rails[port]});
      }
    }
  }

  // A test with a host that has left is dropped, since its leaving may be why the test failed.
  void gather_tests() {
    for (std::size_t host = 0; host < reports_.size(); ++host) {
      if (!took_part(host)) continue;
      for (const PairTest& test : reports_[host]->tests) {
        if (!took_part(test.partner) || test.partner == host ||
            test.ports.follower >= reports_[test.partner]->ports.size())
          continue;
        const PortPlace leader{host, test.ports.leader};
        const PortPlace follower{test.partner, test.ports.follower};
        judged_.tests.push_back({leader, follower, test});
        add_test(leader, {follower, &test});
        add_test(follower, {leader, &test});
      }
    }
  }

  void add_test(const PortPlace& place, const Met& met) {
    tests_of(place).push_back(met);
    if (met.test->trouble) return;
    JudgedPort& port = at(place);
    const Figures figures = figures_of(*met.test);
    const Figures before = port.best.value_or(figures);
    port.best = Figures{std::max(before.gbps, figures.gbps),
                        std::min(before.latency_microseconds, figures.latency_microseconds)};
    ++port.partners;
  }

  void measure_rails() {
    std::vector<std::vector<double>> gbps(judged_.rails.size());
    std::vector<std::vector<double>> latencies(judged_.rails.size());
    for (const JudgedHost& host : judged_.hosts) {
      for (const JudgedPort& port : host.ports) {
        if (!port.best) continue;
        JudgedRail& rail = judged_.rails[port.rail];
        if (rail.measured_ports++ == 0 || port.best->gbps < rail.lowest_gbps) {
          rail.lowest_gbps = port.best->gbps;
          rail.slowest_host = host.name;
        }
        gbps[port.rail].push_back(port.best->gbps);
        latencies[port.rail].push_back(port.best->latency_microseconds);
      }
    }
    for (std::size_t rail = 0; rail < gbps.size(); ++rail) {
      if (gbps[rail].empty()) continue;
      judged_.rails[rail].typical = {best_quartile(gbps[rail], std::greater()),
                                     best_quartile(latencies[rail], std::less())};
    }
  }

  double least_gbps(const JudgedRail& rail) const {
    return rail.typical.gbps * (1 - tolerance_percent_ / 100);
  }

  struct Shortfall {
    Strings observed;
    Strings expected;
  };

  Shortfall shortfall_of(const Figures& figures, const JudgedRail& rail) const {
    Shortfall found;
    const double latency = figures.latency_microseconds;
    const double usual_latency = rail.typical.latency_microseconds;
    if (figures.gbps < least_gbps(rail)) {
      found.observed.push_back(fmt::format("{}, where its rail has {}", gbps_text(figures.gbps),
                                           gbps_text(rail.typical.gbps)));
      found.expected.push_back(fmt::format("at least {} (--tolerance {:g}%)",
                                           gbps_text(least_gbps(rail)), tolerance_percent_));
    } else if (figures.gbps < marks_.least_gbps.value_or(0)) {
      found.observed.push_back(gbps_text(figures.gbps));
      found.expected.push_back(
          fmt::format("at least {:g} Gb/s (--min-gbps)", marks_.least_gbps.value_or(0)));
    }
    // --max-latency-us replaces the comparison with the rail.
    if (latency > marks_.most_microseconds.value_or(latency)) {
      found.observed.push_back(fmt::format("a latency of {:.2f} us", latency));
      found.expected.push_back(
          fmt::format("at most {:g} us (--max-latency-us)", marks_.most_microseconds.value_or(0)));
    } else if (!marks_.most_microseconds && latency > latency_factor * usual_latency) {
      found.observed.push_back(fmt::format("a latency of {:.2f} us, where its rail has {:.2f} us",
                                           latency, usual_latency));
      found.expected.emplace_back("at most twice that latency");
    }
    return found;
  }

  bool is_sound(const PortPlace& place) {
    const JudgedPort& port = at(place);
    return port.best && shortfall_of(*port.best, judged_.rails[port.rail]).observed.empty();
  }

  std::string hosts_text(const std::vector<Met>& tests) const {
    Strings names;
    for (const Met& met : tests) names.push_back(judged_.hosts[met.partner.host].name);
    return fold_hostlist(names, Folding::for_people);
  }

  void judge_speed(const PortPlace& place, const Figures& best) {
    JudgedPort& port = at(place);
    const Shortfall found = shortfall_of(best, judged_.rails[port.rail]);
    if (found.observed.empty()) return;
    std::vector<Met> with_sound = tests_of(place);
    std::erase_if(with_sound,
                  [&](const Met& met) { return met.test->trouble || !is_sound(met.partner); });
    const std::string subject = judged_.subject_of(place);
    const std::string proof =
        with_sound.empty() ? "None of its partners was seen to be fast, so the fault may be theirs."
                           : fmt::format("It was as slow with {}, which did better with others.",
                                         hosts_text(with_sound));
    port.status = Status::warning;
    verdict_.report(
        {.subject = subject,
         .observed = join(found.observed, ", and "),
         .expected = join(found.expected, ", and "),
         .message = fmt::format("RDMA on {} is slow: {}. {}", subject,
                                join(found.observed, ", and "), proof),
         .advice = fmt::format("Run `ibmedic check --acceptance` on {} for the link's rate, its "
                               "errors and the card's PCIe link, and see that nothing else keeps "
                               "the CPUs busy.",
                               judged_.hosts[place.host].name),
         .at_most = Severity::warning});
  }

  void report_broken(const PortPlace& place, const std::string& error, const std::string& proof) {
    const std::string subject = judged_.subject_of(place);
    at(place).error = error;
    at(place).status = Status::critical;
    verdict_.report(
        {.subject = subject,
         .observed = error,
         .expected = "data written and read back unchanged",
         .message = fmt::format("RDMA does not work on {}: {}.{}", subject, error, proof),
         .advice = fmt::format("Run `ibmedic status` on {} for the cause.",
                               judged_.hosts[place.host].name)});
  }

  void leave_unknown(const PortPlace& place, const std::string& reason) {
    at(place).error = reason;
    at(place).status = Status::unknown;
    unknowns_[" " + at(place).name + ": " + reason].push_back(judged_.hosts[place.host].name);
  }

  // An error is in the leader's words, and this puts it in those of the port that is blamed.
  static std::string error_for(const Met& met, const PortPlace& place) {
    constexpr std::string_view elsewhere = "at the other end: ";
    const std::string& text = met.test->trouble.text;
    if (met.test->partner != place.host) return text;
    return text.starts_with(elsewhere) ? text.substr(elsewhere.size())
                                       : std::string(elsewhere) + text;
  }

  void judge_port(const PortPlace& place) {
    if (const Trouble& own = reports_[place.host]->ports[place.port].trouble)
      return own.is_fault ? report_broken(place, own.text, "") : leave_unknown(place, own.text);
    if (const auto best = at(place).best) return judge_speed(place, *best);

    const std::vector<Met>& all = tests_of(place);
    if (all.empty()) return leave_unknown(place, "it had no partner on its rail");
    std::vector<Met> failed = all;
    std::erase_if(failed, [](const Met& met) { return !met.test->trouble.is_fault; });
    if (failed.empty()) return leave_unknown(place, error_for(all.front(), place));
    std::vector<Met> with_working = failed;
    std::erase_if(with_working, [&](const Met& met) { return !at(met.partner).best; });
    if (with_working.empty()) {
      return report_broken(place, error_for(failed.front(), place),
                           fmt::format(" It failed with {}, and no other test tells which end is "
                                       "at fault.",
                                       hosts_text(failed)));
    }
    report_broken(
        place, error_for(with_working.front(), place),
        fmt::format(" It failed with {}, which passed with others.", hosts_text(with_working)));
  }

  void judge_host(std::size_t index) {
    JudgedHost& host = judged_.hosts[index];
    if (!took_part(index)) {
      const auto& report = reports_[index];
      host.status = Status::unknown;
      host.reason = !report                   ? report.error().message
                    : report->refusal.empty() ? "it did not finish"
                                              : report->refusal;
      unknowns_[": " + host.reason].push_back(host.name);
      return;
    }
    for (std::size_t port = 0; port < host.ports.size(); ++port) {
      judge_port({index, port});
      host.status = worse_of(host.status, host.ports[port].status);
    }
    if (host.ports.size() >= model_.size()) return;
    host.status = worse_of(host.status, Status::warning);
    const std::string has = count_of(host.ports.size(), "port");
    verdict_.report(
        {.subject = host.name,
         .observed = has,
         .expected = fmt::format("{} (as most hosts have)", model_.size()),
         .message = fmt::format("{} has {} to test, and most hosts have {}.", host.name, has,
                                model_.size()),
         .advice = fmt::format("Run `ibmedic status` on {} for a missing card or a port without a "
                               "link.",
                               host.name),
         .at_most = Severity::warning});
  }

  // If two ports do well with others and badly together, the fault is on the path between them.
  void judge_path(const JudgedTest& judged) {
    const PairTest& test = judged.test;
    const std::string ends = fmt::format("{} and {}", judged_.subject_of(judged.leader),
                                         judged_.subject_of(judged.follower));
    const char* advice =
        "Look at the switches and cables between them, with `ibmedic sweep` or `ibtracert`.";
    if (test.trouble && test.trouble.is_fault && at(judged.leader).best &&
        at(judged.follower).best) {
      for (const PortPlace& end : {judged.leader, judged.follower})
        judged_.hosts[end.host].status = Status::critical;
      return verdict_.report(
          {.subject = ends,
           .observed = test.trouble.text,
           .expected = "data written and read back unchanged",
           .message = fmt::format("RDMA does not work between {}, though each passed with others: "
                                  "{}.",
                                  ends, test.trouble.text),
           .advice = advice});
    }
    if (test.trouble || !is_sound(judged.leader) || !is_sound(judged.follower)) return;
    const JudgedRail& rail = judged_.rails[at(judged.leader).rail];
    const double gbps = figures_of(test).gbps;
    if (gbps >= least_gbps(rail)) return;
    verdict_.report(
        {.subject = ends,
         .observed = gbps_text(gbps),
         .expected = fmt::format("about {} (as their rail has)", gbps_text(rail.typical.gbps)),
         .message = fmt::format("RDMA between {} was slow, though each did better with others: {}.",
                                ends, gbps_text(gbps)),
         .advice = fmt::format("Other tests may have shared the path. If `ibmedic probe --peer` "
                               "between the two is as slow: {}",
                               advice),
         .at_most = Severity::info});
  }

  // Rails may differ by design, so this is no fault.
  void compare_rails() {
    const JudgedRail* fastest = nullptr;
    for (const JudgedRail& rail : judged_.rails) {
      if (fastest == nullptr || rail.typical.gbps > fastest->typical.gbps) fastest = &rail;
    }
    Strings too_few;
    for (const JudgedRail& rail : judged_.rails) {
      if (rail.measured_ports == 0) continue;
      if (rail.measured_ports < 3) too_few.push_back(rail.name);
      if (rail.typical.gbps >= least_gbps(*fastest)) continue;
      verdict_.note(fmt::format("The whole rail of {} is slower than that of {}: {} against {}.",
                                rail.name, fastest->name, gbps_text(rail.typical.gbps),
                                gbps_text(fastest->typical.gbps)));
    }
    if (too_few.empty()) return;
    verdict_.note(
        fmt::format("It takes three ports to tell a slow one from its partner, and fewer were "
                    "measured on the rail of {}.",
                    join(too_few, ", ")));
  }

  void tell_unknowns() {
    Strings parts;
    for (const auto& [words, hosts] : unknowns_)
      parts.push_back(fold_hostlist(hosts, Folding::for_people) + words);
    // Whole hosts come before single ports.
    std::reverse(parts.begin(), parts.end());
    if (!parts.empty()) verdict_.blind(join(parts, "; "));
  }

  const HostReports& reports_;
  const PassMarks& marks_;
  const double tolerance_percent_;
  HostsVerdict judged_;
  Verdict verdict_;
  OfferedPorts model_;
  std::map<std::pair<std::size_t, std::size_t>, std::vector<Met>> met_;  // by host and port
  std::map<std::string, Strings> unknowns_;  // the hosts, by the words that follow their names
};

}  // namespace

std::string HostsVerdict::subject_of(const PortPlace& place) const {
  return hosts[place.host].name + " " + hosts[place.host].ports[place.port].name;
}

HostsVerdict judge_hosts(const Strings& names, const HostReports& reports, const PassMarks& marks,
                         double tolerance_percent) {
  return HostsJudge(names, reports, marks, tolerance_percent).run();
}

}  // namespace ibmedic::probing
