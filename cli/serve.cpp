#include "cli/serve.h"

#include <thread>

#include "agent/build_info.h"
#include "collectors/privileged_reads.h"
#include "exporter/http/guard.h"
#include "exporter/http/routes.h"
#include "exporter/http/server.h"
#include "host/process/launcher.h"
#include "host/process/memory.h"
#include "host/process/self.h"
#include "host/process/threads.h"
#include "host/state_writer.h"

namespace ibmedic {
namespace {

Strings check_options(const Strings& checks) {
  Strings options;
  for (const std::string& check : checks) options.push_back("--check=" + check);
  return options;
}

// Adds this process's flags to a command, so that it sees the node as this process does.
Strings with_own_flags(Strings command, const Options& options) {
  command.insert(command.end(), options.common_flags.begin(), options.common_flags.end());
  return command;
}

Result<HealingTrigger::Ask> make_way_to_ask(const Options& options, const Config& config) {
  if (!config.healing.has_work()) {
    return HealingTrigger::Ask([](const Strings& /*checks*/) -> Outcome {
      return failure(
          "ibmedic was started without remedies, and gave up the right to run programs; restart "
          "it");
    });
  }
  auto started = own_executable().then([&](const std::string& program) {
    return start_launcher(
        outside_own_service(with_own_flags({program, "heal", "--launched"}, options),
                            "ibmedic-heal"),
        check_options(check_ids()));
  });
  if (!started) return started.error();
  return HealingTrigger::Ask(
      [launcher = std::shared_ptr(std::move(*started))](const Strings& checks) {
        return launcher->launch(check_options(checks));
      });
}

std::function<Outcome()> make_way_to_report(const Options& options, const Config& config) {
  auto started = config.cluster.scheduler != Scheduler::slurm
                     ? failure(
                           "ibmedic was started without Slurm, and gave up the right to run "
                           "programs; restart it")
                     : own_executable().then([&](const std::string& program) {
                         return start_launcher(with_own_flags({program, "report"}, options), {});
                       });
  if (!started) return [error = started.error()] { return Outcome(error); };
  return [launcher = std::shared_ptr(std::move(*started))] { return launcher->launch({}); };
}

// The message may meet a full pipe, and SIGTERM must end the process there too.
int refuse_to_serve(const Error& error, int exit_code = exit_failure) {
  log::flush(1s);
  release_signals();
  return refuse(error, exit_code);
}

void warn_unless(const Outcome& outcome, std::string_view message) {
  if (!outcome) log::warn(message, {{"error", outcome.error().message}});
}

// This thread does nothing that can hang, so that it is always there for a signal.
void serve_until_stopped(Agent& agent) {
  const Outcome has_timer = start_thread([&] {
    for (;;) std::this_thread::sleep_for(agent.collect_if_due());
  });
  warn_unless(has_timer, "a signal has to wait for the collection under way");
  for (Signal signal = Signal::none; signal != Signal::stop;) {
    signal = wait_for_signal(has_timer ? 24h : agent.collect_if_due());
    if (signal == Signal::reload) agent.begin_reload();
  }
}

}  // namespace

int run_serve(const Options& options, const SharedConfig& config) {
  catch_signals();
  auto ask = make_way_to_ask(options, *config);
  if (!ask) return refuse_to_serve(ask.error().within("cannot start the launcher"));
  auto start_report = make_way_to_report(options, *config);
  // The launchers have started by now, so a driver install inherits neither the pinning nor the low
  // priority.
  if (const Outcome pinned = options.cpus.empty() ? done : pin_to_cpus(options.cpus); !pinned)
    return refuse_to_serve(pinned.error().within("--process.cpus"), exit_bad_usage);
  if (const Outcome lowered = options.low_priority ? lower_priority() : done; !lowered)
    return refuse_to_serve(lowered.error());
  const Outcome has_no_programs = give_up_executing();
  // Readers inherit the pinning, the priority and the ban on programs, but keep the capabilities.
  const Outcome has_readers =
      options.replay ? done : start_reader_launcher(options.paths, privileged_reads);
  const auto& addresses = options.web.listen_addresses;
  const bool binds_low_port =
      std::any_of(addresses.begin(), addresses.end(), [](const std::string& address) {
        const auto port = parse_decimal(address.substr(address.rfind(':') + 1)).value_or(0);
        return port > 0 && port < 1024;
      });
  const Outcome has_no_capabilities = give_up_capabilities(binds_low_port);
  const Duration patience = options.own_files_patience();
  release_signals();
  const auto guard = WebGuard::open(options.web.config_file, patience);
  if (!guard) return refuse(guard.error(), exit_bad_usage);
  catch_signals();

  // Capabilities belong to a thread, so none may start before this.
  const Outcome has_state_writer =
      options.replay ? done : start_state_writer(options.state_directory, patience);
  warn_unless(log::start_writer(), "a log that is not read will stop scrapes");
  warn_unless(has_state_writer, "a state directory that hangs will stop scrapes");
  warn_unless(has_no_programs, "this process keeps the right to run programs");
  warn_unless(has_readers, "other users' open files cannot be read");
  warn_unless(has_no_capabilities, "this process keeps its capabilities");
  release_startup_pages();
  Agent agent(options, config, std::move(*ask), std::move(start_report));
  Routes routes(agent);
  const auto server = HttpServer::start(
      options.web.listen_addresses, (*guard)->listening_context(), [&](const Request& request) {
        return (*guard)->answer(request,
                                [&](const Request& admitted) { return routes.answer(admitted); });
      });
  if (!server) return refuse_to_serve(server.error());
  for (const std::string& address : (*server)->addresses()) {
    log::info("listening", {{"address", address},
                            {"tls", (*guard)->listening_context() != nullptr ? "on" : "off"},
                            {"version", std::string(program_version())},
                            {"healing", std::string(name_of(config->healing.mode))}});
  }
  serve_until_stopped(agent);
  log::info("stopping");
  (*server)->drain(1s);
  finish_state_writes(1s);
  log::flush(1s);
  // Other threads still use the agent and OpenSSL, so no destructor or exit handler may run.
  exit_at_once(0);
}

RunCommand serve_command(Flags& /*flags*/) { return run_serve; }

}  // namespace ibmedic
