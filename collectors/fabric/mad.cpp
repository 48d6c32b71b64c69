#include <fmt/core.h>

#include "collectors/fabric/mad_attributes.h"
#include "collectors/fabric/poller.h"
#include "collectors/fabric/port_subjects.h"
#include "collectors/kernel_query.h"
#include "collectors/library_watch.h"
#include "collectors/list.h"

namespace ibmedic {
namespace {

std::string link_fingerprint(const Port& port) {
  return fmt::format("{} {} {} {}", static_cast<int>(port.state.value_or({})), port.lid.value_or(0),
                     port.manager_lid.value_or(0), port.rate.or_empty().gbps);
}

std::vector<FabricPoller::Target> targets_in(const Snapshot& snapshot) {
  std::vector<FabricPoller::Target> targets;
  for (const Device& device : snapshot.devices.or_empty()) {
    if (device.role != DeviceRole::fabric || is_lent_to_guests(snapshot, device)) continue;
    for (const Port& port : device.ports.or_empty()) {
      if (!takes_mads(device, port) || !port.guid || !port.state) continue;
      const auto plane = plane_of(*snapshot.devices, device, port);
      targets.push_back(
          {.subject = subject_of(device, port),
           .device = device.name,
           .number = port.number,
           .guid = *port.guid,
           .pkey_index = default_pkey_index(port),
           .lid = port.active() ? port.lid.value_or(0) : 0,
           .is_virtual = is_virtual_function(snapshot, device),
           .link_fingerprint =
               link_fingerprint(port) + (plane ? fmt::format(" {}", plane->number) : ""),
           .registration = device.registration,
           .is_up = has_link(port),
           // A link whose rate cannot be read must still differ from one that is down.
           .gbps = has_link(port) ? std::max(port.rate.or_empty().gbps, 1.0) : 0,
           .downs = port.counters.or_empty().find("link_downed"),
           .plane = plane});
    }
  }
  return targets;
}

// This reader needs the ports that the same collection has found, so it works in store() and not in
// read(). Under `serve` it only starts surveys there, and never waits for one.
class MadReader : public Reader {
 public:
  explicit MadReader(const std::shared_ptr<Host>& host)
      : Reader(host, "libibumad"), poller_(host) {}

  Parts read(const Round& round) override {
    round_ = round;
    library_.follow(files(), round, [&] { return files().host().load_mad_library(); });
    return {};
  }

  bool store(Snapshot& snapshot) override {
    library_.store(snapshot);
    snapshot.fabric = files().noted(ask_kernel(files().host(), "fabric", [&] {
      return Result(
          poller_.follow(targets_in(snapshot), round_, snapshot.system.boot_id.or_empty()));
    }));
    if (snapshot.fabric) keep_port_subjects(*snapshot.fabric);
    bool answered = !snapshot.fabric.failed();
    for (const auto& [port, view] : snapshot.fabric.or_empty()) {
      const Obstacle obstacle = view.survey.obstacle;
      answered &= obstacle != Obstacle::no_answer && obstacle != Obstacle::local_error;
      if (obstacle >= Obstacle::no_umad && obstacle <= Obstacle::no_answer)
        files().remark(fmt::format("nothing past {} can be seen: {}", port, view.survey.reason));
      if (const std::string& reason = view.survey.peer_reason; !reason.empty())
        files().remark(fmt::format("the far end of {} gives no counters: {}", port, reason));
    }
    return answered;
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.fabric = error;
  }

 private:
  Round round_;
  LibraryWatch library_{"libibumad"};
  FabricPoller poller_;
};

}  // namespace

std::shared_ptr<Reader> make_mad_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<MadReader>(host);
}

}  // namespace ibmedic
