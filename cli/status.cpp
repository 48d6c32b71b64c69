#include <thread>

#include "agent/api/status_json.h"
#include "agent/monitor.h"
#include "cli/command.h"
#include "cli/status_text.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

struct StatusFlags {
  std::string format;
  std::optional<Duration> watch;
};

int run_status(const StatusFlags& own, const Options& options, const SharedConfig& config) {
  Monitor monitor(source_of(options), config);
  const Palette palette = Palette::for_output();
  const std::string_view between = output_is_terminal() ? "\033[H\033[2J" : "\n";
  std::shared_ptr<const Report> earlier;
  do {
    auto report = monitor.report(0ms, options.timeout);
    const bool is_first_in_a_pipe = !earlier && !output_is_terminal();
    const Outcome printed =
        print(own.format == "json"
                  ? status_json(*report).dump(own.watch ? -1 : 2) + "\n"
                  : std::string(own.watch && !is_first_in_a_pipe ? between : "") +
                        status_text(*report, earlier ? &earlier->snapshot : nullptr, palette));
    if (!printed) return refuse(printed.error());
    earlier = std::move(report);
    std::this_thread::sleep_for(own.watch.value_or(0ms));
  } while (own.watch && !output_is_closed());
  return 0;
}

}  // namespace

RunCommand status_command(Flags& flags) {
  const auto own = std::make_shared<StatusFlags>();
  flags.add_format(own->format, {"text", "json"});
  flags.add_timed_switch("--watch", own->watch, 2s,
                         "Show it again and again, with each port's traffic");
  return [own](const Options& options, const SharedConfig& config) {
    return run_status(*own, options, config);
  };
}

}  // namespace ibmedic
