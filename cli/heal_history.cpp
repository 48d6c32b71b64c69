#include <fmt/core.h>

#include "cli/command.h"
#include "healing/journal/store.h"

namespace ibmedic {
namespace {

struct HistoryFlags {
  std::string format;
};

std::string entry_text(const JournalEntry& entry) {
  std::string text =
      format_time(entry.started.time.wall) + "  " + std::string(name_of(entry.ending));
  if (!entry.remedy.empty()) text += "  " + printable(entry.remedy);
  if (entry.attempt > 0) text += fmt::format(", attempt {}", entry.attempt);
  text += "\n";
  const auto add = [&](std::string_view label, std::string_view value) {
    if (!value.empty())
      text += fmt::format("  {:9} {}\n", label, printable(value, Journal::output_limit));
  };
  add("result", entry.detail);
  for (const Finding& finding : entry.findings)
    add("finding", finding.check + ": " + finding.message);
  for (const StepRecord& step : entry.steps)
    add(name_of(step.step),
        join(step.command, " ") + (step.result.empty() ? "" : ": " + step.result));
  add("gates", join(entry.open_gates, ", ") + (entry.open_gates.empty() ? "" : ": open"));
  for (const Block& block : entry.blocks)
    add("blocked", fmt::format("{}: {}", name_of(block.reason), block.detail));
  if (!entry.driver_after.empty()) add("driver", entry.driver_before + " -> " + entry.driver_after);
  if (entry.ended) add("took", format_roughly(elapsed(entry.started, *entry.ended)));
  std::string_view label = "output";
  for (const std::string_view line : split(entry.output, '\n')) add(std::exchange(label, ""), line);
  return text;
}

int run_heal_history(const HistoryFlags& own, const Options& options,
                     const SharedConfig& /*config*/) {
  const auto journal = open_healing_store(options.state_directory)->load();
  if (!journal) return refuse(journal.error());
  if (own.format == "json") return conclude(to_text(*journal));
  Strings entries;
  for (const JournalEntry& entry : journal->entries) entries.push_back(entry_text(entry));
  return conclude(entries.empty() ? "The journal is empty.\n" : join(entries, "\n"));
}

}  // namespace

RunCommand heal_history_command(Flags& flags) {
  const auto own = std::make_shared<HistoryFlags>();
  flags.add_format(own->format, {"text", "json"});
  return [own](const Options& options, const SharedConfig& config) {
    return run_heal_history(*own, options, config);
  };
}

}  // namespace ibmedic
