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
  // Without it only the far end's counters are lost.
  Result<std::unique_ptr<MadPort>> own_;
  std::unique_ptr<MadPort> plane_;
  unsigned plane_number_;
};

}  // namespace

Result<std::unique_ptr<MadPort>> open_with_plane(Host& host, const std::string& device,
                                                 unsigned number, const Plane& plane) {
  auto opened = host.open_mad_port(plane.device, plane.number);
  if (!opened) return opened.error();
  return std::unique_ptr<MadPort>(std::make_unique<PortWithPlane>(
      host.open_mad_port(device, number), std::move(*opened), plane.number));
}

}  // namespace ibmedic
