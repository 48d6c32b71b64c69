#include "agent/build_info.h"
#include "agent/monitor.h"
#include "agent/timeline/timeline.h"
#include "cli/command.h"
#include "healing/pass.h"
#include "host/own_files.h"

namespace ibmedic {
namespace {

struct CaptureFlags {
  std::string output_file;
};

int run_capture(const CaptureFlags& own, const Options& options, const SharedConfig& config) {
  Capture capture{.program_version = std::string(program_version()),
                  .history = HistoryStore::peek(options.state_directory),
                  .config = to_text_without_healing(*config),
                  .timeout = options.timeout,
                  .disabled_collectors = options.disabled_collectors,
                  .device_include = options.device_include,
                  .device_exclude = options.device_exclude};
  const auto recorder = std::make_shared<RecordingHost>(open_local_host(options.paths));
  // A capture stores nothing, so the monitor gets copies of the past and no state directory.
  NodeSource source{
      .host = recorder,
      .history = capture.history,
      .incidents = std::make_shared<IncidentStore>(IncidentStore::peek(options.state_directory))};
  const auto report = Monitor(std::move(source), config).report(0ms, options.timeout);
  capture.recording = recorder->recording();
  capture.node = report->assessment.node;
  capture.timeline = peek_timeline(options.state_directory, report->snapshot);
  capture.incidents = *report->incidents;
  const Journal journal = open_healing_store(options.state_directory)->load().or_empty();
  capture.repair_awaits_reboot = awaits_reboot(journal, report->snapshot);

  const auto packed = pack(capture);
  if (!packed || own.output_file == "-") return conclude(packed);
  const Outcome written =
      replace_file(own.output_file, *packed, Audience::owner, Durability::cached);
  return written ? 0 : refuse(written.error());
}

}  // namespace

RunCommand capture_command(Flags& flags) {
  const auto own = std::make_shared<CaptureFlags>();
  flags.add_text("FILE", "FILE", own->output_file, "Where to write it; - for standard output");
  return [own](const Options& options, const SharedConfig& config) {
    return run_capture(*own, options, config);
  };
}

}  // namespace ibmedic
