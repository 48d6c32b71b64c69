#include <cstdlib>
#include <thread>

#include "exporter/build_info.h"
#include "exporter/cli/commands.h"
#include "exporter/http/routes.h"
#include "exporter/http/server.h"
#include "host/launcher.h"
#include "host/self.h"

namespace ibmedic {
namespace {

Strings check_options(const Strings& checks) {
  Strings options;
  for (const std::string& check : checks) options.push_back("--check=" + check);
  return options;
}

// The command line of a pass that sees the node as this process does.
Strings pass_command(const std::string& program, const Options& options) {
  Strings command{program, "heal", "--launched"};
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
    return start_launcher(outside_own_service(pass_command(program, options), "ibmedic-heal"),
                          check_options(check_ids()));
  });
  if (!started) return started.error();
  return HealingTrigger::Ask(
      [launcher = std::shared_ptr(std::move(*started))](const Strings& checks) {
        return launcher->launch(check_options(checks));
      });
}

}  // namespace

int run_serve(const Options& options, const SharedConfig& config) {
  catch_signals();
  auto ask = make_way_to_ask(options, *config);
  if (!ask) return refuse(ask.error().within("cannot start the launcher"));
  if (const Outcome confined = give_up_executing(); !confined) {
    log::warn("this process keeps the right to run programs",
              {{"error", confined.error().message}});
  }
  const auto& addresses = options.web.listen_addresses;
  const bool binds_low_port =
      std::any_of(addresses.begin(), addresses.end(), [](const std::string& address) {
        const auto port = parse_decimal(address.substr(address.rfind(':') + 1)).value_or(0);
        return port > 0 && port < 1024;
      });
  if (const Outcome confined = give_up_capabilities(binds_low_port); !confined)
    log::warn("this process keeps its capabilities", {{"error", confined.error().message}});
  Service service(options, config, std::move(*ask));
  Routes routes(service);
  const auto server = HttpServer::start(
      options.web.listen_addresses, [&](const Request& request) { return routes.answer(request); });
  if (!server) return refuse(server.error());
  for (const std::string& address : (*server)->addresses()) {
    log::info("listening", {{"address", address},
                            {"version", std::string(program_version())},
                            {"healing", std::string(name_of(config->healing.mode))}});
  }
  std::thread([&] { service.keep_collecting(); }).detach();

  for (Signal signal = Signal::none; signal != Signal::stop; signal = wait_for_signal(24h)) {
    if (signal == Signal::reload) service.reload();
  }
  log::info("stopping");
  (*server)->drain(1s);
  // Not a return, which would pull the service from under its threads.
  std::exit(0);
}

}  // namespace ibmedic
