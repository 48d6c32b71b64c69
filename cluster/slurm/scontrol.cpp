#include "cluster/slurm/scontrol.h"

#include "host/host.h"
#include "host/own_files.h"
#include "host/process/process.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

// `scontrol show node` prints about 1 KiB for each node of the cluster.
constexpr std::size_t listing_limit = 128 * mebibyte;

}  // namespace

// This reads the text of scontrol, because libslurm works only with its own release of Slurm, and
// `scontrol --json` needs a plugin that many sites do not build.
std::vector<SlurmNode> parse_slurm_nodes(std::string_view text) {
  std::vector<SlurmNode> nodes;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    const std::string_view value = line.substr(line.find('=') + 1);
    const std::string word(value.substr(0, value.find(' ')));
    if (whole.starts_with("NodeName=")) nodes.push_back({word});
    if (nodes.empty()) continue;
    SlurmNode& node = nodes.back();
    if (line.starts_with("State=")) node.state = word;
    if (line.starts_with("CPUAlloc=")) node.has_jobs = word != "0";
    if (line.starts_with("Reason="))
      node.reason = value.substr(0, value.ends_with(']') ? value.rfind(" [") : value.size());
    if (line.starts_with("Comment=") && value != "(null)") node.comment = value;
  }
  for (SlurmNode& node : nodes) node.has_jobs |= has_text(node.state, "COMPLETING");
  return nodes;
}

Result<std::string> Scontrol::run(const Strings& arguments) const {
  const SlurmSettings& slurm = settings_.slurm;
  if (const Outcome trusted = check_trusted(slurm.scontrol); !trusted) return trusted.error();
  Command command{.arguments = {slurm.scontrol}, .timeout = 1min, .output_limit = listing_limit};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  const std::string config =
      slurm.config.empty() ? environment_variable("SLURM_CONF").or_empty() : slurm.config;
  if (!config.empty()) command.environment = {"SLURM_CONF=" + config};
  Completion completion = run_command(command);
  if (completion.exit_code.is(0)) return std::move(completion.output);
  return failure("scontrol " + arguments[0] + ": " +
                 (completion.exit_code ? printable(trim(completion.output), 300)
                                       : completion.exit_code.error().message));
}

Result<SlurmNode> Scontrol::own_node() const {
  return run({"show", "node", settings_.node_name})
      .then([&](const std::string& text) -> Result<SlurmNode> {
        const auto nodes = parse_slurm_nodes(text);
        if (nodes.size() != 1 || nodes[0].state.empty())
          return failure("scontrol does not describe the node " + settings_.node_name);
        return nodes[0];
      });
}

Result<std::vector<SlurmNode>> Scontrol::all_nodes() const {
  return run({"--all", "show", "node"}).then([](const std::string& text) {
    return Result(parse_slurm_nodes(text));
  });
}

Outcome Scontrol::update(const Strings& changes) const {
  Strings arguments{"update", "NodeName=" + settings_.node_name};
  arguments.insert(arguments.end(), changes.begin(), changes.end());
  return run(arguments).then([](const std::string& /*output*/) { return Outcome(done); });
}

Outcome Scontrol::drain(const std::string& reason) const {
  return own_node().then([&](const SlurmNode& node) {
    return node.has_foreign_reason() || node.reason == reason
               ? done
               : update({"State=DRAIN", "Reason=" + reason});
  });
}

Outcome Scontrol::resume() const {
  return own_node().then([&](const SlurmNode& node) {
    return node.reason.starts_with(slurm_reason::own) ? update({"State=RESUME"}) : done;
  });
}

Outcome Scontrol::set_comment(const std::string& comment) const {
  return update({"Comment=" + comment});
}

}  // namespace ibmedic
