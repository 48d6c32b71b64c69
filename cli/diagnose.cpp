// The commands for a person at a suspect node.
#include <fmt/core.h>

#include <thread>

#include "agent/build_info.h"
#include "agent/monitor.h"
#include "cli/commands.h"
#include "cli/status_text.h"
#include "healing/pass.h"
#include "health/baseline.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

Error unknown_subject(const std::string& subject, const Report& report) {
  Strings known;
  for (const Device& device : report.snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty()) known.push_back(subject_of(device, port));
  }
  for (const Finding& finding : report.assessment.findings) {
    if (finding.subject == subject)
      return invalid(
          fmt::format("{} cannot be accepted: mend it, or change the config", finding.check));
  }
  return invalid(quote(subject) + " is no port, device or card of this node" +
                 (known.empty() ? "" : "; did you mean \"" + nearest_name(subject, known) + "\"?"));
}

}  // namespace

int run_status(const Options& options, const SharedConfig& config) {
  Monitor monitor(source_of(options), config);
  const Palette palette = Palette::for_output();
  const std::string_view between = output_is_terminal() ? "\033[H\033[2J" : "\n";
  std::shared_ptr<const Report> earlier;
  do {
    auto report = monitor.report(0ms, options.timeout);
    const bool is_first_in_a_pipe = !earlier && !output_is_terminal();
    const Outcome printed =
        print(std::string(options.watch && !is_first_in_a_pipe ? between : "") +
              status_text(*report, earlier ? &earlier->snapshot : nullptr, palette));
    if (!printed) return refuse(printed.error());
    earlier = std::move(report);
    std::this_thread::sleep_for(options.watch.value_or(0ms));
  } while (options.watch && !output_is_closed());
  return 0;
}

int run_ack(const Options& options, const SharedConfig& config) {
  Monitor monitor(source_of(options), config);
  const auto before = monitor.report(0ms, options.timeout);
  bool known = true;
  const Outcome stored = monitor.history().amend([&](History& history) -> Outcome {
    known = history.accept(options.subject, before->snapshot);
    return known ? Outcome(done) : unknown_subject(options.subject, *before);
  });
  if (!stored) return refuse(stored.error(), known ? exit_failure : exit_bad_usage);

  std::string text = printable(options.subject) + " is accepted as it is now.\n";
  const auto after = monitor.report(0ms, options.timeout);
  for (const Finding& finding : after->assessment.findings) {
    const bool is_related = finding.subject == options.subject ||
                            traits_of(finding.check).needs == Needs::card ||
                            finding.subject.starts_with(options.subject + ":");
    if (is_related && finding.severity != Severity::info)
      text += fmt::format("{} stays: {} Expected: {}.\n", finding.check, finding.message,
                          finding.expected);
  }
  return conclude(text);
}

int run_baseline(const Options& options, const SharedConfig& config) {
  const auto report = Monitor(source_of(options), config).report(0ms, options.timeout);
  if (report->assessment.status != Status::ok)
    print_error("ibmedic: this node is a poor model for others. " + headline(report->assessment) +
                "\n");
  const History none;
  const Node node(report->snapshot, none, config->health, {});
  return conclude("# A node as ibmedic " + std::string(program_version()) +
                  " found it. Take out what may differ.\n" + to_text(baseline_of(node)));
}

int run_capture(const Options& options, const SharedConfig& config) {
  Capture capture{.program_version = std::string(program_version()),
                  .history = HistoryStore::peek(options.state_directory),
                  .config = to_text_without_healing(*config),
                  .timeout = options.timeout,
                  .disabled_collectors = options.disabled_collectors,
                  .device_include = options.device_include,
                  .device_exclude = options.device_exclude};
  const auto recorder = std::make_shared<RecordingHost>(open_local_host(options.paths));
  const auto report = Monitor({.host = recorder}, config).report(0ms, options.timeout);
  capture.recording = recorder->recording();
  const Journal journal = HealingStore(options.state_directory).load().or_empty();
  capture.repair_awaits_reboot = awaits_reboot(journal, report->snapshot);

  const auto packed = pack(capture);
  if (!packed || options.output_file == "-") return conclude(packed);
  const Outcome written =
      replace_file(options.output_file, *packed, Audience::owner, Durability::cached);
  return written ? 0 : refuse(written.error());
}

}  // namespace ibmedic
