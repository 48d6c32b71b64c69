#include <fmt/core.h>

#include "health/check.h"
#include "health/port_notes.h"

namespace ibmedic {
namespace {

constexpr std::size_t text_limit = 1024;

void add_notes(const Node& node, Assessment& assessment) {
  if (!node.vm_size.empty() && !node.size_facts) {
    assessment.notes.push_back(
        fmt::format("The VM size {} is unknown, so only the generic checks run. Add it under "
                    "vm_sizes in the config.",
                    printable(node.vm_size)));
  }
  for (const auto& [name, problem] : node.snapshot.libraries) {
    if (problem.empty() || (node.cards.empty() && node.devices.empty())) continue;
    assessment.notes.push_back(printable(
        fmt::format("{} cannot be loaded, so {}. It comes with rdma-core.", name,
                    name == "libibumad" ? "the subnet manager and the far ends cannot be seen"
                                        : "limits and MTUs cannot be read, and `probe` cannot run"),
        text_limit));
  }
  if (node.is_driver_external) {
    assessment.notes.emplace_back(
        "The driver comes from outside the host, so the checks of the driver on disk are left "
        "out.");
  }
  if (std::any_of(node.ports.begin(), node.ports.end(), std::mem_fn(&SeenPort::is_virtual))) {
    assessment.notes.emplace_back(
        "The card is a virtual function. Its physical error counters may never move, and its PCIe "
        "link, temperature and switch port cannot be seen; hw_counters and IPoIB's carrier stand "
        "in.");
  }
}

// So that a slow rank leads to its cable, and the other way round.
void name_served_gpus(const Node& node, Assessment& assessment) {
  for (Finding& finding : assessment.findings) {
    const Area area = traits_of(finding.check).area;
    if (area != Area::link_state && area != Area::link_quality) continue;
    for (const SeenPort& seen : node.ports) {
      if (seen.subject != finding.subject) continue;
      const GpuAffinity* affinity = gpu_affinity_of(node.snapshot, seen.device);
      if (affinity == nullptr || !affinity->serves) continue;
      finding.message = printable(
          fmt::format("{} The card serves {}.", finding.message, gpus_text(affinity->gpus)),
          text_limit);
    }
  }
}

}  // namespace

void Verdict::report(Report finding) {
  applies();
  reports_.push_back(std::move(finding));
}

void Verdict::unknown(std::string_view reason) {
  applies();
  if (unknown_because_.empty()) unknown_because_ = reason;
}

void Verdict::blind(std::string_view reason) {
  if (!std::exchange(blind_, true)) unknown_because_.clear();
  unknown(reason);
}

std::vector<Finding> Verdict::add_to(Assessment& assessment, std::string_view check,
                                     Severity severity, bool in_boot_grace,
                                     const Limit& limit) const {
  for (const std::string& note : notes_) assessment.notes.push_back(printable(note, text_limit));
  std::vector<Finding> unlimited;
  if (!applies_) return unlimited;
  CheckResult result{.check = std::string(check),
                     .status = unknown_because_.empty() ? Status::ok : Status::unknown,
                     .unknown_because = printable(unknown_because_, text_limit),
                     .blinds_node = blind_};
  if (!unknown_because_.empty()) result.sound_subjects = sound_subjects_;
  if (blind_) assessment.status = worse_of(assessment.status, Status::unknown);
  for (const Report& report : reports_) {
    const bool settling = in_boot_grace && report.comes_with_boot;
    assessment.settling |= settling;
    Finding& finding = assessment.findings.emplace_back(
        Finding{.check = result.check,
                .severity = settling ? Severity::info : std::min(severity, report.at_most),
                .subject = printable(report.subject),
                .observed = printable(report.observed, text_limit),
                .expected = printable(report.expected, text_limit),
                .message = printable(report.message, text_limit) +
                           (settling ? " The node has only just booted." : ""),
                .advice = printable(report.advice, text_limit)});
    unlimited.push_back(finding);
    if (limit) finding.severity = std::min(finding.severity, limit(report.subject));
    result.status = worse_of(result.status, status_of(finding.severity));
    assessment.status = worse_of(assessment.status, status_of(finding.severity));
  }
  assessment.checks.push_back(std::move(result));
  return unlimited;
}

std::string why_missing(const Error& error, std::string_view what) {
  if (error.message.empty()) return fmt::format("{} was not read", what);
  return fmt::format("{} cannot be read: {}", what, error.message);
}

Assessment assess(const Snapshot& snapshot, const History& history, const HealthSettings& settings,
                  RepairStatus repair) {
  Assessment assessment;
  Node node(snapshot, history, settings, repair);
  std::vector<Finding> earlier;
  node.findings = &earlier;
  const Verdict::Limit limit = [&](const std::string& on) { return node.most_severe_on(on); };
  add_notes(node, assessment);
  for (const std::string& note : notes_on_ports(node))
    assessment.notes.push_back(printable(note, text_limit));
  for (const Check& check : all_checks()) {
    const CheckSettings& own = settings.checks.find(check.id)->second;
    if (!own.enabled) continue;
    Verdict verdict;
    node.check = &check;
    (snapshot.is_windows ? check.on_windows : check.on_linux)(node, verdict);
    for (Finding& finding :
         verdict.add_to(assessment, check.id, own.severity, node.in_boot_grace(), limit))
      earlier.push_back(std::move(finding));
  }
  name_served_gpus(node, assessment);
  std::stable_sort(
      assessment.findings.begin(), assessment.findings.end(),
      [](const Finding& one, const Finding& other) { return one.severity > other.severity; });
  return assessment;
}

}  // namespace ibmedic
