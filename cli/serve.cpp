#include "cli/serve.h"

#include <thread>

#include "agent/build_info.h"
#include "collectors/privileged_reads.h"
#include "exporter/http/guard.h"
#include "exporter/http/routes.h"
#include "exporter/http/server.h"
#include "host/process/launcher.h"
#include "host/process/self.h"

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

}  // namespace

int run_serve(const Options& options, const SharedConfig& config) {
  catch_signals();
  auto ask = make_way_to_ask(options, *config);
  if (!ask) return refuse(ask.error().within("cannot start the launcher"));
  auto start_report = make_way_to_report(options, *config);
  // The launchers have started by now, so a driver install inherits neither the pinning nor the low
  // priority.
  if (const Outcome pinned = options.cpus.empty() ? done : pin_to_cpus(options.cpus); !pinned)
    return refuse(pinned.error().within("--process.cpus"), exit_bad_usage);
  if (const Outcome lowered = options.low_priority ? lower_priority() : done; !lowered)
    return refuse(lowered.error());
  if (const Outcome confined = give_up_executing(); !confined) {
    log::warn("this process keeps the right to run programs",
              {{"error", confined.error().message}});
  }
  // Readers inherit the pinning, the priority and the ban on programs, but keep the capabilities.
  if (const Outcome started =
          options.replay ? done : start_reader_launcher(options.paths, privileged_reads);
      !started)
    log::warn("other users' open files cannot be read", {{"error", started.error().message}});
  const auto& addresses = options.web.listen_addresses;
  const bool binds_low_port =
      std::any_of(addresses.begin(), addresses.end(), [](const std::string& address) {
        const auto port = parse_decimal(address.substr(address.rfind(':') + 1)).value_or(0);
        return port > 0 && port < 1024;
      });
  if (const Outcome confined = give_up_capabilities(binds_low_port); !confined)
    log::warn("this process keeps its capabilities", {{"error", confined.error().message}});
  const auto guard = WebGuard::open(options.web.config_file);
  if (!guard) return refuse(guard.error(), exit_bad_usage);
  Agent agent(options, config, std::move(*ask), std::move(start_report));
  Routes routes(agent);
  const auto server = HttpServer::start(
      options.web.listen_addresses, (*guard)->listening_context(), [&](const Request& request) {
        return (*guard)->answer(request,
                                [&](const Request& admitted) { return routes.answer(admitted); });
      });
  if (!server) return refuse(server.error());
  for (const std::string& address : (*server)->addresses()) {
    log::info("listening", {{"address", address},
                            {"tls", (*guard)->listening_context() != nullptr ? "on" : "off"},
                            {"version", std::string(program_version())},
                            {"healing", std::string(name_of(config->healing.mode))}});
  }
  std::thread([&] { agent.keep_collecting(); }).detach();

  for (Signal signal = Signal::none; signal != Signal::stop; signal = wait_for_signal(24h)) {
    if (signal == Signal::reload) agent.reload();
  }
  log::info("stopping");
  (*server)->drain(1s);
  // Other threads still use the agent and OpenSSL, so no destructor or exit handler may run.
  exit_at_once(0);
}

RunCommand serve_command(Flags& /*flags*/) { return run_serve; }

}  // namespace ibmedic
