#include <thread>

#include "agent/api/verdict_json.h"
#include "agent/monitor.h"
#include "agent/text/verdict_text.h"
#include "cli/commands.h"
#include "host/net/http_client.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

// node-problem-detector keeps no more of a plugin's output by default.
constexpr std::size_t npd_output_limit = 80;

// The part of a verdict that sets the exit code.
Assessment restricted(Assessment assessment, const Strings& checks) {
  if (checks.empty()) return assessment;
  std::erase_if(assessment.findings,
                [&](const Finding& finding) { return !contains(checks, finding.check); });
  std::erase_if(assessment.checks, [&](const CheckResult& result) {
    return !contains(checks, result.check) && contains(check_ids(), result.check);
  });
  assessment.settling &= !assessment.findings.empty();
  assessment.status = Status::ok;
  for (const Finding& finding : assessment.findings)
    assessment.status = worse_of(assessment.status, status_of(finding.severity));
  for (const CheckResult& result : assessment.checks) {
    if (result.blinds_node) assessment.status = worse_of(assessment.status, Status::unknown);
  }
  return assessment;
}

Assessment ask_exporter(const Options& options) {
  // The exporter ends its collection early enough for the answer to come in time.
  const std::string patience =
      "X-Prometheus-Scrape-Timeout-Seconds: " + std::to_string(to_seconds(options.deadline));
  const auto assessment =
      http_get(*options.exporter, "/api/v1/status", {patience}, options.deadline, 16 * mebibyte)
          .then(parse_assessment);
  if (assessment) return *assessment;
  return {
      Status::unknown,
      {{"exporter", Status::unknown, "it gave no verdict: " + assessment.error().message, true}}};
}

int report(const Options& options, const Assessment& whole) {
  const Assessment counted = restricted(whole, options.checks);
  // A wait that ends while the node is still coming up has not seen it healthy.
  const Status status =
      options.wait && counted.settling ? worse_of(counted.status, Status::unknown) : counted.status;
  if (options.format == "npd") {
    const std::string line = headline(counted);
    print(printable(line.substr(line.find(' ') + 1), npd_output_limit - 4) + "\n");
    return status == Status::ok ? 0 : status == Status::unknown ? exit_npd_unknown : 1;
  }
  const Palette palette = Palette::for_output();
  print(options.format == "json"
            ? to_json(whole).dump(2) + "\n"
            : headline(counted, palette) + "\n" + details(whole, palette, false));
  return static_cast<int>(status);
}

}  // namespace

int run_check(const Options& options, const SharedConfig& config) {
  std::optional<Monitor> monitor;
  if (!options.exporter) {
    auto own = std::make_shared<Config>(*config);
    if (options.wait) own->health.boot_grace = 0ms;
    monitor.emplace(source_of(options), std::move(own));
  }
  const Duration end = system_now().steady + (options.replay ? 0ms : options.wait.value_or(0ms));
  for (;;) {
    const Assessment assessment =
        monitor ? monitor->report(0ms, options.timeout)->assessment : ask_exporter(options);
    const Assessment counted = restricted(assessment, options.checks);
    const Duration left = end - system_now().steady;
    if (left <= 0ms || (counted.status == Status::ok && !counted.settling))
      return report(options, assessment);
    std::this_thread::sleep_for(std::min<Duration>(left, 1s));
    if (monitor) monitor->forget();
  }
}

}  // namespace ibmedic
