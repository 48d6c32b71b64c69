#include "healing/dry_run.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

// A dry run that matches the last one is not journalled, or its repeats would push out the real
// attempts.
bool is_repeat(const Journal& journal, const JournalEntry& entry) {
  const auto last =
      std::find_if(journal.entries.rbegin(), journal.entries.rend(),
                   [&](const JournalEntry& each) { return each.remedy == entry.remedy; });
  const auto same = [](const auto& one, const auto& other, auto member) {
    return std::equal(
        one.begin(), one.end(), other.begin(), other.end(),
        [&](const auto& left, const auto& right) { return left.*member == right.*member; });
  };
  return last != journal.entries.rend() && last->ending == Ending::dry_run &&
         same(last->steps, entry.steps, &StepRecord::command) &&
         same(last->findings, entry.findings, &Finding::check) &&
         same(last->blocks, entry.blocks, &Block::reason);
}

}  // namespace

void describe_dry_run(PassState& pass, const CheckedPlan& checked) {
  const Plan& plan = checked.plan;
  const Remedy& remedy = plan.remedy;
  const auto say = [&](const std::string& text) {
    pass.context.say("Dry run: " + remedy.name + " " + text);
  };
  JournalEntry entry = pass.entry_for(plan);
  entry.ending = Ending::dry_run;
  const auto would_run = [&](Step step, const Commands& commands, std::string_view when) {
    for (const Strings& command : commands) {
      say(fmt::format("would run `{}` {}", join(command, " "), when));
      entry.steps.push_back({step, command, "not run"});
    }
  };
  would_run(Step::before, remedy.before, "first");
  would_run(Step::remedy, {entry.command},
            fmt::format("for {}: {}", plan.findings[0].check, plan.findings[0].message));
  for (const std::string& detail : checked.details) say("would " + detail);
  would_run(Step::rollback, remedy.rollback, "if that failed");
  would_run(Step::after, remedy.after, "afterwards");
  if (remedy.probe) would_run(Step::probe, {pass.context.probe_command}, "to verify");
  for (const Block& block : plan.blocks) {
    const bool may_open =
        !remedy.before.empty() && traits_of(block.reason).source == GateTraits::Source::idle_node;
    say(fmt::format("would be blocked ({}){}: {}", name_of(block.reason),
                    may_open ? ", unless a before-step ends this" : "", block.detail));
  }
  if (pass.journal.unfinished() == nullptr && !is_repeat(pass.journal, entry))
    pass.journal.add(std::move(entry));
}

}  // namespace ibmedic
