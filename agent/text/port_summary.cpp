#include "agent/text/port_summary.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

Status worst_about(const Assessment& assessment, const Strings& subjects) {
  Status worst = Status::ok;
  for (const Finding& finding : assessment.findings) {
    if (contains(subjects, finding.subject)) worst = worse_of(worst, status_of(finding.severity));
  }
  return worst;
}

}  // namespace

StateText state_of(const Report& report, const Device& device, const Port& port) {
  if (!port.state) return {"unreadable", Status::unknown};
  const Status worst = worst_about(report.assessment, {subject_of(device, port), device.name});
  const bool is_judged = PortScope(report.snapshot, report.config->health).judges(device, port);
  StateText state{std::string(name_of(*port.state))};
  if (!port.active() && port.physical_state)
    state.text += fmt::format(" ({})", name_of(*port.physical_state));
  if (worst != Status::ok || (is_judged && port.active())) state.status = worst;
  return state;
}

std::string ipoib_text(const Snapshot& snapshot, const Device& device, const Port& port) {
  Strings interfaces;
  for (const IpoibInterface& interface : snapshot.ipoib.or_empty()) {
    if (interface.device == device.name && interface.port == port.number)
      interfaces.push_back(interface.name +
                           (interface.up().is(true)
                                ? ""
                                : " " + interface.operational_state.value_or("unreadable")));
  }
  return join(interfaces, ", ");
}

std::string group_text(const Report& report, const Device& device, const Port& port) {
  return std::string(group_name_of(report.config->health.expect, device, port));
}

std::string model_name(const Device& device) {
  const CardModel* model = card_model_of(device);
  return model != nullptr ? std::string(model->name) : device.hca_type.or_empty();
}

std::string masters_text(const Snapshot& snapshot) {
  Strings masters;
  for (const auto& [subject, view] : snapshot.fabric.or_empty()) {
    const auto& manager = view.survey.manager;
    if (view.survey.manager_up() != true) continue;
    const std::string master = fmt::format("{} (priority {})", manager->guid, manager->priority);
    if (!contains(masters, master)) masters.push_back(master);
  }
  return join(masters, ", ");
}

}  // namespace ibmedic
