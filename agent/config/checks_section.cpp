#include "agent/config/sections.h"

namespace ibmedic {
namespace {

Setting error_limits_section(Thresholds& limits) {
  Settings keys;
  for (const ErrorRule& rule : error_rules()) {
    keys.push_back(setting(
        std::string(rule.counter), limits.error_limits.find(rule.counter)->second,
        whole_number(0, 1'000'000'000),
        (rule.is_transport ? "On virtual functions and RoCE. " : "") + std::string(rule.reason)));
  }
  return section("limits", std::move(keys), "counter");
}

// Each help text gives the reason for the default.
std::map<CheckId, Settings> threshold_keys(Thresholds& limits) {
  const auto span = duration(1ms);
  return {
      {CheckId::link_flapping,
       {setting("flaps", limits.flaps, whole_number(1),
                "Falls within the window. A switch's reboot or a moved cable causes one or two."),
        setting("window", limits.flap_window, span,
                "It ends at the last fall. A bad cable can be quiet for many minutes."),
        setting("clear_after", limits.flap_clear_after, span,
                "The stable time that ends the finding: enough for an alert and a scheduler to see "
                "it.")}},
      {CheckId::link_errors,
       {setting("window", limits.error_window, span, "Long enough to tell a rate from a burst."),
        setting(
            "bit_error_rate", limits.bit_error_rate, positive_number(),
            "For `symbol_error`, against the link's rate over a whole window. It was ibdiagnet's "
            "limit for ConnectX-3 and -4; `link_quality` has those for newer links."),
        error_limits_section(limits)}},
      {CheckId::link_quality,
       {setting("window", limits.short_errors.window, span,
                "The shorter of the two over which NVIDIA's UFM judges symbol errors."),
        setting("symbol_error_ratio", limits.short_errors.ratio, positive_number(),
                "UFM's limit for that window: 2 errors at 400 Gb/s."),
        setting("long_window", limits.long_errors.window, span, "The longer of UFM's two."),
        setting("long_symbol_error_ratio", limits.long_errors.ratio, positive_number(),
                "UFM's limit for that window: 3 errors at 400 Gb/s."),
        setting("raw_error_ratio", limits.raw_error_ratio, positive_number(),
                "Before error correction. It is a guess, since NVIDIA's own table is not at "
                "hand.")}},
      {CheckId::device_unresponsive,
       {setting("after", limits.unresponsive_after, span,
                "A sound read takes milliseconds. Keep it under `--collect.timeout`, or `check` "
                "can only say unknown.")}},
      {CheckId::kernel_fault,
       {setting("window", limits.fault_window, span,
                "How long a fault with no recovery counts on a card that answers: a day lets a "
                "person see it."),
        setting("warning_window", limits.kernel_warning_window, span,
                "The same for a recovered fault, a lesser one, and heat. What lasts is logged "
                "again.")}},
      {CheckId::pcie_errors,
       {setting("window", limits.pcie_window, span, "Errors come with load, which comes and goes."),
        setting("correctable", limits.pcie_correctable, whole_number(1, 1'000'000'000),
                "They lose no data, and a few are normal. PCIe's own limit of 1e-12 allows about a "
                "thousand an hour.")}},
      {CheckId::overheating,
       {setting("margin", limits.temperature_margin, whole_number(0, 100),
                "Degrees below a sensor's own critical temperature. Cards run hot by design."),
        setting(
            "celsius", limits.temperature_limit, whole_number(1, 200),
            "For a sensor that names no critical temperature; a ConnectX chip's is about 105.")}},
      {CheckId::memlock_low,
       {setting("mebibytes", limits.memlock_mebibytes, whole_number(1, 1'000'000'000),
                "A lower limit is low. The defaults of Linux and systemd are 64 MiB at most, and "
                "a job registers more.")}},
      {CheckId::transport_errors,
       {setting("connections", limits.lost_connections, whole_number(1, 1'000'000'000),
                "Those that ran out of retries within `link_errors.window`, and that no job's end "
                "explains. One peer that dies can end a few.")}},
      {CheckId::extension_stuck,
       {setting("after", limits.extension_stuck_after, span,
                "Building the driver takes well under an hour.")}},
  };
}

}  // namespace

Setting checks_section(HealthSettings& health) {
  auto thresholds = threshold_keys(health.thresholds);
  Settings checks;
  for (const Check& check : all_checks()) {
    CheckSettings& own = health.checks.find(check.id)->second;
    Settings keys{setting("enabled", own.enabled, boolean(), ""),
                  setting("severity", own.severity, choice<Severity>("severity"), "")};
    for (Setting& threshold : thresholds[check.key]) keys.push_back(std::move(threshold));
    checks.push_back(section(std::string(check.id), std::move(keys)));
  }
  return section("checks", std::move(checks), "check");
}

}  // namespace ibmedic
