#include "agent/node_facts.h"

#include <functional>

namespace ibmedic {

NodeFacts node_facts_of(const Report& report) {
  static const History no_history;
  const Snapshot& snapshot = report.snapshot;
  const HealthSettings& settings = report.config->health;
  const Node node(snapshot, no_history, settings, {});
  const auto& findings = report.assessment.findings;
  // A driver that is named in the config may be one without a card, such as soft RoCE.
  const bool has_no_hardware = snapshot.pci && snapshot.pci->empty() &&
                               snapshot.unidentified_pci.empty() &&
                               snapshot.devices.or_empty().empty() && !node.is_network_direct &&
                               report.config->collectors.driver_module.empty();
  const auto needs_card = [](const Finding& finding) {
    return traits_of(finding.check).needs == Needs::card;
  };
  const auto may_work = [](const SeenPort& seen) {
    return !seen.port.state || is_link_up(seen.port);
  };
  return {
      .driver_owner = std::string(name_of(
          node.is_driver_external ? DriverOwner::external
                                  : settings.expect.driver.owner.value_or(DriverOwner::host))),
      .is_network_direct = node.is_network_direct,
      .lacks_card = has_no_hardware || std::any_of(findings.begin(), findings.end(), needs_card),
      // A port that cannot be read may be working.
      .has_working_port =
          !snapshot.devices ||
          (node.is_network_direct && snapshot.services.or_empty().has_sound_provider()) ||
          std::any_of(node.ports.begin(), node.ports.end(), may_work) ||
          std::any_of(node.ignored_ports.begin(), node.ignored_ports.end(), may_work) ||
          std::any_of(node.cards.begin(), node.cards.end(), std::mem_fn(&PciFunction::is_lent)),
      .is_windows = snapshot.is_windows};
}

Strings expectation_variables(const Expectations& expect) {
  Strings variables;
  const auto set = [&](const std::string& name, std::string_view value) {
    if (!value.empty()) variables.push_back("IBMEDIC_EXPECT_" + name + "=" + std::string(value));
  };
  set("VERSION", expect.driver.version ? expect.driver.version->text() : "");
  set("FLAVOR", expect.driver.flavor ? name_of(*expect.driver.flavor) : "");
  set("OPENSM_SERVICE", expect.opensm_service);
  set("IPOIB_MODE", expect.ipoib.mode);
  set("IPOIB_MTU", expect.ipoib.mtu ? std::to_string(*expect.ipoib.mtu) : "");
  return variables;
}

}  // namespace ibmedic
