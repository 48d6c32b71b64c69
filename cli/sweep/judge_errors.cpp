// The error counters and the bit errors at both ends of each link.
#include <fmt/core.h>

#include <cmath>

#include "cli/sweep/judgement.h"
#include "model/counters.h"

namespace ibmedic::sweep {
namespace {

constexpr std::string_view link_downs = "link_downed";

// The links, and then the ports that have a link to something that was not reached.
std::vector<Link> cables_of(const Subnet& subnet) {
  std::vector<Link> cables = subnet.links;
  for (std::size_t node = 0; node < subnet.nodes.size(); ++node) {
    for (PortId id{node, 1}; id.port < subnet.nodes[node].ports.size(); ++id.port) {
      if (subnet.at(id).has_link() && !subnet.at(id).far) cables.push_back({id, id});
    }
  }
  return cables;
}

std::vector<PortId> ends_of(const Link& link) {
  return link.one == link.other ? std::vector{link.one} : std::vector{link.one, link.other};
}

// The ends that gave no values, as one reason.
struct Gaps {
  std::size_t count = 0;
  std::string first;

  void add(const Subnet& subnet, PortId id, const Error& error) {
    if (count++ == 0) first = fmt::format("{} ({})", subnet.words(id), error.message);
  }
  std::string words(std::string_view what) const {
    return fmt::format("{} gave no {}{} {}", count_of(count, "port"), what,
                       count > 1 ? ", such as" : ":", first);
  }
};

struct Excess {
  Strings observed;
  Strings expected;
};

// One sweep cannot tell how old a count is. So the limits that a node has for one window apply to
// the whole count, or to its rise since the baseline.
class ErrorJudge {
 public:
  explicit ErrorJudge(Judgement& judgement)
      : judgement_(judgement),
        subnet_(judgement.subnet),
        limits_(judgement.standards.health.thresholds),
        baseline_(judgement.standards.baseline) {}

  void run() {
    judgement_.applies(check_id::of(CheckId::link_flapping));
    judgement_.applies(check_id::of(CheckId::link_errors));
    for (const Link& link : cables_of(subnet_)) judge(link);
    if (gaps_.count > 0)
      judgement_.unknown(check_id::of(CheckId::link_errors), gaps_.words("counters"));
    if (within_limits_ > 0) {
      judgement_.note(fmt::format("Counts within the limits are on {}; --format json lists them.",
                                  count_of(within_limits_, "link")));
    }
  }

 private:
  std::uint64_t rise_of(PortId id, const std::string& counter, std::uint64_t value) const {
    if (baseline_ == nullptr) return value;
    const auto port = baseline_->find({subnet_.nodes[id.node].guid, id.port});
    if (port == baseline_->end()) return value;
    const auto before = port->second.find(counter);
    // A count that has fallen was cleared in between.
    return before == port->second.end() || before->second > value ? value : value - before->second;
  }

  // Returns 0 for a counter that is not judged.
  std::uint64_t limit_of(const Link& link, PortId id, const std::string& counter) const {
    if (counter == link_downs) {
      // A switch counts each reboot of the host too, which clears the adapter's own count.
      const bool is_between_switches = link.one != link.other && subnet_.is_switch(link.one);
      return is_between_switches || !subnet_.is_switch(id) ? limits_.flaps : 0;
    }
    if (counter == symbol_errors) {
      const double bits =
          subnet_.rate_of(link).or_empty().gbps * 1e9 * to_seconds(limits_.error_window);
      const double allowed = std::min(std::floor(bits * limits_.bit_error_rate + 1e-6), 1e15);
      return static_cast<std::uint64_t>(allowed) + 1;
    }
    const auto limit = limits_.error_limits.find(counter);
    return limit == limits_.error_limits.end() ? 0 : limit->second;
  }

  void judge(const Link& link) {
    Excess downs;
    Excess errors;
    Strings stopped;
    bool has_counts = false;
    for (const PortId id : ends_of(link)) {
      const Result<PortCounts>& counts = subnet_.at(id).counts;
      if (!counts) gaps_.add(subnet_, id, counts.error());
      for (const auto& [counter, value] : counts.or_empty().errors) {
        const std::uint64_t rise = rise_of(id, counter, value);
        const std::uint64_t limit = limit_of(link, id, counter);
        has_counts |= rise > 0;
        if (limit == 0) continue;
        const bool has_stopped =
            !counts->is_wide && value == find_standard_counter(counter)->maximum();
        if (has_stopped) stopped.push_back(counter + " at " + subnet_.words(id));
        if (rise < limit) continue;
        Excess& excess = counter == link_downs ? downs : errors;
        excess.observed.push_back(fmt::format("{} {}{} at {}", counter, rise,
                                              has_stopped ? " or more" : "", subnet_.words(id)));
        const std::string allowed = fmt::format("{} under {}", counter, limit);
        if (!contains(excess.expected, allowed)) excess.expected.push_back(allowed);
      }
    }
    if (!downs.observed.empty() || !errors.observed.empty()) return report(link, downs, errors);
    if (!stopped.empty()) return report_stopped(link, stopped);
    within_limits_ += has_counts ? 1 : 0;
  }

