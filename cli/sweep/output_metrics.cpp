#include "cli/sweep/output.h"
#include "model/counters.h"

namespace ibmedic::sweep {
namespace {

// Each has the label `via`, so that the files of several subnets can lie in one folder.
void add_summary(const Subnet& subnet, const Assessment& assessment, WallTime now,
                 Exposition& out) {
  const std::string& via = subnet.via;
  const auto add = [&](std::string_view name, std::string_view help, double value) {
    out.gauge(name, {"via"}, help).add({via}, value);
  };
  add("ibmedic_sweep_status", "The verdict: 0 ok, 1 warning, 2 critical, 3 unknown",
      static_cast<int>(assessment.status));
  add("ibmedic_sweep_complete", "1 if the sweep came to its end", subnet.is_complete() ? 1 : 0);
  add("ibmedic_sweep_timestamp_seconds", "When the sweep ended",
      to_seconds(now.time_since_epoch()));
  add("ibmedic_sweep_duration_seconds", "How long the sweep took", to_seconds(subnet.took));
  add("ibmedic_sweep_mads", "How many MADs the sweep sent", static_cast<double>(subnet.queries));

  auto findings = out.gauge("ibmedic_sweep_finding", {"via", "check", "subject", "severity"},
                            "1 for each finding");
  std::set<std::pair<std::string_view, std::string_view>> given;
  for (const Finding& finding : assessment.findings) {
    if (given.emplace(finding.check, finding.subject).second)
      findings.add({via, finding.check, finding.subject, name_of(finding.severity)}, 1);
  }

  auto nodes = out.gauge("ibmedic_sweep_nodes", {"via", "kind"},
                         "The nodes that were found: `switch` or `adapter`");
  auto links = out.gauge("ibmedic_sweep_links", {"via"}, "The links that were found");
  auto managers = out.gauge("ibmedic_sweep_managers", {"via", "state"},
                            "The subnet managers that answer as `master` or `standby`");
  // The counts of a part would look like a subnet that has shrunk.
  if (!subnet.walk_gap.empty()) return;
  const auto switches = static_cast<double>(subnet.switch_count());
  nodes.add({via, "switch"}, switches);
  nodes.add({via, "adapter"}, static_cast<double>(subnet.nodes.size()) - switches);
  links.add({via}, static_cast<double>(subnet.links.size()));
  const auto& all = subnet.managers;
  if (std::any_of(all.begin(), all.end(), [](const Manager& one) { return one.state.absent(); }))
    return;
  for (const std::string_view state : {"master", "standby"}) {
    const auto is_so = [&](const Manager& manager) { return manager.state.is(state); };
    managers.add({via, state}, static_cast<double>(std::count_if(all.begin(), all.end(), is_so)));
  }
}

class SwitchPortFamilies {
 public:
  explicit SwitchPortFamilies(Exposition& out)
      : state_(out.gauge("ib_switch_port_state_id", {"guid", "switch", "port"},
                         "1 down, 2 init, 3 armed, 4 active")),
        rate_(out.gauge("ib_switch_port_rate_bytes_per_second", {"guid", "switch", "port"},
                        "The rate of the port's link")),
        peer_(out.gauge("ib_switch_port_peer_info",
                        {"guid", "switch", "port", "peer_guid", "peer_name", "peer_port"},
                        "The far end of the port's cable")),
        errors_(out.counter("ib_switch_port_errors_total", {"guid", "switch", "port", "counter"},
                            "The error counters, as in `ib_port_errors_total`")),
        ratios_(out.gauge("ib_switch_port_bit_error_ratio", {"guid", "switch", "port", "stage"},
                          "With --bit-errors: the firmware's average, `raw`, `effective` or "
                          "`symbol`")) {
    constexpr std::string_view prefix = "ib_port_";
    for (const StandardCounter& counter : standard_counters()) {
      if (counter.is_error() || has_text(counter.file, "cast_")) continue;
      const std::string name =
          "ib_switch_port_" + std::string(counter.metric.substr(prefix.size()));
      traffic_.emplace_back(&counter,
                            out.counter(name, {"guid", "switch", "port"}, counter.meaning));
    }
    for (const std::string& name : error_counter_names())
      error_labels_.emplace_back(name, to_lower(name));
  }

  void add(const Subnet& subnet, PortId id) {
    const std::string& guid = subnet.nodes[id.node].guid;
    const std::string& name = subnet.nodes[id.node].name;
    const std::string number = std::to_string(id.port);
    const SubnetPort& port = subnet.at(id);
    if (port.status) state_.add({guid, name, number}, port.status->state);
    if (const auto rate = subnet.rate_of({id, id}))
      rate_.add({guid, name, number}, rate->gbps * 1e9 / 8);
    if (port.far) {
      const SubnetNode& peer = subnet.nodes[port.far->node];
      peer_.add({guid, name, number, peer.guid, peer.name, std::to_string(port.far->port)}, 1);
    }
    if (port.bit_errors) {
      const BitErrorRatios& averages = port.bit_errors->averages;
      ratios_.add({guid, name, number, "raw"}, averages.raw);
      ratios_.add({guid, name, number, "effective"}, averages.effective);
      ratios_.add({guid, name, number, "symbol"}, averages.symbol);
    }
    if (!port.counts) return;
    for (const auto& [counter, label] : error_labels_)
      errors_.add({guid, name, number, label}, static_cast<double>(port.counts->error(counter)));
    for (auto& [counter, family] : traffic_) {
      const auto value = port.counts->traffic.find(std::string(counter->file));
      if (value != port.counts->traffic.end())
        family.add({guid, name, number}, static_cast<double>(value->second) * counter->unit);
    }
  }

 private:
  Exposition::Family state_;
  Exposition::Family rate_;
  Exposition::Family peer_;
  Exposition::Family errors_;
  Exposition::Family ratios_;
  std::vector<std::pair<const StandardCounter*, Exposition::Family>> traffic_;
  std::vector<std::pair<std::string, std::string>> error_labels_;
};

}  // namespace

void add_sweep_metrics(const Subnet& subnet, const Assessment& assessment, WallTime now,
                       Exposition& out) {
  add_summary(subnet, assessment, now, out);
  SwitchPortFamilies families(out);
  for (std::size_t node = 0; node < subnet.nodes.size(); ++node) {
    if (!subnet.nodes[node].is_switch) continue;
    for (PortId id{node, 1}; id.port < subnet.nodes[node].ports.size(); ++id.port)
      families.add(subnet, id);
  }
}

}  // namespace ibmedic::sweep
