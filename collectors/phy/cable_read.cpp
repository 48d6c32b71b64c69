#include "collectors/phy/cable_read.h"

#include <fmt/core.h>

#include "collectors/fabric/mad_attributes.h"
#include "collectors/phy/by_ethtool.h"

namespace ibmedic {
namespace {

CableEnd unread_end(CableObstacle obstacle, const std::string& reason) {
  return {.obstacle = obstacle, .reason = printable(reason, 256)};
}

// What was refused may be served after a reboot, by new firmware, or by another far end.
void forget_what_has_changed(const CableTarget& target, CableRecord& record) {
  const bool is_restarted = record.firmware_fingerprint != target.firmware_fingerprint;
  const bool is_retrained = is_restarted || record.link_fingerprint != target.link_fingerprint;
  for (const LinkEnd end : every(LinkEnd())) {
    if (is_restarted) record.at(end).memory.backoffs.clear();
    if (is_retrained) record.at(end).baseline.reset();
  }
  if (target.far_end && std::exchange(record.peer, target.far_end->id) != target.far_end->id)
    record.peer_end = {.serial_number = record.peer_end.serial_number};
  record.firmware_fingerprint = target.firmware_fingerprint;
  record.link_fingerprint = target.link_fingerprint;
  record.has_asked_peer = target.far_end.has_value();
}

// NVIDIA's class of MADs carries no vendor's number, so it could mean anything to another make.
bool is_nvidia_card(MadPort& port, const Round& round, const CableTarget& target,
                    CableBackoff& backoff) {
  if (target.has_nvidia_driver || backoff.was_answered) return true;
  if (backoff.is_backing_off(round.now.steady, round.settings->phy_interval)) return false;
  const auto info =
      port.get({MadQuery::Target::own_port, attribute::node_info}, round.settings->fabric.timeout);
  if (info && parse_node_info(*info).is_nvidia) {
    backoff.end();
  } else {
    backoff.begin(round.now.steady, CableObstacle::unsupported, "");
  }
  return backoff.was_answered;
}

CableView read_cable_by_mad(MadPort& port, const Round& round, const CableTarget& target,
                            CableRecord& record) {
  const auto read = [&](LinkEnd end, unsigned lid, unsigned number, bool is_switch) {
    const auto lanes = static_cast<unsigned>(target.rate.lanes > 0 ? target.rate.lanes : 4);
    return read_by_registers({port, *round.settings, round.now.steady, end, lid, number, is_switch,
                              target.pkey_index, lanes},
                             record.at(end).memory);
  };
  const CableEnd other_make =
      unread_end(CableObstacle::unsupported, "it is not known to be NVIDIA's");
  CableView view{other_make, other_make};
  if (is_nvidia_card(port, round, target, record.local_end.memory.backoffs["NodeInfo"]))
    view.local = read(LinkEnd::local, target.lid, target.number, false);
  if (target.is_virtual && view.local.obstacle >= CableObstacle::refused)
    view.local.reason = "it gives no registers, as is usual for a virtual function";
  if (const auto& far = target.far_end; !far) {
    view.peer = unread_end(CableObstacle::no_answer, target.why_no_far_end);
  } else if (far->address.is_nvidia) {
    view.peer = read(LinkEnd::peer, far->address.lid, far->port, far->address.is_switch);
  }
  return view;
}

CableView try_mads(Host& host, const Round& round, const CableTarget& target, CableRecord& record) {
  const auto neither = [](CableObstacle obstacle, const std::string& reason) {
    return CableView{unread_end(obstacle, reason), unread_end(obstacle, reason)};
  };
  if (target.lid == 0) return neither(CableObstacle::unsupported, target.why_no_far_end);
  if (const Outcome loaded = host.load_mad_library(); !loaded)
    return neither(CableObstacle::no_access, loaded.error().message);
  const auto port = host.open_mad_port(target.device, target.number);
  if (!port) return neither(CableObstacle::no_access, port.error().message);
  return read_cable_by_mad(**port, round, target, record);
}

std::string interface_of(Host& host, const CableTarget& target) {
  if (!target.is_ethernet) return target.ipoib;
  const std::string path = fmt::format("/sys/class/infiniband/{}/ports/{}/gid_attrs/ndevs/0",
                                       target.device, target.number);
  return std::string(trim(host.read(path).or_empty()));
}

void try_ethtool(Host& host, const Round& round, const CableTarget& target, CableRecord& record,
                 CableEnd& end) {
  // A virtual function's driver shows zeros for the physical port.
  const std::string interface = target.is_virtual ? "" : interface_of(host, target);
  if (interface.empty() && target.is_ethernet)
    end.reason = target.is_virtual ? "it is a virtual function" : "it has no network interface";
  if (interface.empty()) return;
  CableEnd read = read_by_ethtool(
      {host, interface, target.is_ethernet, round.now.steady, round.settings->phy_interval},
      record.local_end.memory.backoffs);
  if (!read.is_read() && !target.is_ethernet) return;
  if (!target.is_ethernet) read.reason = end.reason;
  end = std::move(read);
}

}  // namespace

bool read_cable(Host& host, const Round& round, const CableTarget& target, CableRecord& record) {
  forget_what_has_changed(target, record);
  const auto claim = round.rdma->claim();
  if (!claim) {
    const CableEnd later = unread_end(CableObstacle::not_read, claim.error().message);
    record.follow({later, later}, round.now, 0);
    return false;
  }
  CableView view = try_mads(host, round, target, record);
  const bool lacks_mads = view.local.obstacle == CableObstacle::no_access ||
                          (!target.is_ethernet && !round.settings->runs("mad"));
  if (!view.local.is_read()) try_ethtool(host, round, target, record, view.local);
  const bool is_own_lack = lacks_mads || view.local.obstacle == CableObstacle::no_access;
  // A command that is run by hand with fewer rights or collectors must not undo what `serve` keeps.
  const bool has_seen_more = record.local_end.last && !record.local_end.last->is_by_ethtool;
  const bool is_read = view.local.is_read();
  record.follow(std::move(view), round.now, target.rate.gbps);
  return !is_own_lack || (is_read && !(has_seen_more && round.settings->one_shot));
}

}  // namespace ibmedic