  // A link that goes down counts other errors too, so both are one finding.
  void report(const Link& link, const Excess& downs, const Excess& errors) {
    const auto settings =
        judgement_.standards.health.checks.find(check_id::of(CheckId::link_flapping));
    const bool is_flapping = !downs.observed.empty() && settings->second.enabled;
    Excess all = is_flapping ? downs : Excess();
    all.observed.insert(all.observed.end(), errors.observed.begin(), errors.observed.end());
    all.expected.insert(all.expected.end(), errors.expected.begin(), errors.expected.end());
    if (all.observed.empty()) return;
    const std::string check =
        is_flapping ? check_id::of(CheckId::link_flapping) : check_id::of(CheckId::link_errors);
    const std::string observed = join(all.observed, ", ");
    const bool is_recent = baseline_ != nullptr;
    judgement_.report(
        {.check = check,
         .severity = is_recent ? Severity::critical : Severity::warning,
         .subject = subnet_.subject(link.one),
         .observed = observed + (is_recent ? " since the baseline" : " since it was cleared"),
         .expected = fmt::format("{} (checks.{})", join(all.expected, ", "), check),
         .message =
             fmt::format("{} has {}: {}.", subnet_.words(link),
                         is_flapping ? "gone down again and again" : "counted errors", observed),
         .advice = fmt::format("{}Reseat the cable at both ends, and then replace it.",
                               is_recent ? ""
                                         : "The count may be old: save a sweep as JSON, and give "
                                           "it to a later one as --baseline. ")});
  }

  void report_stopped(const Link& link, const Strings& stopped) {
    judgement_.report(
        {.check = check_id::of(CheckId::counter_saturated),
         .severity = Severity::critical,
         .subject = subnet_.subject(link.one),
         .observed = join(stopped, ", "),
         .expected = "below the maximum (where a counter stops)",
         .message = fmt::format("{} is blind to new errors: {} stopped at the maximum.",
                                subnet_.words(link), join(stopped, ", ")),
         .advice =
             "Clear the counters with `perfquery -R LID PORT`; --format json gives the LID."});
  }

  Judgement& judgement_;
  const Subnet& subnet_;
  const Thresholds& limits_;
  const Baseline* baseline_;
  Gaps gaps_;
  std::size_t within_limits_ = 0;
};

}  // namespace

void judge_errors(Judgement& judgement) { ErrorJudge(judgement).run(); }

void judge_bit_errors(Judgement& judgement) {
  const Subnet& subnet = judgement.subnet;
  const Thresholds& limits = judgement.standards.health.thresholds;
  const auto [window, symbol_limit] = limits.long_errors;
  Gaps gaps;
  judgement.applies(check_id::of(CheckId::link_quality));
  for (const Link& link : cables_of(subnet)) {
    // Soon after the counters were cleared, a single error would pass the ratio.
    const double allowed_count =
        subnet.rate_of(link).or_empty().gbps * 1e9 * to_seconds(window) * symbol_limit;
    Strings observed;
    bool loses_data = false;
    for (const PortId id : ends_of(link)) {
      const Result<BitErrors>& read = subnet.at(id).bit_errors;
      if (!read) gaps.add(subnet, id, read.error());
      const auto& [averages, count] = read.or_empty();
      if (averages.symbol && *averages.symbol > symbol_limit &&
          (!count || static_cast<double>(*count) > allowed_count)) {
        loses_data = true;
        observed.push_back(fmt::format("a symbol error ratio of {:.1e} at {}", *averages.symbol,
                                       subnet.words(id)));
      } else if (averages.raw && *averages.raw > limits.raw_error_ratio) {
        observed.push_back(
            fmt::format("a raw bit error ratio of {:.1e} at {}", *averages.raw, subnet.words(id)));
      }
    }
    if (observed.empty()) continue;
    judgement.report(
        {.check = check_id::of(CheckId::link_quality),
         .severity = loses_data ? Severity::critical : Severity::warning,
         .subject = subnet.subject(link.one),
         .observed = join(observed, ", ") + " since the counters were cleared",
         .expected = fmt::format("a symbol ratio up to {:g} and a raw ratio up to {:g} "
                                 "(checks.link_quality)",
                                 symbol_limit, limits.raw_error_ratio),
         .message = fmt::format("{} has {}.", subnet.words(link), join(observed, ", and ")),
         .advice = fmt::format("{}Clean and reseat the connectors, and then replace the cable.",
                               loses_data ? ""
                                          : "Error correction still hides this, so it can wait "
                                            "for a maintenance. ")});
  }
  if (gaps.count > 0)
    judgement.unknown(check_id::of(CheckId::link_quality), gaps.words("bit errors"));
}

}  // namespace ibmedic::sweep
