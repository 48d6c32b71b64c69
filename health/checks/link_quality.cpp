// The bit errors that forward error correction hides from the standard counters.
#include <fmt/core.h>

#include <cmath>

#include "base/words.h"
#include "health/cable_history.h"
#include "health/check.h"
#include "health/checks/cable_words.h"

namespace ibmedic {
namespace {

// A raw ratio is worth a word when it has grown this much, and is then past a hundredth of its
// limit.
constexpr double notable_growth = 100;

struct QualityProblem {
  Severity at_most = Severity::critical;
  LinkEnd end = LinkEnd::local;
  std::string observed;
  std::string expected;
};

double raw_growth(const CableEnd& end) {
  if (!end.earlier || !end.ratios.raw) return 0;
  const double before = end.earlier->ratio_of(end.earlier->raw_errors).value_or(0);
  return before > 0 ? *end.ratios.raw / before : 0;
}

class QualityJudge {
 public:
  QualityJudge(const Node& node, const SeenPort& seen, const CableView& cable, Verdict& verdict)
      : node_(node), seen_(seen), cable_(cable), verdict_(verdict) {}

  void run() {
    for (const LinkEnd end : every(LinkEnd())) {
      const CableEnd& read = cable_.at(end);
      if (read.counts) verdict_.applies();
      if (!read.counts) note_gap(gap_at(seen_, cable_, end, read.has_given_counts));
      // The errors that have been counted stand, even while this end cannot be read.
      if (!judge_symbol_errors(end)) judge_raw_errors(end);
    }
    if (!problems_.empty()) return report();
    if (!has_gap_) verdict_.sound(seen_.subject);
  }

 private:
  void note_gap(const std::string& reason) {
    if (reason.empty()) return;
    has_gap_ = true;
    verdict_.unknown(reason);
  }

  // The limit is what the ratio gives in a whole window, so a short watch lowers it for no link.
  bool judge_symbol_errors(LinkEnd end) {
    const CounterTrack* track = seen_.record.track(symbol_track_of(end));
    if (track == nullptr) return false;
    const double gbps = seen_.port.rate.or_empty().gbps;
    if (gbps <= 0) {
      note_gap("the rate of " + seen_.subject + " is not known");
      return false;
    }
    bool is_old_count_high = false;
    for (const auto& [window, limit] : {node_.limits.short_errors, node_.limits.long_errors}) {
      const double bits = gbps * 1e9 * to_seconds(window);
      const std::uint64_t errors = track->since(node_.now - window);
      const double allowed = bits * limit * (1 + 1e-9);
      is_old_count_high |= static_cast<double>(track->last.value_or(0)) > allowed;
      if (static_cast<double>(errors) <= allowed) continue;
      problems_.push_back(
          {Severity::critical, end,
           fmt::format("{} within {}, a ratio of {:.1e}", count_of(errors, "symbol error"),
                       format_duration(window), static_cast<double>(errors) / bits),
           fmt::format("a symbol error ratio up to {:g}", limit)});
      return true;
    }
    if (is_old_count_high && !track->compared) {
      note_gap(fmt::format(
          "the symbol errors at {} of {} have been read only once, so their age is not known",
          end_words(end), seen_.link()));
    }
    return false;
  }

  // A link that corrects all of its errors loses nothing, so these are a warning at most.
  void judge_raw_errors(LinkEnd end) {
    const CableEnd& read = cable_.at(end);
    const double ratio = read.ratios.raw.value_or(0);
    const double limit = node_.limits.raw_error_ratio;
    const bool is_high = ratio > limit;
    if (!is_high && (raw_growth(read) < notable_growth || ratio * notable_growth < limit)) return;
    problems_.push_back(
        {is_high ? Severity::warning : Severity::info, end,
         fmt::format("a raw bit error ratio of {:.1e}", ratio),
         is_high ? fmt::format("a raw ratio up to {:g}", limit)
                 : fmt::format("a raw ratio that grows less than {:g} times", notable_growth)});
  }

  std::string details_of(LinkEnd end) const {
    const CableEnd& read = cable_.at(end);
    std::string text;
    if (read.ratios.worst_lane)
      text += fmt::format(" Most raw errors there are on lane {}.", *read.ratios.worst_lane);
    if (const double growth = raw_growth(read); growth >= 10) {
      const double step = std::pow(10, std::floor(std::log10(growth)));
      text += fmt::format(" The raw ratio is {:.0f} times worse than {}.",
                          std::round(growth / step) * step, days_ago_words(read));
    }
    if (read.diagnosis && read.diagnosis->code != 0)
      text += fmt::format(" Its firmware says: {}.", read.diagnosis->text());
    return text;
  }

  std::string next_step(LinkEnd end) const {
    const char* last = end == LinkEnd::local ? "suspect the card" : "try another switch port";
    if (is_one_piece(cable_))
      return fmt::format("Reseat the cable at both ends, or replace it; then {}.", last);
    return fmt::format(
        "Clean and reseat the connectors, at {} first. Then replace the module at {}{}, which "
        "sends, the fibre, and the module at {}; then {}.",
        end_words(end), end_words(other_end(end)), module_words(cable_, other_end(end)),
        end_words(end), last);
  }

  void report() {
    std::stable_sort(problems_.begin(), problems_.end(), [](const auto& one, const auto& other) {
      return one.at_most > other.at_most;
    });
    Strings observed;
    Strings expected;
    std::string message;
    for (const QualityProblem& problem : problems_) {
      observed.push_back(fmt::format("{} at {}", problem.observed, end_words(problem.end)));
      if (!contains(expected, problem.expected)) expected.push_back(problem.expected);
      const bool has_own_module = cable_.at(problem.end).module || !is_one_piece(cable_);
      message +=
          fmt::format("{} has {} at {}{}.{}", message.empty() ? seen_.link() : " It also",
                      problem.observed, end_words(problem.end),
                      module_words(cable_, has_own_module ? problem.end : other_end(problem.end)),
                      details_of(problem.end));
    }
    const QualityProblem& worst = problems_.front();
    verdict_.report(
        {.subject = seen_.subject,
         .observed = join(observed, "; "),
         .expected = join(expected, ", ") + " (checks.link_quality)",
         .message = message,
         .advice = worst.at_most == Severity::critical
                       ? fmt::format("{} `ibmedic ack {}` starts the count again.",
                                     next_step(worst.end), shell_word(seen_.subject))
                       : "Error correction still hides this, so it can wait for a maintenance. " +
                             next_step(worst.end),
         .at_most = worst.at_most});
  }

  const Node& node_;
  const SeenPort& seen_;
  const CableView& cable_;
  Verdict& verdict_;
  std::vector<QualityProblem> problems_;
  bool has_gap_ = false;
};

}  // namespace

void judge_link_quality(const Node& node, Verdict& verdict) {
  if (node.snapshot.cables.failed())
    return verdict.unknown(why_missing(node.snapshot.cables.error(), "the cables"));
  for (const SeenPort& seen : node.ports) {
    const CableView* cable = cable_of(node, seen);
    if (cable == nullptr || !is_link_up(seen.port) || node.is_explained(seen.subject)) continue;
    if (cable->local.is_read() && cable->peer.obstacle >= CableObstacle::refused) {
      verdict.note(fmt::format("Bit errors and optics at the far end of {} cannot be seen: {}.",
                               seen.subject, cable->peer.reason));
    }
    QualityJudge(node, seen, *cable, verdict).run();
  }
}

}  // namespace ibmedic
