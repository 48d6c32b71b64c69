#include "agent/text/port_summary.h"

#include <fmt/core.h>

namespace ibmedic {

PortSummary::PortSummary(const Report& report)
    : scope_(report.snapshot, report.config->health), interfaces_(report.snapshot) {
  for (const Finding& finding : report.assessment.findings)
    worst_[finding.subject] = worse_of(worst_about(finding.subject), status_of(finding.severity));
}

Status PortSummary::worst_about(const std::string& subject) const {
  const auto found = worst_.find(subject);
  return found == worst_.end() ? Status::ok : found->second;
}

StateText PortSummary::state_of(const Device& device, const Port& port) const {
  if (!port.state) return {"unreadable", Status::unknown};
  const Status worst = worse_of(worst_about(subject_of(device, port)), worst_about(device.name));
  const bool is_judged = scope_.judges(device, port);
  StateText state{std::string(name_of(*port.state))};
  if (!port.active() && port.physical_state)
    state.text += fmt::format(" ({})", name_of(*port.physical_state));
  if (worst != Status::ok || (is_judged && port.active())) state.status = worst;
  return state;
}

std::string PortSummary::ipoib_text(const Device& device, const Port& port) const {
  Strings words;
  for (const IpoibInterface* interface : interfaces_.on(device, port)) {
    words.push_back(interface->name);
    if (!interface->up().is(true))
      words.back() += " " + interface->operational_state.value_or("unreadable");
  }
  return join(words, ", ");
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
