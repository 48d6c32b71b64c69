#include "host/process/service.h"

#include "cli/serve.h"
#include "exporter/http/guard.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

int run_service(const Options& options, const SharedConfig& /*config*/) {
  // The config is loaded once the service runs, so that a mistake in it reaches the event log.
  return refuse(run_as_service([&] {
                  const auto config = load_config(options);
                  return config ? run_serve(options, *config)
                                : refuse(config.error(), exit_bad_usage);
                }),
                exit_bad_usage);
}

int run_service_install(const Options& options, const SharedConfig& /*config*/) {
  if (const auto guard = WebGuard::open(options.web.config_file); !guard)
    return refuse(guard.error(), exit_bad_usage);
  Strings arguments{"service"};
  for (std::string flag : options.all_flags) {
    // Paths become absolute, because a service starts in another folder.
    const std::string name = flag.substr(0, flag.find('=') + 1);
    if (name.ends_with(".file=") || name.ends_with(".dir=") || name.starts_with("--path."))
      flag = name + absolute_path(flag.substr(name.size()));
    arguments.push_back(flag);
  }
  const Outcome installed = install_own_service(arguments);
  if (!installed) return refuse(installed.error());
  return conclude(std::string("The service is installed. `Restart-Service ibmedic` starts it.\n"));
}

int run_service_uninstall(const Options& /*options*/, const SharedConfig& /*config*/) {
  const Outcome removed = uninstall_own_service();
  if (!removed) return refuse(removed.error());
  return conclude(std::string("The service is removed. Its config and state are kept.\n"));
}

}  // namespace

RunCommand service_command(Flags& /*flags*/) { return run_service; }

RunCommand service_install_command(Flags& /*flags*/) { return run_service_install; }

RunCommand service_uninstall_command(Flags& /*flags*/) { return run_service_uninstall; }

}  // namespace ibmedic
