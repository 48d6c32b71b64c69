#include "agent/monitor.h"
#include "agent/ticket/ticket_output.h"
#include "agent/timeline/timeline.h"
#include "cli/command.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

struct TicketFlags {
  std::string subject;
  std::string format;
};

int run_ticket(const TicketFlags& own, const Options& options, const SharedConfig& config) {
  const NodeSource source = source_of(options);
  Monitor monitor(source, config);
  const auto report = monitor.report(0ms, options.timeout);
  const History& history = monitor.history().current();
  const auto subject = find_ticket_subject(own.subject, report->snapshot, history);
  if (!subject) {
    // The message has a line for each card, which refuse() would run together.
    print_error("ibmedic: " + subject.error().message + "\n");
    return exit_bad_usage;
  }
  TicketSources sources{*report, history, timeline_of(options, *report),
                        load_surveys(source.state_directory),
                        failure("the kernel_log collector is switched off")};
  if (config->collectors.runs("kernel_log"))
    sources.kernel_lines = read_card_log(*source.host, *subject);
  for (const TicketedPort& port : subject->ports) {
    const bool is_there = subject->device != nullptr && subject->device->node_guid;
    const std::string guid = is_there                 ? *subject->device->node_guid
                             : port.record != nullptr ? port.record->node_guid
                                                      : "";
    sources.cables[port.number] = load_cable_record(
        source.state_directory, subject->identity + "/" + std::to_string(port.number), guid);
  }
  const Ticket ticket = make_ticket(*subject, sources);
  return conclude(own.format == "json" ? ticket_json(ticket).dump(2) + "\n" : ticket_text(ticket));
}

}  // namespace

RunCommand ticket_command(Flags& flags) {
  const auto own = std::make_shared<TicketFlags>();
  flags.add_text("SUBJECT", "SUBJECT", own->subject,
                 "A port (mlx5_3:1), a device, a PCI address or an IPoIB interface");
  flags.add_format(own->format, {"text", "json"});
  return [own](const Options& options, const SharedConfig& config) {
    return run_ticket(*own, options, config);
  };
}

}  // namespace ibmedic
