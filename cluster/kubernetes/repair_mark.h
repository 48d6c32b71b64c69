#pragma once

#include "cluster/kubernetes/fleet.h"
#include "cluster/kubernetes/node.h"

// The mark for a repair: a cordon with its annotations, and a slot or an entry among the failed.
namespace ibmedic::kubernetes {

// Whether the fleet's objects may hold something about this node.
bool may_have_entries(const Json& node);
// Gives all of the record that is about repairs.
NodeRecord repair_record(const Json& node, const Fleet& fleet);

// Cause::denied means that the mark needs a slot, and the node has none.
Outcome add_repair_mark(Api& api, OwnNode& node, Fleet& fleet, const WantedMarks& wanted);
// Cause::denied means that the slot is free, but that the cordon must stay for now.
Outcome remove_repair_mark(Api& api, OwnNode& node, Fleet& fleet);

// These two are for a fleet that has been uninstalled. The first is empty if the cordon may go.
std::string why_cordon_stays(const Api& api, const Json& node);
Outcome drop_cordon(OwnNode& node);

}  // namespace ibmedic::kubernetes
