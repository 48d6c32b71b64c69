#include "host/windows_facts.h"

#include "base/stored.h"

namespace ibmedic::windows {

void describe(Fields& fields, System& system) {
  fields("name", system.name);
  fields("version", system.version);
  fields("boot_id", system.boot_id);
  fields("uptime_ms", system.uptime);
  fields("hardware_hash", system.hardware_hash);
  fields("system_hash", system.system_hash);
}

void describe(Fields& fields, Devices::Device& device) {
  fields("instance", device.instance);
  fields("parent", device.parent);
  fields("hardware_ids", device.hardware_ids);
  fields("description", device.description);
  fields("service", device.service);
  fields("driver_version", device.driver_version);
  fields("driver_provider", device.driver_provider);
  fields("firmware_version", device.firmware_version);
  fields("interface_guid", device.interface_guid);
  fields("problem", device.problem);
  fields("bus", device.bus);
  fields("address", device.address);
}

void describe(Fields& fields, Adapters::Adapter& adapter) {
  fields("guid", adapter.guid);
  fields("name", adapter.name);
  fields("description", adapter.description);
  fields("index", adapter.index);
  fields("type", adapter.type);
  fields("medium", adapter.medium);
  fields("status", adapter.status);
  fields("mtu", adapter.mtu);
  fields("enabled", adapter.enabled);
  fields("is_hardware", adapter.is_hardware);
  fields("has_gateway", adapter.has_gateway);
  fields("bits_per_second", adapter.bits_per_second);
  fields("addresses", adapter.addresses);
  fields("statistics", adapter.statistics);
}

void describe(Fields& fields, CounterSets::Set& set) {
  fields("instances", set.instances);
  fields("error", set.error);
}

void describe(Fields& fields, Protocols::Protocol& protocol) {
  fields("provider_id", protocol.provider_id);
  fields("name", protocol.name);
  fields("path", protocol.path);
  fields("service_flags", protocol.service_flags);
  fields("provider_flags", protocol.provider_flags);
  fields("version", protocol.version);
  fields("family", protocol.family);
  fields("socket_type", protocol.socket_type);
  fields("protocol", protocol.protocol);
  fields("max_offset", protocol.max_offset);
}

void describe(Fields& fields, Service& service) {
  fields("state", service.state);
  fields("disabled", service.disabled);
  fields("runs_by_hand", service.runs_by_hand);
}

void describe(Fields& fields, Processes::Process& process) {
  fields("id", process.id);
  fields("name", process.name);
  fields("libraries", process.libraries);
}

void describe(Fields& fields, Connections::Connection& connection) {
  fields("own_address", connection.own_address);
  fields("own_port", connection.own_port);
  fields("remote_port", connection.remote_port);
}

template <class List>
auto describe(Fields& fields, List& list) -> decltype(void(list.all)) {
  fields.required("all", list.all);
}

unsigned Protocols::Protocol::network_direct_version() const {
  constexpr unsigned reliable_messages = 0x8e;
  constexpr unsigned hidden = 0x04;
  constexpr unsigned network_direct = 0x10;
  const bool is_ip = family == 2 || family == 23;
  if ((service_flags & reliable_messages) != reliable_messages || (provider_flags & hidden) == 0 ||
      !is_ip || socket_type != ~0U || protocol != 0 || max_offset != 0)
    return 0;
  if (version == 1) return 1;
  return version == 0x20000 && (provider_flags & network_direct) != 0 ? 2 : 0;
}

bool runs_on(Host& host) {
  return host.ask(platform_topic, [] { return Error{}; }).is("windows");
}

template <class Fact>
Result<Fact> ask(Host& host, const std::string& subject) {
  const std::string topic = Fact::topic + (subject.empty() ? "" : ": " + subject);
  const auto json = host.ask(topic, [] { return Error{}; }).then(Json::parse);
  if (!json) return json.absent() ? json.error() : json.error().within(topic);
  Fact fact;
  if (const Outcome read = stored::read(*json, fact); !read) return read.error().within(topic);
  return fact;
}

template <class Fact>
Result<std::string> to_answer(const Result<Fact>& fact) {
  if (!fact) return fact.error();
  return stored::write(*fact).dump();
}

template Result<System> ask(Host&, const std::string&);
template Result<std::string> to_answer(const Result<System>&);
template Result<Devices> ask(Host&, const std::string&);
template Result<std::string> to_answer(const Result<Devices>&);
template Result<Adapters> ask(Host&, const std::string&);
template Result<std::string> to_answer(const Result<Adapters>&);
template Result<CounterSets> ask(Host&, const std::string&);
template Result<std::string> to_answer(const Result<CounterSets>&);
template Result<Protocols> ask(Host&, const std::string&);
template Result<std::string> to_answer(const Result<Protocols>&);
template Result<Service> ask(Host&, const std::string&);
template Result<std::string> to_answer(const Result<Service>&);
template Result<Processes> ask(Host&, const std::string&);
template Result<std::string> to_answer(const Result<Processes>&);
template Result<Connections> ask(Host&, const std::string&);
template Result<std::string> to_answer(const Result<Connections>&);

}  // namespace ibmedic::windows
