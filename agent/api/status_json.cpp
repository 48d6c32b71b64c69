#include "agent/api/status_json.h"

#include "agent/api/verdict_json.h"
#include "agent/build_info.h"
#include "agent/text/port_summary.h"
#include "base/stored.h"
#include "model/counters.h"

namespace ibmedic {
namespace {

constexpr std::size_t entries_shown = 10;

template <class T, class Convert>
Json or_null(const Reading<T>& reading, Convert convert) {
  return reading ? Json(convert(*reading)) : Json();
}

template <class T, class Convert>
Json list_or_null(const Reading<std::vector<T>>& list, Convert convert) {
  return list ? Json::array_of(*list, convert) : Json();
}

Json version_json(const Reading<Version>& version) {
  return or_null(version, std::mem_fn(&Version::text));
}

Json peer_json(const FabricView* view) {
  if (view == nullptr || !view->peer) return {};
  return Json::object({{"name", view->peer->name},
                       {"guid", view->peer->guid},
                       {"port", view->peer->port},
                       {"changes", view->peer_changes}});
}

Json manager_json(const FabricView* view) {
  if (view == nullptr) return {};
  const Survey& survey = view->survey;
  return Json::object({{"up", stored::write(survey.manager_up())},
                       {"unknown_because", survey.manager_up() ? Json() : Json(survey.reason)},
                       {"guid", survey.manager ? Json(survey.manager->guid) : Json()},
                       {"priority", survey.manager ? Json(survey.manager->priority) : Json()},
                       {"last_guid", view->master_guid.empty() ? Json() : Json(view->master_guid)},
                       {"changes", view->master_changes}});
}

Json cable_end_json(const CableEnd& end) {
  if (!end.is_read()) return Json::object({{"unknown_because", end.reason}});
  const Json all = stored::write(end);
  Json json = Json::object({{"read_at", format_time(end.read_at.wall)},
                            {"source", end.is_by_ethtool ? "ethtool" : "mad"}});
  for (const char* key : {"counts", "ratios", "fec", "fec_histogram", "retransmissions", "module",
                          "last_fall", "diagnosis"})
    json.set(key, all[key]);
  return json;
}

Json port_json(const Port& port, const FabricView* view) {
  Json errors = Json::object();
  for (const StandardCounter& counter : standard_counters()) {
    if (const auto value = value_of(counter, port); value && counter.is_error())
      errors.set(to_lower(counter.file), *value);
  }
  const auto bytes = [&](std::string_view file) {
    const auto amount = amount_of(*find_standard_counter(file), port);
    return amount ? Json(*amount) : Json();
  };
  const auto name = [](auto state) { return name_of(state); };
  return Json::object(
      {{"port", port.number},
       {"link_layer", port.link_layer},
       {"guid", port.guid},
       {"state", or_null(port.state, name)},
       {"physical_state", or_null(port.physical_state, name)},
       {"rate", or_null(port.rate, [](const Rate& rate) { return to_text(rate); })},
       {"rate_gbps", or_null(port.rate, std::mem_fn(&Rate::gbps))},
       {"lid", port.lid},
       {"sm_lid", port.manager_lid},
       {"pkeys",
        list_or_null(port.pkeys, [](const PartitionKey& key) { return pkey_text(key.key); })},
       {"transmit_bytes", bytes("port_xmit_data")},
       {"receive_bytes", bytes("port_rcv_data")},
       {"errors", errors},
       {"peer", peer_json(view)},
       {"subnet_manager", manager_json(view)}});
}

// It is null where the GPUs could not be read.
Json gpus_json(const Snapshot& snapshot, const Device& device) {
  if (!snapshot.gpus) return {};
  const GpuAffinity* found = gpu_affinity_of(snapshot, device);
  const GpuAffinity affinity = found != nullptr ? *found : GpuAffinity();
  return Json::array_of(affinity.gpus, [&](const Gpu& gpu) {
    return Json::object({{"pci_address", gpu.address}, {"path", name_of(affinity.path)}});
  });
}

Json device_json(const Report& report, const Device& device) {
  const Snapshot& snapshot = report.snapshot;
  const auto port = [&](const Port& each) {
    Json json = port_json(each, fabric_view_of(snapshot, device, each));
    if (const std::string group = group_text(report, device, each); !group.empty())
      json.set("group", group);
    if (const CableView* cable = cable_view_of(snapshot, device, each))
      json.set("cable", Json::object({{"local", cable_end_json(cable->local)},
                                      {"peer", cable_end_json(cable->peer)}}));
    return json;
  };
  // An empty list says that nobody holds the device, so it needs proof.
  const Holders& holders = holders_of(snapshot, device.name);
  const bool sees_all = why_holders_are_unseen(snapshot).empty();
  const CardModel* model = card_model_of(device);
  return Json::object(
      {{"name", device.name},
       {"model", model != nullptr ? Json(model->name) : Json(device.hca_type)},
       {"pci_address", device.pci_address},
       {"driver", device.driver},
       {"node_guid", device.node_guid},
       {"board_id", device.board_id},
       {"firmware_version", device.firmware_version},
       {"workloads",
        sees_all || holders.count() > 0 ? Json(workloads_on(snapshot, device.name)) : Json()},
       {"shared", sees_all || holders.is_shared() ? Json(holders.is_shared()) : Json()},
       {"gpus", gpus_json(snapshot, device)},
       {"ports", list_or_null(device.ports, port)}});
}

Json card_json(const PciFunction& card) {
  const PcieEnd end = card.path.empty() ? PcieEnd() : card.path[0];
  Json temperatures = Json::object();
  for (const Sensor& sensor : card.sensors) temperatures.set(sensor.label, sensor.celsius);
  return Json::object({{"pci_address", card.address},
                       {"model", card.name()},
                       {"driver", card.driver},
                       {"pcie_speed_gts", end.speed},
                       {"pcie_width", end.width},
                       {"celsius", temperatures}});
}

Json driver_json(const Driver& driver) {
  const auto build = [](const Reading<DriverBuild>& reading, const Reading<Version>& version) {
    return or_null(reading, [&](const DriverBuild& found) {
      return Json::object({{"module", found.module},
                           {"flavor", name_of(found.flavor)},
                           {"version", version_json(version)}});
    });
  };
  return Json::object(
      {{"loaded", build(driver.loaded, driver.loaded.or_empty().version)},
       {"installed", build(driver.installed, installed_version(driver))},
       {"bundle_version", version_json(driver.bundle_version)},
       {"next_kernel", or_null(driver.next_kernel, std::mem_fn(&NextKernel::release))}});
}

Json ipoib_json(const IpoibInterface& interface) {
  return Json::object(
      {{"name", interface.name},
       {"device", interface.device},
       {"port", interface.port},
       {"parent", interface.parent},
       {"up", interface.up()},
       {"mode", interface.mode},
       {"mtu", interface.mtu},
       {"addresses", list_or_null(interface.addresses, std::mem_fn(&Address::text))}});
}

Json extension_json(const Extension& extension) {
  const ExtensionCode* known = documented_code(extension);
  return Json::object({{"name", extension.type},
                       {"version", extension.version},
                       {"status", name_of(extension.status)},
                       {"code", extension.code},
                       {"meaning", known != nullptr ? Json(known->meaning) : Json()},
                       {"updated_at", or_null(extension.updated_at, format_time)}});
}

Json snapshot_json(const Report& report) {
  const Snapshot& snapshot = report.snapshot;
  const auto device = [&](const Device& each) { return device_json(report, each); };
  const std::string unseen = why_holders_are_unseen(snapshot);
  return Json::object({{"taken_at", format_time(snapshot.taken_at.wall)},
                       {"taken_at_seconds", to_seconds(snapshot.taken_at.wall.time_since_epoch())},
                       {"kernel", snapshot.system.kernel},
                       {"devices", list_or_null(snapshot.devices, device)},
                       {"workloads_unknown_because", unseen.empty() ? Json() : Json(unseen)},
                       {"cards", list_or_null(snapshot.pci, card_json)},
                       {"driver", or_null(snapshot.driver, driver_json)},
                       {"ipoib", list_or_null(snapshot.ipoib, ipoib_json)},
                       {"extensions", list_or_null(snapshot.extensions, extension_json)}});
}

Json plan_json(const Plan& plan) {
  const auto gate = [](const Block& block) {
    return Json::object({{"reason", name_of(block.reason)}, {"detail", block.detail}});
  };
  return Json::object({{"remedy", plan.remedy.name},
                       {"checks", Json::array_of(plan.findings, std::mem_fn(&Finding::check))},
                       {"closed_gates", Json::array_of(plan.blocks, gate)}});
}

Json entry_json(const JournalEntry& entry) {
  return Json::object({{"remedy", entry.remedy},
                       {"attempt", entry.attempt},
                       {"result", name_of(entry.ending)},
                       {"detail", entry.detail},
                       {"started_at", format_time(entry.started.time.wall)},
                       {"driver_before", entry.driver_before},
                       {"driver_after", entry.driver_after}});
}

Json healing_json(const Report& report) {
  const HealingState& state = report.healing;
  const std::span<const JournalEntry> entries = state.journal->or_empty().entries;
  return Json::object(
      {{"mode", name_of(report.config->healing.mode)},
       {"remedies", Json::array_of(report.config->healing.remedies, std::mem_fn(&Remedy::name))},
       {"paused", state.paused},
       {"running", state.running},
       {"wanted", Json::array_of(state.plans, plan_json)},
       {"history",
        Json::array_of(entries.last(std::min(entries.size(), entries_shown)), entry_json)}});
}

}  // namespace

Json status_json(const Report& report) {
  Json json = to_json(report.assessment);
  json.set("program_version", program_version());
  json.set("snapshot", snapshot_json(report));
  json.set("healing", healing_json(report));
  return json;
}

}  // namespace ibmedic
