#include "cli/probe/probe.h"

#include <fmt/core.h>

#include "agent/api/verdict_json.h"
#include "agent/monitor.h"
#include "agent/text/verdict_text.h"
#include "cli/commands.h"
#include "healing/gates/processes.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

Outcome check_idle(Host& host, const Options& options, const Config& config) {
  // A repair's own steps may probe.
  if (!RdmaAccess(options.state_directory).claim() && !environment_variable("IBMEDIC_REMEDY"))
    return invalid("a repair is under way");
  const auto processes = read_processes(host);
  if (!processes) return invalid("cannot tell who uses RDMA: " + processes.error().message);
  // A manager, a monitor or a daemon of the stack moves no data, and another probe is the other end
  // of this one.
  const std::string users = names_of(*processes, [&](const NodeProcess& process) {
    return process.holds("uverbs") && process.name != "ibmedic" && !process.is_stack_daemon() &&
           !process.is_among(config.healing.ignore_processes);
  });
  return users.empty() ? Outcome(done) : invalid("RDMA is in use by " + users);
}

Result<ProbeResults> probe(const Options& options, const SharedConfig& config) {
  if (own_platform().is_windows)
    return invalid("`probe` needs libibverbs, which Windows does not have");
  const auto host = open_local_host(options.paths);
  if (!options.probe.force) {
    if (const Outcome idle = check_idle(*host, options, *config); !idle)
      return invalid(idle.error().message + "; --force probes all the same");
  }
  if (!host->is_live())
    return invalid("the node's sysfs is not this kernel's, so its cards cannot be used");
  const auto report = Monitor({host, options.state_directory}, config).report(0ms, options.timeout);
  const auto ports = choose_ports(*host, *report, options.probe.devices);
  if (!ports) return ports.error();
  if (!options.probe.listen && !options.probe.peer) return probe_in_loopback(*ports);

  const auto announce = [](int port) {
    print_error(fmt::format("ibmedic: waiting for a peer on port {}\n", port));
  };
  const auto stream = options.probe.peer
                          ? connect_stream(*options.probe.peer, options.probe.patience)
                          : accept_stream(*options.probe.listen, options.probe.patience, announce);
  if (!stream) return stream.error();
  return probe_with_peer(*ports, options.probe.peer ? Role::leader : Role::follower, *stream);
}

Json result_json(const PortResult& result) {
  Json json = Json::object({{"subject", result.port.subject}});
  if (!result.measured) {
    json.set("error", printable(result.measured.error().message, 1024));
    return json;
  }
  json.set("other_end", result.measured->other_end);
  json.set("latency_microseconds", result.measured->latency_microseconds);
  json.set("gbps", result.measured->gbps);
  return json;
}

std::string figures_text(const ProbeResults& results, bool is_loopback) {
  std::string text;
  for (const auto& [port, measured] : results) {
    if (!measured) continue;
    text += fmt::format("{}{}: data verified, {:.2f} us, {:.3g} Gb/s\n", printable(port.subject),
                        is_loopback ? "" : " with the peer's " + measured->other_end,
                        measured->latency_microseconds, measured->gbps);
  }
  return text.empty() ? text : "\n" + text;
}

}  // namespace

int run_probe(const Options& options, const SharedConfig& config) {
  const bool is_loopback = !options.probe.listen && !options.probe.peer;
  const auto results = probe(options, config);
  Assessment assessment =
      results ? judge_probe(*results, {options.probe.least_gbps, options.probe.most_microseconds})
              : Assessment{
                    Status::unknown,
                    {{"probe", Status::unknown, printable(results.error().message, 1024), true}}};
  if (results && is_loopback) {
    assessment.notes.emplace_back(
        "Loopback does not cross the cable. For that, run `ibmedic probe --listen` on another node "
        "and `ibmedic probe --peer HOST` here.");
  }
  if (options.format == "json") {
    Json json = to_json(assessment);
    json.set("loopback", is_loopback);
    json.set("ports", Json::array_of(results.or_empty(), result_json));
    print(json.dump(2) + "\n");
  } else {
    const Palette palette = Palette::for_output();
    print((assessment.status == Status::ok ? palette.of(Status::ok, "OK") + ": RDMA works"
                                           : headline(assessment, palette)) +
          "\n" + figures_text(results.or_empty(), is_loopback) +
          details(assessment, palette, false));
  }
  return static_cast<int>(assessment.status);
}

}  // namespace ibmedic
