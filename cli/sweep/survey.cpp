#include "cli/sweep/survey.h"

#include "cli/sweep/port_counters.h"
#include "cli/sweep/walk.h"
#include "cli/tasks.h"
#include "collectors/fabric/mad_attributes.h"
#include "collectors/phy/by_registers.h"

namespace ibmedic::sweep {
namespace {

std::vector<AgentPorts> agents_of(const Subnet& subnet) {
  std::vector<AgentPorts> agents;
  // The switches come first, since they hold an end of every link if time runs out.
  for (const bool switches : {true, false}) {
    for (std::size_t node = 0; node < subnet.nodes.size(); ++node) {
      if (subnet.nodes[node].is_switch != switches) continue;
      if (switches) agents.emplace_back();
      for (PortId id{node, 1}; id.port < subnet.nodes[node].ports.size(); ++id.port) {
        if (subnet.at(id).has_link())
          (switches ? agents.back() : agents.emplace_back()).push_back(id);
      }
    }
  }
  std::erase_if(agents, [](const AgentPorts& ports) { return ports.empty(); });
  return agents;
}

void list_links(Subnet& subnet) {
  std::vector<std::size_t> order(subnet.nodes.size());
  for (std::size_t node = 0; node < order.size(); ++node) order[node] = node;
  std::sort(order.begin(), order.end(), [&](std::size_t one, std::size_t other) {
    const SubnetNode& left = subnet.nodes[one];
    const SubnetNode& right = subnet.nodes[other];
    return left.is_switch != right.is_switch ? right.is_switch
                                             : natural_less(left.name, right.name);
  });
  std::vector<bool> is_listed(order.size());
  for (const std::size_t node : order) {
    for (PortId id{node, 1}; id.port < subnet.nodes[node].ports.size(); ++id.port) {
      const auto& far = subnet.at(id).far;
      if (far && !is_listed[far->node] && (far->node != node || far->port > id.port))
        subnet.links.push_back({id, *far});
    }
    is_listed[node] = true;
  }
}

Manager manager_from(const Result<std::string>& sm_info, std::optional<PortId> place,
                     const std::string& port_guid) {
  if (!sm_info) return {place, port_guid, 0, sm_info.error()};
  const SubnetManager manager = parse_sm_info(*sm_info);
  return {place, manager.guid, manager.priority, std::string(parse_sm_state(*sm_info))};
}

void ask_managers(Asker& asker, Subnet& subnet) {
  bool is_at_own_manager_lid = false;
  const unsigned manager_lid = subnet.at(subnet.start).status.value_or(PortStatus()).manager_lid;
  for (std::size_t node = 0; node < subnet.nodes.size(); ++node) {
    for (PortId id{node, 0}; id.port < subnet.nodes[node].ports.size(); ++id.port) {
      if (!subnet.at(id).has_manager) continue;
      is_at_own_manager_lid |= subnet.lid_of(id) == manager_lid;
      subnet.managers.push_back(manager_from(asker.ask(query_to(subnet, id, attribute::sm_info)),
                                             id, subnet.at(id).guid));
    }
  }
  if (is_at_own_manager_lid || manager_lid == 0) return;
  // The master may be in a part that the walk could not reach.
  const auto sm_info = asker.ask({.target = MadQuery::Target::node_at_lid,
                                  .attribute = attribute::sm_info,
                                  .lid = manager_lid});
  Manager manager = manager_from(sm_info, std::nullopt, "");
  const auto is_same = [&](const Manager& other) { return other.guid == manager.guid; };
  if (sm_info && std::none_of(subnet.managers.begin(), subnet.managers.end(), is_same))
    subnet.managers.push_back(std::move(manager));
}

void read_bit_errors(Asker& asker, Subnet& subnet, const SurveyRequest& request,
                     const AgentPorts& ports) {
  const CollectorSettings settings{.fabric = asker.pace().fabric};
  const auto read = [&](PortId id) -> Result<BitErrors> {
    if (!subnet.nodes[id.node].is_nvidia) return failure("it is not NVIDIA's");
    const auto lid = usable_lid(subnet, id);
    if (!lid) return lid.error();
    const auto rate = subnet.rate_of({id, id});
    RegisterMemory memory;
    const CableEnd end = read_by_registers({.port = asker,
                                            .settings = settings,
                                            .lid = *lid,
                                            .number = id.port,
                                            .is_switch = subnet.is_switch(id),
                                            .pkey_index = request.pkey_index,
                                            .lanes = static_cast<unsigned>(rate.or_empty().lanes),
                                            .counts_only = true},
                                           memory);
    if (end.counts) return BitErrors{end.ratios, end.counts->symbol};
    return asker.has_run_out() ? Asker::too_late() : failure(end.reason);
  };
  Error last;
  int failures = 0;
  for (const PortId id : ports) {
    Result<BitErrors>& value = subnet.at(id).bit_errors;
    value = failures < failures_for_each_agent ? read(id) : last;
    failures = value ? 0 : failures + 1;
    if (!value) last = value.error();
  }
}

}  // namespace

Result<Subnet> survey_subnet(Asker& asker, const SurveyRequest& request) {
  const Duration time_at_start = asker.pace().time_left();
  auto walked = walk_subnet(asker, request.own_port);
  if (!walked) return walked.error().within(request.via);
  Subnet& subnet = *walked;
  subnet.via = request.via;
  name_nodes(subnet, request.names);
  list_links(subnet);

  asker.progress().step = "Asking the managers";
  ask_managers(asker, subnet);
  const std::vector<AgentPorts> agents = agents_of(subnet);
  asker.progress().step = "Reading counters";
  read_counters(asker, subnet, request, agents);
  if (request.wants_bit_errors) {
    asker.progress().step = "Reading bit errors";
    // Each thread sends one query at a time, so their number is the limit on queries in flight.
    in_parallel(agents.size(), asker.pace().in_flight,
                [&](std::size_t index) { read_bit_errors(asker, subnet, request, agents[index]); });
  }
  subnet.is_cut_off =
      subnet.at(subnet.start).far && asker.ask(query_along({}, attribute::node_info)).failed();
  if (subnet.is_cut_off)
    subnet.walk_gap = "the link of " + subnet.via + " stopped carrying queries during the sweep";
  subnet.has_run_out_of_time = asker.has_run_out();
  subnet.queries = asker.progress().queries;
  subnet.took = time_at_start - asker.pace().time_left();
  return walked;
}

}  // namespace ibmedic::sweep
