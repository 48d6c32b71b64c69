#include "cli/probe/probe.h"

#include <fmt/core.h>

#include "agent/monitor.h"
#include "base/spelling.h"
#include "cli/command.h"
#include "cli/probe/hosts/hosts.h"
#include "cli/probe/hosts/output.h"
#include "cli/probe/output.h"
#include "healing/gates/processes.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

using probing::default_probe_port;
using probing::every_address;

struct ProbeFlags {
  Strings devices;
  bool force = false;
  std::optional<double> least_gbps;
  std::optional<double> most_microseconds;
  std::optional<HttpAddress> listen;
  std::optional<HttpAddress> peer;
  std::optional<std::string> hostlist;
  probing::Roster roster;
  std::optional<double> tolerance_percent;
  Duration patience = 2min;
  std::string format;
};

Outcome check_idle(Host& host, const Options& options, const Config& config) {
  // The hooks and steps of a repair may run the probe while that repair is under way.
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

Outcome check_allowed(const ProbeFlags& own, Host& host, const Options& options,
                      const Config& config) {
  const Outcome idle = own.force ? done : check_idle(host, options, config);
  return idle ? idle : invalid(idle.error().message + "; --force probes all the same");
}

Result<std::vector<ProbedPort>> ports_to_probe(const ProbeFlags& own, const Options& options,
                                               const SharedConfig& config) {
  if (own_platform().is_windows)
    return invalid("`probe` needs libibverbs, which Windows does not have");
  const auto host = open_local_host(options.paths);
  if (const Outcome allowed = check_allowed(own, *host, options, *config); !allowed)
    return allowed.error();
  if (!host->is_live())
    return invalid("the node's sysfs is not this kernel's, so its cards cannot be used");
  const auto report = Monitor({host, options.state_directory}, config).report(0ms, options.timeout);
  return choose_ports(*host, *report, own.devices);
}

Result<ProbeResults> probe(const ProbeFlags& own, const Options& options,
                           const SharedConfig& config) {
  const auto ports = ports_to_probe(own, options, config);
  if (!ports) return ports.error();
  if (!own.listen && !own.peer) return probe_in_loopback(*ports);

  const auto announce = [](int port) {
    print_error(fmt::format("ibmedic: waiting for a peer on port {}\n", port));
  };
  const auto stream = own.peer ? connect_stream(*own.peer, own.patience)
                               : accept_stream(*own.listen, own.patience, announce);
  if (!stream) return stream.error();
  return probe_with_peer(*ports, own.peer ? Role::leader : Role::follower, *stream);
}

FlagSpec::Take take_positive(std::optional<double>& field) {
  return [&field](const std::string& text) -> Outcome {
    field = parse_real(text).value_or(0);
    return *field > 0 ? Outcome(done) : invalid(quote(text) + " is not a positive number");
  };
}

FlagSpec::Take take_address(std::optional<HttpAddress>& field, bool listens) {
  return [&field, listens](const std::string& text) -> Outcome {
    const auto parsed =
        HttpAddress::parse(listens && text.empty() ? every_address : text, default_probe_port);
    if (!parsed) return parsed.error();
    field = *parsed;
    if (listens && text.starts_with(':')) field->host = every_address;
    return done;
  };
}

Assessment without_probe(const Error& error) {
  return {Status::unknown, {{"probe", Status::unknown, printable(error.message, 1024), true}}};
}

int run_hosts_probe(const ProbeFlags& own, const Options& options, const SharedConfig& config) {
  const auto host = open_local_host(options.paths);
  const auto judged = probing::probe_with_hosts(
      {.roster = own.roster,
       .listen = own.listen,
       .wait = own.patience,
       .marks = {own.least_gbps, own.most_microseconds},
       .tolerance_percent = own.tolerance_percent.value_or(probing::default_tolerance_percent),
       .ports = ports_to_probe(own, options, config),
       .check_idle = [&] { return check_allowed(own, *host, options, *config); }});
  const probing::HostsVerdict verdict =
      judged ? *judged : probing::HostsVerdict{without_probe(judged.error())};
  print(own.format == "json" ? probing::hosts_json(verdict).dump(2) + "\n"
                             : probing::hosts_text(verdict, Palette::for_output()));
  return static_cast<int>(verdict.assessment.status);
}

// `--listen :PORT` sets the port of every listed host, so the list is parsed after all flags.
Outcome finish_hosts(ProbeFlags& own) {
  if (!own.hostlist)
    return own.tolerance_percent ? invalid("--tolerance needs --hosts") : Outcome(done);
  const bool sets_port = own.listen && own.listen->host == every_address;
  auto roster =
      probing::parse_roster(*own.hostlist, sets_port ? own.listen->port : default_probe_port);
  if (!roster) return roster.error().within("--hosts");
  own.roster = std::move(*roster);
  return done;
}

int run_probe(const ProbeFlags& own, const Options& options, const SharedConfig& config) {
  if (own.hostlist) return run_hosts_probe(own, options, config);
  const bool is_loopback = !own.listen && !own.peer;
  const auto results = probe(own, options, config);
  Assessment assessment = results ? judge_probe(*results, {own.least_gbps, own.most_microseconds})
                                  : without_probe(results.error());
  if (results && is_loopback) {
    assessment.notes.emplace_back(
        "Loopback does not cross the cable. For that, run `ibmedic probe --listen` on another node "
        "and `ibmedic probe --peer HOST` here.");
  }
  const ProbeResults& ports = results.or_empty();
  print(own.format == "json" ? probe_json(assessment, ports, is_loopback).dump(2) + "\n"
                             : probe_text(assessment, ports, is_loopback, Palette::for_output()));
  return static_cast<int>(assessment.status);
}

}  // namespace

