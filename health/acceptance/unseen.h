#pragma once

#include "health/check.h"

// What a check could not see, and how to see it.
namespace ibmedic::acceptance {

// Gives whole sentences for each check that lacks evidence. A gap that several ports share is told
// once.
std::map<CheckId, std::string> find_unseen(const Node& node, const Assessment& usual);

}  // namespace ibmedic::acceptance
