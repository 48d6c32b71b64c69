#include "exporter/metrics/families.h"

namespace ibmedic {
namespace {

// The check under whose name a recurring trouble is told, whichever holds at the moment.
std::string_view check_of_trouble(std::string_view key, const Trouble& trouble,
                                  const Incident& incident, const HealthSettings& health) {
  if (key != link_trouble) return key;
  const std::string_view flapping = name_of(CheckId::link_flapping);
  const std::string_view down = name_of(CheckId::port_down);
  if (trouble.is_of_unsteady_link())
    return health.checks.find(flapping)->second.enabled ? flapping : down;
  return incident.spells.contains(std::string(down)) ? down : name_of(CheckId::no_subnet_manager);
}

void add_incident_metrics(const Report& report, Exposition& out) {
  auto start = out.gauge("ibmedic_incident_start_timestamp_seconds", {"subject"},
                         "When the subject's present incident began, whichever check holds now.");
  auto recurring =
      out.gauge("ibmedic_finding_recurring", {"check", "severity", "subject"},
                "1 while a finding comes and goes, until a minute has passed without a change.");
  auto last_down = out.gauge("ib_port_last_down_timestamp_seconds", {"device", "port"},
                             "When the link was last found to have gone down, if it ever was.");
  for (const LabelledPort& port : labelled_ports(report.snapshot)) {
    const auto down = report.last_downs.find(std::string(port.device) + ":" + port.number);
    if (down != report.last_downs.end())
      last_down.add({port.device, port.number}, to_seconds(down->second.time_since_epoch()));
  }
  if (!report.incidents) return;

  const HealthSettings& health = report.config->health;
  const Moment now{report.snapshot.taken_at, report.snapshot.system.boot_id.or_empty()};
  for (const auto& [subject, incident] : report.incidents->subjects) {
    if (incident.began) start.add({subject}, to_seconds(incident.began->time_since_epoch()));
    for (const auto& [key, trouble] : incident.troubles) {
      if (!trouble.is_recurring(now)) continue;
      const auto check = health.checks.find(check_of_trouble(key, trouble, incident, health));
      if (check == health.checks.end() || !check->second.enabled) continue;
      const Severity severity = std::min(trouble.severity, check->second.severity);
      if (severity != Severity::info) recurring.mark({check->first, name_of(severity), subject});
    }
  }
}

}  // namespace

void add_health_metrics(const Report& report, Exposition& out) {
  const Assessment& assessment = report.assessment;
  // The label is node_exporter's. `node` is taken: the chart gives it to every series.
  auto node = out.gauge("ibmedic_node_info", {"nodename"}, "The host's name.");
  if (!assessment.node.empty()) node.add({assessment.node}, 1);
  out.gauge("ibmedic_node_status", {},
            "The node's worst finding: 0 ok, 1 warning, 2 critical, 3 unknown.")
      .add({}, static_cast<int>(assessment.status));
  auto status =
      out.gauge("ibmedic_check_status", {"check"},
                "Each check that applies to this node: 0 ok, 1 warning, 2 critical, 3 unknown.");
  for (const CheckResult& result : assessment.checks)
    status.add({result.check}, static_cast<int>(result.status));
  out.gauge("ibmedic_history_stored", {},
            "0 if the checks' history cannot be stored, and will not outlast this process.")
      .add({}, report.history_stored ? 1 : 0);
  auto size = out.gauge("ib_vm_size_info", {"size", "known"},
                        "The Azure VM size, and whether it is in the table of sizes.");
  const HealthSettings& health = report.config->health;
  if (const std::string name = vm_size_of(report.snapshot, health.expect); !name.empty())
    size.add({name, find_vm_size(name, health.vm_sizes) ? "true" : "false"}, 1);

  auto present =
      out.gauge("ibmedic_finding", {"check", "severity", "subject"}, "1 for each present finding.");
  for (const Finding& finding : assessment.findings)
    present.mark({finding.check, name_of(finding.severity), finding.subject});
  add_incident_metrics(report, out);
}

void add_healing_metrics(const Report& report, Exposition& out) {
  const HealingSettings& settings = report.config->healing;
  const HealingState& state = report.healing;
  auto mode = out.gauge("ibmedic_healing_mode", {"mode"},
                        "1 for the mode in force, of off, dry-run and enforce; 0 for the rest.");
  auto attempts = out.counter("ibmedic_healing_attempts_total", {"remedy"},
                              "Times the remedy's hook was started. Dry runs do not count.");
  auto failures = out.counter("ibmedic_healing_failures_total", {"remedy"},
                              "Attempts that failed or were interrupted.");
  auto left = out.gauge("ibmedic_healing_attempts_left", {"remedy"},
                        "Attempts until the remedy reaches its limit.");
  auto running =
      out.gauge("ibmedic_healing_running", {"remedy"}, "1 while an attempt is under way.");
  auto wanted = out.gauge("ibmedic_healing_wanted", {"remedy"},
                          "1 while a finding calls for the remedy, in a dry run too.");
  auto blocked = out.gauge("ibmedic_healing_blocked", {"remedy", "reason"},
                           "1 for each closed gate before a remedy that is wanted.");

  for (const HealingMode each : every(HealingMode{}))
    mode.add({name_of(each)}, each == settings.mode ? 1 : 0);
  for (const Remedy& remedy : settings.remedies) {
    const auto plan = std::find_if(state.plans.begin(), state.plans.end(), [&](const Plan& each) {
      return each.remedy.name == remedy.name;
    });
    wanted.add({remedy.name}, plan != state.plans.end() ? 1 : 0);
    if (!*state.journal) continue;
    const RemedyRecord& record = (*state.journal)->record_of(remedy.name);
    const JournalEntry* unfinished = (*state.journal)->unfinished();
    attempts.add({remedy.name}, static_cast<double>(record.attempts_total));
    failures.add({remedy.name}, static_cast<double>(record.failures_total));
    left.add({remedy.name}, std::max(0, settings.max_attempts - record.attempts));
    running.add({remedy.name}, unfinished != nullptr && unfinished->remedy == remedy.name ? 1 : 0);
  }
  for (const Plan& plan : state.plans) {
    for (const Block& block : plan.blocks)
      blocked.mark({plan.remedy.name, std::string(name_of(block.reason))});
  }
}

}  // namespace ibmedic
