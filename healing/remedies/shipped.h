#pragma once

#include <span>
#include <string_view>

#include "healing/settings.h"
#include "health/checks/list.h"

namespace ibmedic {

// A hook of healing/hooks/ or healing/remedies/windows/, and what a remedy that uses it gets by
// default.
struct ShippedRemedy {
  // Which driver a remedy changes. Those marked `vendors` install or load the driver of an ordinary
  // card, which a Network Direct VM cannot use.
  enum class Touches { no_driver, any_driver, vendors };
  enum class Runs { on_linux, on_windows, on_both };

  std::string_view name;
  std::initializer_list<CheckId> checks;
  bool disruptive;
  Touches touches;
  std::string_view arguments;
  std::string_view does;
  Runs runs = Runs::on_linux;
  bool reloads = false;  // unless it is given --no-reload
};

constexpr std::string_view extension_remedy = "rerun-extension";

std::span<const ShippedRemedy> shipped_remedies();
const ShippedRemedy* find_shipped(std::string_view name);
// Returns the shipped hook that a remedy runs, whether by name or by its path, or else null.
const ShippedRemedy* shipped_hook_of(const Remedy& remedy);
// Whether the remedy is a shipped hook that will unload the RDMA stack.
bool reloads_stack(const Remedy& remedy);

}  // namespace ibmedic
