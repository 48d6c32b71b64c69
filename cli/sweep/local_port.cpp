#include "cli/sweep/local_port.h"

#include "base/spelling.h"
#include "collectors/fabric/mad_attributes.h"

namespace ibmedic::sweep {

Result<std::vector<LocalPort>> find_local_ports(const Snapshot& snapshot,
                                                const std::string& wanted) {
  if (snapshot.devices.failed()) return snapshot.devices.error();
  std::vector<LocalPort> ports;
  Strings subjects;
  Strings unread;
  bool is_known = false;
  for (const Device& device : snapshot.devices.or_empty()) {
    if (!device.answered()) unread.push_back(device.name);
    for (const Port& port : device.ports.or_empty()) {
      const std::string subject = subject_of(device, port);
      // The subnet of the NVSwitches, behind their bridge, is swept only by name.
      const bool is_wanted = wanted.empty() ? device.role == DeviceRole::fabric
                                            : wanted == device.name || wanted == subject;
      if (!takes_mads(device, port)) continue;
      subjects.push_back(subject);
      is_known |= is_wanted;
      if (!is_wanted || !has_link(port)) continue;
      ports.push_back({subject, device.name, port.number, port.guid.or_empty(),
                       default_pkey_index(port), port.active(),
                       plane_of(*snapshot.devices, device, port)});
    }
  }
  std::stable_partition(ports.begin(), ports.end(),
                        [](const LocalPort& port) { return port.is_active; });
  if (!ports.empty()) return ports;
  if (!is_known && !unread.empty())
    return failure("the ports of " + join(unread, ", ") + " cannot be read");
  if (subjects.empty()) return failure("this node has no InfiniBand port");
  if (wanted.empty()) return failure("no InfiniBand port of this node has a link");
  return is_known ? failure(wanted + " has no link")
                  : unknown_name("InfiniBand port", wanted, subjects);
}

Result<std::unique_ptr<MadPort>> open_local_port(Host& host, const LocalPort& port) {
  if (!host.is_live())
    return failure("the node's sysfs is not this kernel's, so its cards cannot be used");
  auto opened = port.plane ? open_with_plane(host, port.device, port.number, *port.plane)
                           : host.open_mad_port(port.device, port.number);
  if (opened) return opened;
  const Error error = opened.error().within(port.subject);
  return error.cause == Cause::denied ? failure(error.message + "; run it as root") : error;
}

Strings ports_elsewhere(const std::vector<LocalPort>& ports, const Subnet& subnet) {
  Strings subjects;
  if (!subnet.walk_gap.empty()) return subjects;
  for (const LocalPort& local : ports) {
    const auto has_it = [&](const SubnetNode& node) {
      return std::any_of(node.ports.begin(), node.ports.end(),
                         [&](const SubnetPort& port) { return port.guid == local.guid; });
    };
    if (local.subject != subnet.via &&
        std::none_of(subnet.nodes.begin(), subnet.nodes.end(), has_it))
      subjects.push_back(local.subject);
  }
  return subjects;
}

}  // namespace ibmedic::sweep
