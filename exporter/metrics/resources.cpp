#include "exporter/metrics/families.h"

namespace ibmedic {

void add_verbs_metrics(const Snapshot& snapshot, Exposition& out) {
  auto limit = out.gauge("ib_device_limit", {"device", "limit"},
                         "The device's limits, by libibverbs's names, such as max_qp.");
  const Labels labels{"device", "port"};
  std::map<std::string_view, Exposition::Family> of_port{
      {"active_mtu", out.gauge("ib_port_mtu_bytes", labels, "The MTU in use on the link.")},
      {"max_mtu", out.gauge("ib_port_max_mtu_bytes", labels, "The largest MTU that the port has.")},
      {"bad_pkey_cntr", out.counter("ib_port_pkey_violations_total", labels,
                                    "Packets with a P_Key that the port does not have.")},
      {"qkey_viol_cntr",
       out.counter("ib_port_qkey_violations_total", labels, "Datagrams with the wrong Q_Key.")}};
  for (const auto& [device, verbs] : snapshot.verbs) {
    for (const auto& [name, value] : verbs.limits)
      limit.add({device, printable_name(name)}, static_cast<double>(value));
    for (const auto& [number, values] : verbs.ports) {
      for (auto& [name, family] : of_port) {
        if (const auto value = values.find(std::string(name)); value != values.end())
          family.add({device, printable_name(number)}, static_cast<double>(value->second));
      }
    }
  }
}

void add_resource_metrics(const Snapshot& snapshot, Exposition& out) {
  auto totals = out.gauge("ib_device_resources", {"device", "resource"},
                          "Objects that exist on the device, such as qp, mr, cq, pd and ctx.");
  const Labels labels{"device", "owner", "module"};
  auto pairs = out.gauge("ib_device_queue_pairs", labels,
                         "Queue pairs by owner: user, or kernel with the module's name. Left out "
                         "above 1024.");
  auto regions = out.gauge("ib_device_memory_regions", labels, "The same for memory regions.");
  for (const auto& [device, resources] : snapshot.resources.or_empty()) {
    for (const auto& [kind, count] : resources.totals)
      totals.add({device, printable_name(kind)}, static_cast<double>(count));
    for (auto [family, owners] :
         {std::pair(&pairs, &resources.queue_pairs), {&regions, &resources.memory_regions}}) {
      for (const auto& [module, count] : *owners) {
        family->add({device, module.empty() ? "user" : "kernel", printable_name(module)},
                    static_cast<double>(count));
      }
    }
  }
}

}  // namespace ibmedic
