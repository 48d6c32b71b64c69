#include <fmt/core.h>

#include "collectors/fabric/mad_attributes.h"
#include "collectors/fabric/port_subjects.h"
#include "collectors/kernel_query.h"
#include "collectors/list.h"
#include "collectors/phy/cable_poller.h"

namespace ibmedic {
namespace {

void aim_mads(CableTarget& target, const Snapshot& snapshot, const Device& device, const Port& port,
              const CollectorSettings& settings) {
  if (!takes_mads(device, port)) {
    target.why_no_far_end = "only InfiniBand can ask it";
    return;
  }
  if (!settings.runs("mad")) {
    target.why_no_far_end = "the mad collector is switched off";
    return;
  }
  target.lid = port.active() ? port.lid.value_or(0) : 0;
  target.pkey_index = default_pkey_index(port);
  target.why_no_far_end = target.lid == 0 ? "the port has no LID" : "its address is not known";
  const FabricView* view = fabric_view_of(snapshot, device, port);
  if (view == nullptr || target.lid == 0) return;
  target.awaits_survey = view->survey.obstacle == Obstacle::not_asked;
  if (view->peer && view->survey.peer_address) {
    target.far_end = {fmt::format("{}/{}", view->peer->guid, view->peer->port), view->peer->port,
                      *view->survey.peer_address};
  }
}

CableTarget cable_target(const Snapshot& snapshot, const InterfacesByPort& interfaces,
                         const Device& device, const Port& port) {
  const Rate& rate = port.rate.or_empty();
  CableTarget target{
      .subject = subject_of(device, port),
      .identity = identity_of(device, port.number),
      .node_guid = device.node_guid.or_empty(),
      .device = device.name,
      .number = port.number,
      .is_up = port.active() || port.physical_state.is(PhysicalState::link_up),
      .is_ethernet = port.link_layer.is(ethernet_layer),
      .is_virtual = is_virtual_function(snapshot, device),
      .has_nvidia_driver = device.driver.or_empty().starts_with("mlx"),
      .rate = rate,
      .firmware_fingerprint = fmt::format("{} {}", snapshot.system.boot_id.or_empty(),
                                          device.firmware_version.or_empty()),
      .link_fingerprint = fmt::format("{} {} {} {}", port.active(), port.lid.value_or(0), rate.gbps,
                                      port.counters.or_empty().find("link_downed").value_or(0))};
  for (const IpoibInterface* interface : interfaces.on(device, port)) {
    if (!interface->parent && !interface->is_bond) target.ipoib = interface->name;
  }
  return target;
}

std::vector<CableTarget> cable_targets(const Snapshot& snapshot,
                                       const CollectorSettings& settings) {
  const InterfacesByPort interfaces(snapshot);
  std::vector<CableTarget> targets;
  for (const Device& device : snapshot.devices.or_empty()) {
    if (device.role != DeviceRole::fabric || is_lent_to_guests(snapshot, device)) continue;
    for (const Port& port : device.ports.or_empty()) {
      // A bond has several cables under one port.
      const bool has_one_cable =
          takes_mads(device, port) || (port.link_layer.is(ethernet_layer) && port.bond.absent());
      if (!has_one_cable || !port.state) continue;
      aim_mads(targets.emplace_back(cable_target(snapshot, interfaces, device, port)), snapshot,
               device, port, settings);
    }
  }
  return targets;
}

// This reader needs the ports and the far ends that the same collection has found, so it works in
// store() and not in read(). Under `serve` it only starts reads there, and never waits for one.
class PhyReader : public Reader {
 public:
  explicit PhyReader(const std::shared_ptr<Host>& host) : Reader(host, "cables"), poller_(host) {}

  Parts read(const Round& round) override {
    round_ = round;
    return {};
  }

  bool store(Snapshot& snapshot) override {
    Strings problems;
    snapshot.cables = files().noted(ask_kernel(files().host(), "cables", [&] {
      return Result(poller_.follow(cable_targets(snapshot, *round_.settings), round_, problems));
    }));
    for (const std::string& problem : problems)
      files().remark("a cable's past is not stored: " + problem);
    if (!snapshot.cables) return !snapshot.cables.failed();
    keep_port_subjects(*snapshot.cables);
    for (const auto& [port, view] : *snapshot.cables) {
      for (const LinkEnd end : every(LinkEnd())) {
        if (view.at(end).obstacle < CableObstacle::no_access) continue;
        files().remark(fmt::format("the {} end of the cable of {} cannot be read: {}", name_of(end),
                                   port, view.at(end).reason));
      }
    }
    return true;
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.cables = error;
  }

 private:
  Round round_;
  CablePoller poller_;
};

}  // namespace

std::shared_ptr<Reader> make_phy_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<PhyReader>(host);
}

}  // namespace ibmedic
