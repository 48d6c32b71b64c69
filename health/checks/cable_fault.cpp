// A cable's modules, by their own limits.
#include <fmt/core.h>

#include "health/check.h"
#include "health/checks/cable_words.h"

namespace ibmedic {
namespace {

// A lane that is dark makes the link narrow, and a narrow link leaves lanes dark. So the lanes that
// the link does not use are judged only if it should be faster.
std::size_t lanes_to_judge(const Node& node, const SeenPort& seen) {
  const bool is_degraded =
      std::any_of(node.findings->begin(), node.findings->end(), [&](const Finding& finding) {
        return finding.check == name_of(CheckId::link_degraded) &&
               finding.subject == seen.subject && finding.severity != Severity::info;
      });
  const int lanes = seen.port.rate.or_empty().lanes;
  return is_degraded || lanes <= 0 ? lane_limit : static_cast<std::size_t>(lanes);
}

class ModuleJudge {
 public:
  ModuleJudge(const CableView& cable, std::size_t lanes) : cable_(cable), lanes_(lanes) {}

  void judge(LinkEnd end) {
    const CableEnd& read = cable_.at(end);
    const std::size_t before = observed_.size();
    if (read.module) {
      if (read.module->has_failed)
        add("the state \"fault\"", "a module that is ready", replace(end));
      for (const ModuleQuantity& quantity : module_quantities()) judge_gauge(end, quantity);
    }
    if (read.diagnosis && read.diagnosis->blames_module() && observed_.size() == before)
      add("the diagnosis " + read.diagnosis->text(), "no complaint by the firmware", replace(end));
    if (observed_.size() == before) return;

    const Strings own(observed_.begin() + static_cast<std::ptrdiff_t>(before), observed_.end());
    parts_.push_back(fmt::format("the module at {}{} has {}", end_words(end),
                                 module_words(cable_, end), join(own, ", and ")));
    for (std::size_t index = before; index < observed_.size(); ++index)
      observed_[index] += fmt::format(" at {}", end_words(end));
  }

  bool has_fault() const { return !parts_.empty(); }

  Verdict::Report report(const SeenPort& seen) const {
    return {.subject = seen.subject,
            .observed = join(observed_, "; "),
            .expected = join(expected_, ", ") + " (the module's own limits)",
            .message = fmt::format("On {}, {}.", seen.link(), join(parts_, "; ")),
            .advice = join(advice_, " ")};
  }

 private:
  void add(const std::string& observed, const std::string& expected, const std::string& advice) {
    observed_.push_back(observed);
    if (!contains(expected_, expected)) expected_.push_back(expected);
    if (!contains(advice_, advice)) advice_.push_back(advice);
  }

  std::string replace(LinkEnd end) const {
    return is_one_piece(cable_) ? "Replace the cable."
                                : fmt::format("Replace the module at {}.", end_words(end));
  }

  // Whether the other end sends too little on that lane. It is unset if that is not known.
  std::optional<bool> is_sent_dim(LinkEnd receiver, std::size_t lane) const {
    const auto& sender = cable_.at(other_end(receiver)).module;
    if (!sender) return std::nullopt;
    const ModuleGauge& sent = sender->transmit_power;
    if (lane >= sent.values.size() || !sent.limits) return std::nullopt;
    return sent.values[lane] < sent.limits->low;
  }

  std::string next_step(LinkEnd end, const ModuleQuantity& quantity, std::size_t lane,
                        bool is_low) const {
    if (quantity.gauge == &CableModule::temperature && !is_low)
      return fmt::format("Check the fans and the airflow at {}. If its neighbours are cool: {}",
                         end_words(end), replace(end));
    if (quantity.gauge == &CableModule::voltage)
      return fmt::format(
          "Reseat the module at {}, and try it in another port. If that fails too: {}",
          end_words(end), replace(end));
    if (quantity.gauge != &CableModule::receive_power || is_one_piece(cable_)) return replace(end);
    if (!is_low) return "The other end is too bright: check that both modules are of one kind.";
    const auto is_dim = is_sent_dim(end, lane);
    if (is_dim == true) return replace(other_end(end));
    return is_dim == false
               ? "The other end sends enough light, so it is lost on the way: clean the connectors "
                 "at both ends, or replace the fibre."
               : "Clean the connectors at both ends; then replace the fibre, and then the module "
                 "at "
                 "the other end.";
  }

  std::string earlier_light(const CableEnd& read, std::size_t lane) const {
    if (!read.earlier || lane >= read.earlier->receive_power.size()) return {};
    return fmt::format(" ({} {})", power_text(read.earlier->receive_power[lane]),
                       days_ago_words(read));
  }

  void judge_gauge(LinkEnd end, const ModuleQuantity& quantity) {
    const CableEnd& read = cable_.at(end);
    const ModuleGauge& gauge = (*read.module).*quantity.gauge;
    if (!gauge.limits) return;
    const auto [low, high] = *gauge.limits;
    Strings values;
    std::string advice;
    for (std::size_t lane = 0; lane < std::min(gauge.values.size(), lanes_); ++lane) {
      const double value = gauge.values[lane];
      if (value >= low && value <= high) continue;
      values.push_back(quantity.text(value));
      if (quantity.is_by_lane) values.back() += fmt::format(" on lane {}", lane);
      if (quantity.gauge == &CableModule::receive_power) values.back() += earlier_light(read, lane);
      if (advice.empty()) advice = next_step(end, quantity, lane, value < low);
    }
    if (values.empty()) return;
    add(fmt::format("a {} outside its limits: {}", quantity.words, join(values, ", ")),
        fmt::format("{} from {} to {}", quantity.words, quantity.text(low), quantity.text(high)),
        advice);
  }

  const CableView& cable_;
  std::size_t lanes_;
  Strings parts_;
  Strings observed_;
  Strings expected_;
  Strings advice_;
};

}  // namespace

void judge_cable_fault(const Node& node, Verdict& verdict) {
  if (node.snapshot.cables.failed())
    return verdict.unknown(why_missing(node.snapshot.cables.error(), "the cables"));
  for (const SeenPort& seen : node.ports) {
    const CableView* cable = cable_of(node, seen);
    if (cable == nullptr || !is_link_up(seen.port)) continue;
    ModuleJudge judge(*cable, lanes_to_judge(node, seen));
    bool has_gap = false;
    for (const LinkEnd end : every(LinkEnd())) {
      const CableEnd& read = cable->at(end);
      judge.judge(end);
      if (read.module) {
        verdict.applies();
      } else if (const std::string gap = gap_at(seen, *cable, end, read.has_given_module);
                 !gap.empty()) {
        verdict.unknown(gap);
        has_gap = true;
      }
    }
    if (judge.has_fault()) {
      verdict.report(judge.report(seen));
    } else if (!has_gap) {
      verdict.sound(seen.subject);
    }
  }
}

}  // namespace ibmedic
