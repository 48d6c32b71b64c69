#pragma once

#include "agent/text/verdict_text.h"
#include "base/json.h"
#include "cli/probe/hosts/outliers.h"

// Neither form names the host that prints it, so `dshbak -c` folds all hosts' output into one.
namespace ibmedic::probing {

Json hosts_json(const HostsVerdict& verdict);
std::string hosts_text(const HostsVerdict& verdict, const Palette& palette);

}  // namespace ibmedic::probing
