#pragma once

#include <string>
#include <vector>

#include "model/snapshot.h"

// The wording about cables that `ibmedic status`, the node's web page and a ticket share.
namespace ibmedic {

// Each text is empty if the end has no such value.
std::string cable_kind_text(const CableModule& module);  // "active cable, 3 m"
std::string gauge_text(const CableModule& module, const ModuleQuantity& quantity);
std::string ratio_text(const std::optional<double>& ratio);

// A table with a row for each end that has been read, whose first row is its heading. It is empty
// if none has been.
std::vector<Strings> cable_rows(const Snapshot& snapshot);
// A sentence for each reason why the ends of links that are up have no values.
Strings unread_cables(const Snapshot& snapshot);

}  // namespace ibmedic
