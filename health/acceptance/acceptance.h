#pragma once

#include "health/check.h"

namespace ibmedic {

// Makes the usual verdict on this snapshot into the stricter one for a new or repaired node. Whole
// counts are judged, whatever their age, and each check that lacks evidence keeps the node from
// passing, unless it is among `may_be_unseen`.
Assessment assess_for_acceptance(Assessment usual, const Snapshot& snapshot, const History& history,
                                 const HealthSettings& settings, const Strings& may_be_unseen);

}  // namespace ibmedic
