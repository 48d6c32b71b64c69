#pragma once

#include <string>

#include "health/checks/list.h"

// The ids of a sweep's checks, so that a misspelt one does not compile.
namespace ibmedic::sweep::check_id {

// For a check that `ibmedic check` has too.
inline std::string of(CheckId check) { return std::string(name_of(check)); }

constexpr const char* sweep = "sweep";
constexpr const char* miswired = "miswired";
constexpr const char* link_missing = "link_missing";
constexpr const char* node_unresponsive = "node_unresponsive";
constexpr const char* duplicate_guid = "duplicate_guid";
constexpr const char* duplicate_lid = "duplicate_lid";
constexpr const char* subnet_managers = "subnet_managers";

}  // namespace ibmedic::sweep::check_id
