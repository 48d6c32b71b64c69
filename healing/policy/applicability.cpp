#include "healing/policy/applicability.h"

#include "healing/remedies/shipped.h"

namespace ibmedic {

std::optional<std::string> why_inapplicable(const HealingSettings& settings, const Remedy& remedy,
                                            const NodeFacts& node) {
  using enum ShippedRemedy::Touches;
  const ShippedRemedy* shipped = shipped_hook_of(remedy);
  using enum ShippedRemedy::Runs;
  if (shipped != nullptr && shipped->runs == (node.is_windows ? on_linux : on_windows))
    return node.is_windows ? "this remedy is for Linux" : "this remedy is for Windows";
  const bool is_extension = shipped != nullptr && shipped->name == extension_remedy;
  const auto answers_need_of = [&](Needs needed) {
    return std::any_of(remedy.checks.begin(), remedy.checks.end(),
                       [&](const std::string& check) { return traits_of(check).needs == needed; });
  };
  const bool touches_driver =
      shipped != nullptr ? shipped->touches != no_driver : answers_need_of(Needs::driver);
  // The kernel's own modules would get in the way of those that a container is about to load.
  if (node.driver_owner == "external" && answers_need_of(Needs::modules))
    return "the modules are another's to load (expect.driver.owner is external)";
  if (touches_driver && node.driver_owner != "host")
    return "the driver is not the host's to repair: its owner is " + node.driver_owner;
  if (touches_driver && node.lacks_card) return "a card is missing, which no driver can mend";

  const bool is_vendors_installer =
      (shipped != nullptr && shipped->touches == vendors) ||
      std::any_of(remedy.command.begin(), remedy.command.end(), [](const std::string& word) {
        const std::string name = to_lower(base_name(word));
        return has_text(name, "ofed") || has_text(name, "winof");
      });
  // The extension for Windows brings the Network Direct driver too.
  if (is_vendors_installer && node.is_network_direct && !(is_extension && node.is_windows))
    return "this is a Network Direct VM, whose driver must match the host's";

  if (is_extension && node.has_working_port &&
      !settings.allows(Risk::extension_over_working_driver)) {
    return "the ports work, and the extension picks its own version, which can be older; "
           "healing.allow can accept extension_over_working_driver";
  }
  return std::nullopt;
}

}  // namespace ibmedic