RunCommand probe_command(Flags& flags) {
  const auto own = std::make_shared<ProbeFlags>();
  flags.add_texts("--device", "NAME", own->devices, "Only this device or port; may be repeated");
  flags.add("--min-gbps", "N", "Warn below this bandwidth",
            [own](const std::string& text) -> Outcome {
              const auto gbps = parse_typed_rate(text);
              if (!gbps) return gbps.error();
              own->least_gbps = *gbps;
              return done;
            });
  flags.add("--max-latency-us", "N", "Warn above this one-way latency",
            take_positive(own->most_microseconds));
  flags.add_switch("--force", own->force, "Probe even while a job or a repair is at work");
  const FlagSpec& listen = flags.add("--listen", "[[HOST]:PORT]",
                                     "Wait for one other node, on port 10316 if none is given",
                                     take_address(own->listen, true));
  FlagSpec& peer =
      flags.add("--peer", "HOST[:PORT]", "Test across the fabric, with a node that listens",
                take_address(own->peer, false));
  peer.excludes = listen.name;
  FlagSpec& hosts = flags.add("--hosts", "HOSTLIST",
                              "Started on all of these at once, name the ports that stand out",
                              [own](const std::string& text) -> Outcome {
                                own->hostlist = text;
                                return done;
                              });
  hosts.excludes = peer.name;
  flags
      .add(
          "--tolerance", "PERCENT",
          "With --hosts: warn of a port that is this much slower than its rail",
          [own](const std::string& text) -> Outcome {
            const double percent =
                parse_real(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0))).value_or(0);
            own->tolerance_percent = percent;
            if (percent >= 1 && percent <= 100) return done;
            return invalid(quote(text) + " is not a percentage from 1 to 100");
          })
      .default_value = fmt::format("{:g}", probing::default_tolerance_percent);
  flags.add_duration("--wait", own->patience, 10ms, "How long to wait for the other nodes");
  flags.finish = [own](const Options& /*options*/) { return finish_hosts(*own); };
  flags.add_format(own->format, {"text", "json"});
  return [own](const Options& options, const SharedConfig& config) {
    return run_probe(*own, options, config);
  };
}

}  // namespace ibmedic
