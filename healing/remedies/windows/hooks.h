#pragma once

#include "host/host.h"
#include "model/snapshot.h"

// The remedies that are shipped for Windows. They are part of the program, as `ibmedic hook NAME`,
// and have the interface of any other hook.
namespace ibmedic {

struct HookContext {
  Strings arguments;
  std::string rootfs;
  std::function<Snapshot()> observe;
};

// What a hook will do, once it has checked all that it needs and has changed nothing.
struct HookPlan {
  std::string summary;
  std::function<Result<int>()> run;  // gives the hook's exit code
};

Result<HookPlan> plan_rerun_extension(const HookContext& context);
Result<HookPlan> plan_install_winof(const HookContext& context);
Result<HookPlan> plan_start_opensm(const HookContext& context);

}  // namespace ibmedic
