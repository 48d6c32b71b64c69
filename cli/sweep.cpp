#include "base/hostlist.h"
#include "base/spelling.h"
#include "cli/command.h"
#include "cli/sweep/judgement.h"
#include "cli/sweep/output.h"
#include "cli/sweep/run.h"
#include "host/own_files.h"
#include "host/process/self.h"

namespace ibmedic {
namespace sweep {
namespace {

// Subnet queries have no flow control, so a burst can cost the subnet manager its own packets.
constexpr int most_in_flight = 16;

struct SweepFlags {
  SweepTask task;
  std::string plan_file;
  std::string names_file;
  std::string baseline_file;
  std::string output_file;
  std::string format;
  std::set<std::string> slurm_nodes;
};

// The result is absent if no file is named.
template <class Parse>
auto load_file(const std::string& file, const Parse& parse) -> decltype(parse("")) {
  if (file.empty()) return {};
  const auto text = read_own_file(file, plan_size_limit);
  if (!text) return invalid(text.error().message);
  auto parsed = parse(*text);
  if (!parsed) return invalid(parsed.error().message).within(file);
  return parsed;
}

Assessment assess_sweep(const Swept& swept, const Standards& standards) {
  const Subnet& subnet = swept.subnet;
  Assessment assessment =
      subnet.nodes.empty()
          ? Assessment{Status::unknown, {{check_id::sweep, Status::unknown, subnet.walk_gap, true}}}
          : judge_subnet(subnet, standards);
  assessment.node = printable(host_name());
  if (!swept.ports_elsewhere.empty()) {
    assessment.notes.push_back("The sweep did not come to " + some_of(swept.ports_elsewhere, 8) +
                               " of this node. For another subnet, name its port with --device.");
  }
  return assessment;
}

Result<std::string> render_sweep(const SweepFlags& own, const Subnet& subnet,
                                 const Assessment& assessment, bool is_printed) {
  if (own.format == "json") return sweep_json(subnet, assessment);
  if (own.format == "text")
    return sweep_text(subnet, assessment, is_printed ? Palette::for_output() : Palette());
  if (own.format == "metrics") {
    Exposition out;
    add_sweep_metrics(subnet, assessment, system_now().wall, out);
    return out.finish();
  }
  auto topology = slurm_topology(subnet, own.slurm_nodes);
  return topology ? topology : topology.error().within("no topology is written");
}

int run_sweep(const SweepFlags& own, const Options& options, const SharedConfig& config) {
  auto plan = load_file(own.plan_file, parse_plan);
  if (plan.failed()) return refuse(plan.error(), exit_bad_usage);
  if (plan) plan->file = printable(base_name(own.plan_file));
  const auto names = load_file(own.names_file, parse_node_name_map);
  if (names.failed()) return refuse(names.error(), exit_bad_usage);
  const auto baseline = load_file(own.baseline_file, parse_baseline);
  if (baseline.failed()) return refuse(baseline.error(), exit_bad_usage);

  SweepTask task = own.task;
  task.request.names = names.or_empty();
  task.request.wants_traffic = own.format == "metrics";
  const Swept swept = sweep_from_here(task, options, config);
  const Assessment assessment =
      assess_sweep(swept, {config->health, plan ? &*plan : nullptr, baseline ? &*baseline : nullptr,
                           task.request.wants_bit_errors});

  const bool is_printed = own.output_file.empty() || own.output_file == "-";
  const Outcome written =
      render_sweep(own, swept.subnet, assessment, is_printed).then([&](const std::string& text) {
        return is_printed
                   ? print(text)
                   : replace_file(own.output_file, text, Audience::everyone, Durability::cached);
      });
  if (!written) return refuse(written.error(), static_cast<int>(Status::unknown));
  // Otherwise nothing would tell a person, or the journal, what the exit code stands for.
  if (assessment.status != Status::ok &&
      (!is_printed || own.format == "metrics" || own.format == "slurm"))
    print_error(headline(assessment) + "\n");
  return static_cast<int>(assessment.status);
}

void add_sweep_flags(Flags& flags, SweepFlags& own) {
  flags.add_text("--expect", "FILE", own.plan_file,
                 "The cables as they should be: a CSV, or the saved output of ibnetdiscover or of "
                 "--format json");
  flags.add_text("--node-name-map", "FILE", own.names_file,
                 "Names for GUIDs, as infiniband-diags reads them");
  flags.add_text("--baseline", "FILE", own.baseline_file,
                 "Judge only the errors since this earlier output of --format json");
  flags.add_switch("--bit-errors", own.task.request.wants_bit_errors,
                   "Also judge the bit error ratios at both ends of each link");
  flags.add_text("--device", "NAME", own.task.device,
                 "Sweep from this device or port, and not from the first that is active");
  flags.add_duration("--deadline", own.task.deadline, 10ms, "Stop then, and give what was found");
  const auto take_in_flight = [&own](const std::string& text) -> Outcome {
    const std::int64_t count = parse_typed_integer(text).value_or(0);
    if (count < 1 || count > most_in_flight)
      return invalid(quote(text) + " is not a number from 1 to " + std::to_string(most_in_flight));
    own.task.in_flight = static_cast<unsigned>(count);
    return done;
  };
  flags.add("--in-flight", "N", "The most queries that are under way at once", take_in_flight)
      .default_value = std::to_string(own.task.in_flight);
  flags.add_format(own.format, {"text", "json", "metrics", "slurm"});
  flags.add("--nodes", "HOSTLIST", "With --format slurm: only these hosts",
            [&own](const std::string& text) -> Outcome {
              const auto hosts = expand_hostlist(text);
              if (!hosts) return hosts.error();
              if (hosts->empty()) return invalid("it needs a value");
              own.slurm_nodes = {hosts->begin(), hosts->end()};
              return done;
            });
  flags.add_text("--output", "FILE", own.output_file,
                 "Replace this file, atomically, in place of printing");
  flags.finish = [&own](const Options& /*options*/) -> Outcome {
    if (!own.slurm_nodes.empty() && own.format != "slurm")
      return invalid("--nodes needs --format slurm");
    return done;
  };
}

}  // namespace
}  // namespace sweep

RunCommand sweep_command(Flags& flags) {
  const auto own = std::make_shared<sweep::SweepFlags>();
  sweep::add_sweep_flags(flags, *own);
  return [own](const Options& options, const SharedConfig& config) {
    return sweep::run_sweep(*own, options, config);
  };
}

}  // namespace ibmedic
