#pragma once

#include <string>

#include "healing/policy.h"
#include "host/process.h"

// The interface between ibmedic and a remedy's program.
namespace ibmedic {

constexpr int hook_try_later = 75;
constexpr int hook_needs_reboot = 194;

Command hook_command(const Plan& plan, int attempt, const std::string& rootfs);

}  // namespace ibmedic
