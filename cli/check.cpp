#include <thread>

#include "agent/api/verdict_json.h"
#include "agent/monitor.h"
#include "agent/text/verdict_text.h"
#include "cli/acceptance.h"
#include "cli/command.h"
#include "cli/exporter_access.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

struct CheckFlags {
  std::string format;
  Strings checks;
  Strings ignored;
  std::optional<Duration> wait;
  bool acceptance = false;
  Strings may_be_unseen;
  std::optional<ExporterAddress> exporter;
  ExporterAccess access;
  Duration deadline = 5s;
};

// By default, node-problem-detector keeps only this many bytes of a plugin's output.
constexpr std::size_t npd_output_limit = 80;

bool sets_exit_code(const CheckFlags& own, const std::string& check) {
  return (own.checks.empty() || contains(own.checks, check)) && !contains(own.ignored, check);
}

// Returns the part of a verdict that sets the exit code.
Assessment restricted(Assessment assessment, const CheckFlags& own) {
  if (own.checks.empty() && own.ignored.empty()) return assessment;
  std::erase_if(assessment.findings,
                [&](const Finding& finding) { return !sets_exit_code(own, finding.check); });
  std::erase_if(assessment.checks, [&](const CheckResult& result) {
    return !sets_exit_code(own, result.check) && contains(check_ids(), result.check);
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

Assessment ask_exporter(const CheckFlags& own) {
  const HttpRequest request = own.access.request(*own.exporter, "/api/v1/status", own.deadline,
                                                 own.deadline, 16 * mebibyte);
  const auto body = own.access.body_of(send_request(request));
  const auto assessment = body ? parse_assessment(*body) : body.error().within(request.server);
  if (assessment) return *assessment;
  return {
      Status::unknown,
      {{"exporter", Status::unknown, "it gave no verdict: " + assessment.error().message, true}}};
}

int print_verdict(const CheckFlags& own, const Assessment& whole) {
  const Assessment counted = restricted(whole, own);
  // A wait that ends while the node is still coming up has not seen it healthy.
  const Status status =
      own.wait && counted.settling ? worse_of(counted.status, Status::unknown) : counted.status;
  if (own.format == "npd") {
    const std::string line = headline(counted);
    print(printable(line.substr(line.find(' ') + 1), npd_output_limit - 4) + "\n");
    return status == Status::ok ? 0 : status == Status::unknown ? exit_npd_unknown : 1;
  }
  const Palette palette = Palette::for_output();
  print(own.format == "json"
            ? to_json(whole).dump(2) + "\n"
            : headline(counted, palette) + "\n" + details(whole, palette, own.acceptance));
  return static_cast<int>(status);
}

int run_check(const CheckFlags& own, const Options& options, const SharedConfig& config) {
  const auto accept = [&] {
    return print_verdict(own, look_for_acceptance(options, *config, own.may_be_unseen));
  };
  if (own.acceptance && !own.wait) return accept();
  std::optional<Monitor> monitor;
  if (!own.exporter) {
    auto adjusted = std::make_shared<Config>(*config);
    if (own.wait) adjusted->health.boot_grace = 0ms;
    monitor.emplace(source_of(options), std::move(adjusted));
  }
  const Duration end = system_now().steady + (options.replay ? 0ms : own.wait.value_or(0ms));
  for (;;) {
    const Assessment assessment =
        monitor ? monitor->report(0ms, options.timeout)->assessment : ask_exporter(own);
    const Assessment counted = restricted(assessment, own);
    const Duration left = end - system_now().steady;
    if (left <= 0ms || (counted.status == Status::ok && !counted.settling))
      return own.acceptance ? accept() : print_verdict(own, assessment);
    std::this_thread::sleep_for(std::min<Duration>(left, 1s));
    if (monitor) monitor->forget();
  }
}

}  // namespace

RunCommand check_command(Flags& flags) {
  const auto own = std::make_shared<CheckFlags>();
  flags.add_format(own->format, {"text", "json", "npd"});
  flags.add_check_list("--fail-on", own->checks, "Only these checks set the exit code");
  flags.add_check_list("--ignore", own->ignored, "These checks do not set the exit code");
  flags.add_timed_switch("--wait", own->wait, 5min, "Wait this long for the node to be healthy");
  flags.add_switch("--acceptance", own->acceptance,
                   "For a new or repaired node: judge whole counts, and fail what cannot be seen");
  flags.add_check_list("--allow-unseen", own->may_be_unseen,
                       "With --acceptance: these checks may lack evidence");
  flags.add("--from", "[HOST]:PORT", "Take the verdict of a running exporter, and read nothing",
            [own](const std::string& text) -> Outcome {
              const auto address = ExporterAddress::parse(text, default_port);
              if (!address) return address.error();
              own->exporter = *address;
              return done;
            });
  flags.add_duration("--deadline", own->deadline, 10ms,
                     "With --from: unknown if there is no answer by then");
  own->access.add_flags(flags);
  flags.finish = [own](const Options& options) -> Outcome {
    if (own->exporter && !options.replay_file.empty()) return invalid("--from excludes --replay");
    if (own->exporter && own->acceptance) return invalid("--from excludes --acceptance");
    if (!own->acceptance && !own->may_be_unseen.empty())
      return invalid("--allow-unseen needs --acceptance");
    if (!own->exporter)
      return own->access.is_set() ? invalid("TLS and --user need --from") : Outcome(done);
    return own->access.prepare().then(
        [&](auto /*prepared*/) { return own->access.can_reach(*own->exporter); });
  };
  return [own](const Options& options, const SharedConfig& config) {
    return run_check(*own, options, config);
  };
}

}  // namespace ibmedic
