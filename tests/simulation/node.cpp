#include "simulation/node.h"

#include "healing/remedies/hook_interface.h"
#include "simulation/world.h"

namespace ibmedic::simulation {

int Node::finish_step(World& world) {
  const std::string program = std::exchange(step, std::nullopt)->program;
  if (world.strikes(30) && program != "/reinstall")
    return world.dice.one_in(2) ? 1 : hook_try_later;
  if (program == "/unmount") owes_mount |= std::exchange(is_lustre_mounted, false);
  if (program == "/mount") is_lustre_mounted = has_lustre;
  if (program == "/load") lacks_module = false;
  if (program == "/rollback") is_port_disabled = false;
  if (program != "/reinstall") return 0;

  if (world.strikes(6)) owes_port |= !std::exchange(is_port_disabled, true);
  if (world.strikes(20)) is_disk_full = true;
  if (world.strikes(6)) return hook_try_later;
  owes_driver = true;
  if (world.strikes(4)) return 1;
  if (world.strikes(12)) return 0;
  reboot_mends_drift = world.dice.one_in(5);
  is_drifted = reboot_mends_drift;
  if (!is_drifted) owes_driver = false;
  return reboot_mends_drift ? hook_needs_reboot : 0;
}

void Node::abort_step() {
  if (step && step->program == "/reinstall") owes_driver = true;
  step.reset();
}

void Node::reboot(Duration now) {
  abort_step();
  ++boots;
  booted_at = now - 1min;
  if (std::exchange(reboot_mends_drift, false)) is_drifted = owes_driver = false;
  is_lustre_mounted = has_lustre;
  scheduled_job = unscheduled_job = package_manager = {};
  pass_lock = marks_lock = nullptr;
  asks_for_reboot = false;
  trigger.reset();
}

}  // namespace ibmedic::simulation
