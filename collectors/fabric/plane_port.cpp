#include "collectors/fabric/plane_port.h"

namespace ibmedic {
namespace {

class PortWithPlane : public MadPort {
 public:
  PortWithPlane(Result<std::unique_ptr<MadPort>> own, std::unique_ptr<MadPort> plane,
                unsigned plane_number)
      : own_(std::move(own)), plane_(std::move(plane)), plane_number_(plane_number) {}

  Result<std::string> get(const MadQuery& query, Duration timeout) override {
    if (query.target == MadQuery::Target::counters_at_lid)
      return own_ ? (*own_)->get(query, timeout) : own_.error();
    MadQuery through_plane = query;
    if (query.target == MadQuery::Target::own_port) through_plane.port = plane_number_;
    return plane_->get(through_plane, timeout);
  }

 private:
  // This may have failed to open, which costs only the far end's counters.
  Result<std::unique_ptr<MadPort>> own_;
  std::unique_ptr<MadPort> plane_;
  unsigned plane_number_;
};

}  // namespace

bool has_link(const Port& port) { return port.state.value_or(PortState::down) > PortState::down; }

std::optional<Plane> plane_of(const std::vector<Device>& devices, const Device& device,
                              const Port& port) {
  std::optional<Plane> first;
  for (const Device& twin : devices) {
    if (twin.role != DeviceRole::subnet_management) continue;
    for (const Port& plane : twin.ports.or_empty()) {
      const bool is_of_port =
          plane.guid == port.guid || (device.ports->size() == 1 && device.pci_address &&
                                      twin.pci_address == device.pci_address);
      if (!is_of_port) continue;
      if (has_link(plane)) return Plane{twin.name, plane.number};
      if (!first) first = Plane{twin.name, plane.number};
    }
  }
  return first;
}

Result<std::unique_ptr<MadPort>> open_with_plane(Host& host, const std::string& device,
                                                 unsigned number, const Plane& plane) {
  auto opened = host.open_mad_port(plane.device, plane.number);
  if (!opened) return opened.error();
  return std::unique_ptr<MadPort>(std::make_unique<PortWithPlane>(
      host.open_mad_port(device, number), std::move(*opened), plane.number));
}

}  // namespace ibmedic
