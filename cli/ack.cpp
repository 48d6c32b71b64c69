#include <fmt/core.h>

#include "agent/monitor.h"
#include "base/spelling.h"
#include "cli/command.h"

namespace ibmedic {
namespace {

struct AckFlags {
  std::string subject;
};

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
                 did_you_mean(subject, known));
}

int run_ack(const AckFlags& own, const Options& options, const SharedConfig& config) {
  Monitor monitor(source_of(options), config);
  const auto before = monitor.report(0ms, options.timeout);
  bool known = true;
  const Outcome stored = monitor.history().amend([&](History& history) -> Outcome {
    known = history.accept(own.subject, before->snapshot);
    return known ? Outcome(done) : unknown_subject(own.subject, *before);
  });
  if (!stored) return refuse(stored.error(), known ? exit_failure : exit_bad_usage);

  std::string text = printable(own.subject) + " is accepted as it is now.\n";
  const Outcome recorded = TimelineRecorder(options.state_directory)
                               .record_deed(*before, EventKind::ack, own.subject,
                                            own.subject + " was accepted as it is, with `ack`.");
  if (!recorded)
    text += "The timeline lacks this: " + printable(recorded.error().message, 1024) + "\n";
  const auto after = monitor.report(0ms, options.timeout);
  for (const Finding& finding : after->assessment.findings) {
    const bool is_related = finding.subject == own.subject ||
                            traits_of(finding.check).needs == Needs::card ||
                            finding.subject.starts_with(own.subject + ":");
    if (is_related && finding.severity != Severity::info)
      text += fmt::format("{} stays: {} Expected: {}.\n", finding.check, finding.message,
                          finding.expected);
  }
  return conclude(text);
}

}  // namespace

RunCommand ack_command(Flags& flags) {
  const auto own = std::make_shared<AckFlags>();
  flags.add_text("SUBJECT", "SUBJECT", own->subject,
                 "A port (mlx5_3:1), a device or a PCI address");
  return [own](const Options& options, const SharedConfig& config) {
    return run_ack(*own, options, config);
  };
}

}  // namespace ibmedic
