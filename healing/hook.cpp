#include "healing/hook.h"

#include "base/stored.h"

namespace ibmedic {

Command hook_command(const Plan& plan, int attempt, const std::string& rootfs) {
  const Json input = Json::object({{"version", 1},
                                   {"remedy", plan.remedy.name},
                                   {"attempt", attempt},
                                   {"findings", stored::write(plan.findings)}});
  return {.arguments = plan.remedy.command,
          .environment = {"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                          "IBMEDIC_REMEDY=" + plan.remedy.name,
                          "IBMEDIC_ATTEMPT=" + std::to_string(attempt), "IBMEDIC_ROOTFS=" + rootfs},
          .input = input.dump() + "\n",
          .timeout = plan.remedy.timeout};
}

}  // namespace ibmedic
