#include "cli/probe/ports.h"

#include <fmt/core.h>

#include "cli/cpu_list.h"
#include "cli/probe/exchange.h"

namespace ibmedic {
namespace {

// A full member can talk to every member of its partition, so such a key is preferred.
PartitionKey choose_pkey(const Port& port) {
  const auto& keys = port.pkeys.or_empty();
  for (const PartitionKey& key : keys) {
    if ((key.key & full_member_bit) != 0) return key;
  }
  return keys.empty() ? PartitionKey() : keys.front();
}

std::vector<unsigned> local_cpus_of(Host& host, const Device& device) {
  const auto text =
      host.read(fmt::format("/sys/class/infiniband/{}/device/local_cpulist", device.name));
  return parse_cpu_list(text.or_empty(), 8192).value_or(std::vector<unsigned>());
}

// On Ethernet, this picks the GID that can be routed: that of RoCE v2 with an IPv4 address.
// InfiniBand uses the first.
unsigned gid_index_of(Host& host, const Device& device, const Port& port) {
  constexpr unsigned slots_tried = 64;
  const std::string path =
      fmt::format("/sys/class/infiniband/{}/ports/{}", device.name, port.number);
  for (unsigned index = 0; port.link_layer.is(ethernet_layer) && index < slots_tried; ++index) {
    const std::string gid = host.read(fmt::format("{}/gids/{}", path, index)).or_empty();
    if (gid.starts_with("0000:0000:0000:0000:0000:ffff:") &&
        has_text(host.read(fmt::format("{}/gid_attrs/types/{}", path, index)).or_empty(), "v2"))
      return index;
  }
  return 0;
}

ProbedPort prepare(Host& host, const Snapshot& snapshot, const Device& device, const Port& port) {
  ProbedPort probed{subject_of(device, port), subject_of(device, port)};
  if (device.pci_address) probed.slot = identity_of(device, port.number);
  if (const FabricView* view = fabric_view_of(snapshot, device, port);
      view != nullptr && view->peer)
    probed.link += " to " + view->peer->text();
  if (!port.state) {
    probed.settings = invalid(port.state.error().message);
  } else if (!port.active()) {
    probed.settings = failure(fmt::format("the port is {}, not ACTIVE", name_of(*port.state)));
  } else {
    const PartitionKey pkey = choose_pkey(port);
    probed.pkey = pkey.key;
    probed.settings = RcSettings{device.name, port.number, gid_index_of(host, device, port),
                                 pkey.index,  probe_words, local_cpus_of(host, device)};
  }
  return probed;
}

}  // namespace

Result<std::vector<ProbedPort>> choose_ports(Host& host, const Report& report,
                                             const Strings& names) {
  const Snapshot& snapshot = report.snapshot;
  if (!snapshot.devices) return invalid(why_missing(snapshot.devices.error(), "the devices"));
  std::vector<ProbedPort> judged;
  std::vector<ProbedPort> others;
  Strings known;
  const PortScope scope(snapshot, report.config->health);
  for (const Device& device : *snapshot.devices) {
    const bool is_named = contains(names, device.name);
    known.push_back(device.name);
    if (names.empty() && (is_lent_to_guests(snapshot, device) || device.role != DeviceRole::fabric))
      continue;
    if (!device.ports && (names.empty() || is_named))
      judged.push_back({device.name, device.name, invalid(device.ports.error().message)});
    for (const Port& port : device.ports.or_empty()) {
      known.push_back(subject_of(device, port));
      if (!names.empty() && !is_named && !contains(names, known.back())) continue;
      const bool is_judged = !names.empty() || scope.judges(device, port);
      (is_judged ? judged : others).push_back(prepare(host, snapshot, device, port));
    }
  }
  for (const std::string& name : names) {
    if (!contains(known, name)) return invalid(quote(name) + " is no device or port of this node");
  }
  std::vector<ProbedPort> ports = judged.empty() ? others : judged;
  if (ports.empty()) return invalid("this node has no RDMA port");

  const auto& findings = report.assessment.findings;
  const auto is_spare = [&](const ProbedPort& port) {
    return !port.settings && port.settings.error().cause == Cause::failed &&
           !contains(names, port.subject) &&
           std::none_of(findings.begin(), findings.end(),
                        [&](const Finding& finding) { return finding.subject == port.subject; });
  };
  if (!std::all_of(ports.begin(), ports.end(), is_spare)) std::erase_if(ports, is_spare);
  return ports;
}

}  // namespace ibmedic
