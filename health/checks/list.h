// What the rest of the program may know about a check. The rows are in list.def.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "model/finding.h"

namespace ibmedic {

struct Node;
class Verdict;

enum class CheckId {
#define CHECK_ROW(id, ...) id,
#include "health/checks/list.def"
#undef CHECK_ROW
};

// The checks of one area share one alert.
enum class Area {
  link_state,
  link_quality,
  subnet_manager,
  partition,
  card,
  driver,
  firmware,
  interfaces,
  readiness,
  azure_setup,
  reboot,
  azure_outdated,
};

// How many ports a critical finding puts out of use.
enum class Outage { none, one_port, any_ports };

// What must be put right to end a finding. Healing learns from it which remedies cannot help.
enum class Needs { something_else, driver, modules, card };

// The entry of the page's table of versions that a finding puts in doubt.
enum class Component { none, loaded_driver, driver_on_disk, next_kernel, firmware, extension };

// An earlier check whose finding explains what this one sees, so that one fault is told once.
struct Explanation {
  CheckId cause;
  Severity at_least;
  bool is_of_one_subject;  // It explains only the subject that it was found on.
};

using Judge = void(const Node& node, Verdict& verdict);

struct Check {
  CheckId key{};
  std::string_view id;
  Judge* on_linux = nullptr;
  Judge* on_windows = nullptr;

  Severity severity = Severity::warning;
  Area area{};
  // A link that keeps coming back with such a finding is held out of service.
  bool is_about_link = false;
  Outage outage = Outage::none;
  Needs needs = Needs::something_else;
  Component doubts = Component::none;
  std::initializer_list<Explanation> explained_by;
  std::string_view fires_when;
};

std::span<const Check> all_checks();
Strings check_ids();
std::string_view name_of(CheckId check);

// A stored finding may name a check that this release lacks. Such a check has no traits.
const Check& traits_of(std::string_view id);

}  // namespace ibmedic
