#include "cli/sweep/run.h"

#include <fmt/core.h>

#include "cli/sweep/local_port.h"
#include "cli/tasks.h"
#include "collectors/collection.h"
#include "host/process/self.h"

namespace ibmedic::sweep {
namespace {

// How long after the deadline a call into the driver counts as hung.
constexpr Duration hang_after = 30s;

Result<std::vector<LocalPort>> read_local_ports(const std::shared_ptr<Host>& host,
                                                const SweepTask& task, const Options& options,
                                                const Config& config) {
  if (own_platform().is_windows)
    return failure("`sweep` needs libibumad, which Windows does not have");
  auto settings = std::make_shared<CollectorSettings>(config.collectors);
  settings->disabled = collector_names();
  std::erase(settings->disabled, "infiniband");
  settings->counter_source = CounterSource::sysfs;
  const Deadline deadline =
      std::chrono::steady_clock::now() + std::min(options.timeout, task.deadline);
  return find_local_ports(Collection(host).collect(settings, deadline, true), task.device);
}

Swept failed_sweep(const std::string& via, const Error& error) {
  return {{.via = via, .walk_gap = printable(error.message, 1024)}};
}

Swept sweep_through(Host& host, const LocalPort& local, SweepTask task, const Pace& pace,
                    const std::string& state_directory, Progress& progress) {
  const auto claim = RdmaAccess(state_directory).claim();
  if (!claim) return failed_sweep(local.subject, claim.error());
  const auto port = open_local_port(host, local);
  if (!port) return failed_sweep(local.subject, port.error());
  task.request.via = local.subject;
  task.request.own_port = local.number;
  task.request.pkey_index = local.pkey_index;
  Asker asker(**port, pace, progress);
  auto subnet = survey_subnet(asker, task.request);
  return subnet ? Swept{std::move(*subnet)} : failed_sweep(local.subject, subnet.error());
}

// Returns false if the sweep hangs.
bool wait_for(const std::future<Swept>& result, const Pace& pace, const Progress& progress) {
  const bool shows = errors_go_to_terminal() && !environment_variable("TERM").is("dumb");
  bool has_ended = false;
  while (!has_ended && pace.time_left() > -hang_after) {
    if (shows) {
      print_error(fmt::format("\r{}: {} switches, {} adapters, {} MADs, {} left\033[K",
                              progress.step.load(), progress.switches.load(),
                              progress.adapters.load(), progress.queries.load(),
                              format_roughly(std::max<Duration>(pace.time_left(), 0ms))));
    }
    has_ended = result.wait_for(200ms) == std::future_status::ready;
  }
  if (shows) print_error("\r\033[K");
  return has_ended;
}

}  // namespace

Swept sweep_from_here(const SweepTask& task, const Options& options,
                      const std::shared_ptr<const Config>& config) {
  const auto end = std::chrono::steady_clock::now() + task.deadline;
  const Pace pace{config->collectors.fabric, task.in_flight, [end] {
                    return std::chrono::ceil<Duration>(end - std::chrono::steady_clock::now());
                  }};
  const auto host = open_local_host(options.paths);
  const auto ports = read_local_ports(host, task, options, *config);
  if (!ports) return failed_sweep(printable(task.device), ports.error());

  // The thread owns all that it uses, since it may outlive this call.
  const auto progress = std::make_shared<Progress>();
  const std::string& via = ports->front().subject;
  auto result = start_task<Swept>([=, local = ports->front(), state = options.state_directory] {
    return sweep_through(*host, local, task, pace, state, *progress);
  });
  if (!result) return failed_sweep(via, result.error());
  if (!wait_for(*result, pace, *progress))
    return failed_sweep(via, failure("the driver of " + via + " hangs"));
  Swept swept = result->get();
  swept.ports_elsewhere = ports_elsewhere(*ports, swept.subnet);
  return swept;
}

}  // namespace ibmedic::sweep
