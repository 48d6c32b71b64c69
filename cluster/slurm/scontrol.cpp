#include "cluster/slurm/scontrol.h"

#include "host/host.h"
#include "host/own_files.h"
#include "host/process/process.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

// `scontrol show node` prints about 1 KiB for each node of the cluster.
constexpr std::size_t listing_limit = 128 * mebibyte;
// The year 10000 does not fit the notation of a deadline.
constexpr std::uint64_t latest_second = 200'000'000'000;

Result<std::string> run_slurm_program(const SlurmSettings& slurm, std::string_view program,
                                      const Strings& arguments) {
  std::string path = slurm.scontrol;
  if (program != "scontrol") path = path.substr(0, path.rfind('/') + 1).append(program);
  if (const Outcome trusted = check_trusted(path); !trusted) return trusted.error();
  Command command{.arguments = {path},
                  .environment = {"SLURM_TIME_FORMAT=%s"},
                  .timeout = 1min,
                  .output_limit = listing_limit};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  const std::string config =
      slurm.config.empty() ? environment_variable("SLURM_CONF").or_empty() : slurm.config;
  if (!config.empty()) command.environment.push_back("SLURM_CONF=" + config);
  Completion completion = run_command(command);
  if (completion.exit_code.is(0)) return std::move(completion.output);
  if (!completion.exit_code) return completion.exit_code.error().within(program);
  return failure(printable(trim(completion.output), 300)).within(program);
}

bool is_from_controller(const Error& error) {
  return error.cause == Cause::timed_out || has_text(error.message, "slurm_load_");
}

}  // namespace

SlurmTransport slurm_programs(const SlurmSettings& settings) {
  return std::bind_front(run_slurm_program, settings);
}

Result<std::string> Scontrol::run(const Strings& arguments) const {
  auto text = transport_("scontrol", arguments);
  // Callers take Cause::denied for a limit of the fleet, and Cause::absent for no failure.
  if (!text) return failure(text.error().message);
  return text;
}

// sinfo may be missing, may be too old for StateComplete, and omits a node that is in no partition.
Result<SlurmNode> Scontrol::own_node() const {
  const auto text = transport_("sinfo", {"--all", "--local", "--noheader", "--Node",
                                         "--nodes=" + node_name_, std::string(sinfo_format)});
  if (!text && is_from_controller(text.error())) return failure(text.error().message);
  auto node = text.then(parse_sinfo_node);
  return node && node->name == node_name_ ? node : own_node_in_full();
}

Result<SlurmNode> Scontrol::own_node_in_full() const {
  return run({"show", "node", node_name_}).then([&](const std::string& text) -> Result<SlurmNode> {
    const auto nodes = parse_slurm_nodes(text);
    if (nodes.size() != 1 || nodes[0].state.empty())
      return invalid("scontrol does not describe the node " + node_name_);
    return nodes[0];
  });
}

Result<std::vector<SlurmNode>> Scontrol::all_nodes() const {
  const auto text = run({"--all", "show", "node"});
  if (!text) return text.error();
  auto nodes = parse_slurm_nodes(*text);
  bool is_listed = false;
  for (const SlurmNode& node : nodes) {
    if (node.state.empty()) return invalid("scontrol gives no state for " + printable(node.name));
    is_listed |= node.name == node_name_;
  }
  if (!is_listed) return invalid("Slurm lists no node " + node_name_ + "; set cluster.node_name");
  return nodes;
}

// With -v, scontrol prints the time at which slurmctld made its answer.
Result<SlurmReservations> Scontrol::reservations() const {
  const auto text = run({"-v", "show", "reservation"});
  if (!text) return text.error();
  if (!has_text(*text, "ReservationName=") && !has_text(*text, "No reservations"))
    return invalid("scontrol does not list the reservations");
  SlurmReservations found{has_text(*text, "ReservationName=ibmedic-pause ")};
  const std::string_view stamp = slurm_value(*text, "last_update_time=");
  const auto second = parse_decimal(stamp.substr(0, stamp.find(',')));
  if (second && *second < latest_second) found.now = WallTime(std::chrono::seconds(*second));
  return found;
}

Outcome Scontrol::update(const Strings& changes) const {
  if (changes.empty()) return done;
  Strings arguments{"update", "NodeName=" + node_name_};
  arguments.insert(arguments.end(), changes.begin(), changes.end());
  return run(arguments).then([](const std::string& /*output*/) { return Outcome(done); });
}

}  // namespace ibmedic
