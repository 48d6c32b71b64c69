#include "cli/hook.h"

#include "cli/command.h"
#include "collectors/collection.h"
#include "healing/remedies/shipped.h"
#include "healing/remedies/windows/hooks.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

Result<HookPlan> plan_of(const std::string& name, const HookContext& context) {
  if (name == extension_remedy) return plan_rerun_extension(context);
  if (name == "install-winof") return plan_install_winof(context);
  if (name == "start-opensm") return plan_start_opensm(context);
  return invalid(quote(name) + " is no remedy for Windows");
}

}  // namespace

int run_hook(const Strings& words) {
  const auto rootfs = environment_variable("IBMEDIC_ROOTFS");
  if (!rootfs || words.empty())
    return refuse(invalid("a hook is run by `ibmedic heal`"), exit_bad_usage);
  auto settings = std::make_shared<CollectorSettings>();
  settings->disabled = collector_names();
  for (const char* needed : {"pci", "extension", "services"})
    std::erase(settings->disabled, needed);
  settings->opensm_service = environment_variable("IBMEDIC_EXPECT_OPENSM_SERVICE").or_empty();
  Collection collection(open_local_host({*rootfs}));
  const auto observe = [&] {
    return collection.collect(settings, std::chrono::steady_clock::now() + 30s, true);
  };

  const auto exit_code =
      plan_of(words[0], {{words.begin() + 1, words.end()}, *rootfs, observe})
          .then([](const HookPlan& plan) {
            print("ibmedic plan: " + plan.summary + "\n");
            return environment_variable("IBMEDIC_STEP").is("check") ? 0 : plan.run();
          });
  if (!exit_code) print("\nibmedic error: " + exit_code.error().message + "\n");
  return exit_code.value_or(exit_failure);
}

}  // namespace ibmedic
