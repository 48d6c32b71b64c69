#include "healing/remedies/windows/hooks.h"
#include "host/process/service.h"

namespace ibmedic {

Result<HookPlan> plan_start_opensm(const HookContext& context) {
  if (!context.arguments.empty()) return invalid("it takes no arguments");
  const auto service = context.observe().services.or_empty().opensm;
  if (!service) return invalid("the service of expect.opensm_service cannot be seen");
  const std::string& name = service->name;
  if (service->state == "missing")
    return invalid(name + " is not installed, and ibmedic makes no service");
  if (service->disabled) return invalid(name + " is disabled, which someone has chosen");
  if (service->state != "stopped" || service->runs_by_hand)
    return invalid(name + " is not stopped");
  return HookPlan{"start the service " + name, [name] {
                    return start_service(name).then([](auto /*started*/) { return Result(0); });
                  }};
}

}  // namespace ibmedic
