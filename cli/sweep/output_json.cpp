#include "agent/api/verdict_json.h"
#include "cli/sweep/names.h"
#include "cli/sweep/output.h"
#include "cli/sweep/plan_formats.h"

namespace ibmedic::sweep {
namespace {

Json node_json(const Subnet& subnet, std::size_t index) {
  const SubnetNode& node = subnet.nodes[index];
  Json json = Json::object({{"name", node.name},
                            {"guid", node.guid},
                            {"description", node.description},
                            {"ports", static_cast<unsigned>(node.ports.size() - 1)}});
  if (node.is_switch && node.ports[0].status) json.set("lid", subnet.lid_of({index, 0}));
  const AdapterName adapter = adapter_name_of(node);
  if (!adapter.host.empty()) json.set("host", adapter.host);
  if (!adapter.device.empty()) json.set("device", adapter.device);
  return json;
}

Json end_json(const Subnet& subnet, PortId id) {
  const SubnetNode& node = subnet.nodes[id.node];
  const SubnetPort& port = subnet.at(id);
  Json json = Json::object({{"name", node.name}, {"guid", node.guid}, {"port", id.port}});
  if (subnet.address_of(id).status) json.set("lid", subnet.lid_of(id));
  if (port.status) json.set("state", name_of(static_cast<PortState>(port.status->state)));
  if (port.counts) {
    Json errors = Json::object();
    for (const auto& [name, value] : port.counts->errors) errors.set(name, value);
    json.set("errors", errors);
  }
  if (port.bit_errors) {
    const BitErrorRatios& averages = port.bit_errors->averages;
    Json ratios = Json::object();
    if (averages.raw) ratios.set("raw", *averages.raw);
    if (averages.effective) ratios.set("effective", *averages.effective);
    if (averages.symbol) ratios.set("symbol", *averages.symbol);
    json.set("bit_error_ratios", ratios);
  }
  return json;
}

Json link_json(const Subnet& subnet, const Link& link) {
  Json ends = Json::array();
  for (const PortId id : {link.one, link.other}) ends.push(end_json(subnet, id));
  Json json = Json::object({{"ends", ends}});
  if (const auto rate = subnet.rate_of(link)) {
    json.set("gbps", rate->gbps);
    json.set("lanes", rate->lanes);
    json.set("speed", rate->speed);
  }
  return json;
}

Json manager_json(const Subnet& subnet, const Manager& manager) {
  Json json = Json::object({{"guid", manager.guid}, {"state", manager.state.value_or("unknown")}});
  if (manager.place) json.set("name", subnet.nodes[manager.place->node].name);
  if (manager.state) json.set("priority", manager.priority);
  return json;
}

}  // namespace

std::string sweep_json(const Subnet& subnet, const Assessment& assessment) {
  Json json = to_json(assessment);
  json.set("version", sweep_json_version);
  json.set("via", subnet.via);
  json.set("complete", subnet.is_complete());
  json.set("mads", subnet.queries);
  json.set("seconds", to_seconds(subnet.took));
  json.set("managers", Json::array_of(subnet.managers, [&](const Manager& manager) {
             return manager_json(subnet, manager);
           }));
  Json switches = Json::array();
  Json adapters = Json::array();
  for (std::size_t node = 0; node < subnet.nodes.size(); ++node)
    (subnet.nodes[node].is_switch ? switches : adapters).push(node_json(subnet, node));
  json.set("switches", switches);
  json.set("adapters", adapters);
  json.set("links",
           Json::array_of(subnet.links, [&](const Link& link) { return link_json(subnet, link); }));
  return json.dump(2) + "\n";
}

}  // namespace ibmedic::sweep
