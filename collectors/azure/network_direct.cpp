#include "collectors/azure/network_direct.h"

#include <pugixml.hpp>

#include "collectors/azure/waagent_conf.h"
#include "collectors/ports/sysfs_values.h"
#include "model/driver.h"
#include "model/network.h"

namespace ibmedic {
namespace {

constexpr const char* pool_path = "/var/lib/hyperv/.kvp_pool_0";
constexpr std::size_t key_size = 512;
constexpr std::size_t value_size = 2048;
constexpr std::size_t pool_limit = 4 * mebibyte;

// A field ends at its first NUL, if it has one. What follows can be junk.
std::string_view field_of(std::string_view record, std::size_t offset, std::size_t size) {
  const std::string_view field = record.substr(offset, size);
  return field.substr(0, field.find('\0'));
}

// The names of other processes are dropped here, so that they never reach a capture.
Result<std::string> extract_daemon_name(OpenFile& file) {
  const auto bytes = file.read_at(0, attribute_limit);
  if (!bytes) return bytes.error();
  const std::string_view name = trim(base_name(field_of(*bytes, 0, attribute_limit)));
  return std::string(name == "hv_kvp_daemon" || name == "hypervkvpd" ? name : "");
}

struct DepthGauge : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node& /*node*/) override {
    return static_cast<std::size_t>(depth()) < xml_depth_limit;
  }
};

// A tunnel has an empty hardware address.
Reading<std::string> parse_hardware_address(std::string_view text) {
  std::string address = to_lower(trim(text));
  if (address.find_first_not_of("0123456789abcdef:") == std::string::npos) return address;
  return invalid(quote(trim(text)) + " is not a hardware address");
}

Reading<RdmaAddress> parse_rdma_address(std::string_view text) {
  const auto words = split_words(text);
  if (words.size() != 2) return RdmaAddress();
  return RdmaAddress{printable(words[0]), printable(words[1])};
}

// pugixml reports an error as an offset into its private UTF-8 copy of the file. To count the lines
// before it, this parses a UTF-8 copy of our own.
long line_of_fault(std::string_view bytes) {
  const std::string text = decode_text(bytes);
  const auto parsed = pugi::xml_document().load_buffer(text.data(), text.size(),
                                                       pugi::parse_default, pugi::encoding_utf8);
  const std::string_view before = std::string_view(text).substr(0, parsed.offset);
  return 1 + std::count(before.begin(), before.end(), '\n');
}

}  // namespace

Result<std::string> extract_host_driver_version(OpenFile& file) {
  const auto pool = file.read_all(pool_limit);
  if (!pool) return pool.error();
  for (std::size_t at = 0; at + key_size + value_size <= pool->size();
       at += key_size + value_size) {
    if (field_of(*pool, at, key_size) == "NdDriverVersion")
      return printable(trim(field_of(*pool, at + key_size, value_size)));
  }
  return std::string();
}

Result<std::string> extract_rdma_address(OpenFile& file) {
  const auto bytes = file.read_all(agent_file_limit);
  if (!bytes) return bytes.error();
  pugi::xml_document document;
  if (const auto parsed = document.load_buffer(bytes->data(), bytes->size()); !parsed)
    return invalid("line " + std::to_string(line_of_fault(*bytes)) + ": " + parsed.description());
  if (DepthGauge gauge; !document.traverse(gauge))
    return invalid("nested deeper than " + std::to_string(xml_depth_limit) + " levels");

  const pugi::xml_node instance = document.find_node(
      [](const pugi::xml_node& node) { return std::string_view(node.name()) == "Instance"; });
  const std::string ip = instance.attribute("rdmaIPv4Address").value();
  std::string mac = to_lower(instance.attribute("rdmaMacAddress").value());
  if (ip.empty() || mac.empty()) return std::string();
  if (!parse_ipv4(ip)) return invalid("rdmaIPv4Address is not an address");
  if (mac.size() != 12 || mac.find_first_not_of("0123456789abcdef") != std::string::npos)
    return invalid("rdmaMacAddress is not 12 hex digits");
  for (std::size_t at = 10; at > 0; at -= 2) mac.insert(at, ":");
  return ip + " " + mac;
}

void NetworkDirectFacts::read(bool expected, Azure& azure) {
  Host& host = files_.host();
  auto pool = host.extract(pool_path, extract_host_driver_version);
  // The daemon empties the file before it writes it again.
  if (pool.is("")) pool = host.extract(pool_path, extract_host_driver_version);
  azure.host_driver_version =
      pool.is("") ? Reading<Version>() : files_.parsed(pool, pool_path, Version::parse);

  if (!expected && azure.host_driver_version.absent()) {
    const Strings modules = host.list("/sys/module").or_empty();
    if (std::none_of(modules.begin(), modules.end(), is_network_direct_module)) return;
  }
  azure.kvp_daemon_runs = find_kvp_daemon(!pool.absent());
  azure.package_version = read_package_version();
  const std::string path = azure.agent.or_empty().library_directory + "/SharedConfig.xml";
  azure.rdma_address =
      files_.parsed(host.extract(path, extract_rdma_address), path, parse_rdma_address);
  if (const std::string& mac = azure.rdma_address.or_empty().mac; !mac.empty())
    azure.rdma_interfaces = find_interfaces(mac);
}

Reading<bool> NetworkDirectFacts::find_kvp_daemon(bool has_pool) {
  Host& host = files_.host();
  const auto name_of_process = [&](const std::string& id) {
    auto name = host.extract("/proc/" + id + "/comm", extract_daemon_name);
    if (name) return name;
    auto command = host.extract("/proc/" + id + "/cmdline", extract_daemon_name);
    return command.absent() ? name : command;
  };
  if (!daemon_id_.empty() && !name_of_process(daemon_id_).or_empty().empty()) return true;

  const auto entries = files_.list("/proc");
  if (entries.failed()) return entries.error();
  bool sees_processes = false;
  Error unread;
  for (const std::string& id : entries.or_empty()) {
    const auto name = all_digits(id) ? name_of_process(id) : Error{};
    sees_processes |= static_cast<bool>(name);
    if (name.failed() && name.error().cause != Cause::denied) unread = name.error();
    if (name.or_empty().empty()) continue;
    daemon_id_ = id;
    return true;
  }
  if (unread.cause != Cause::absent) return unread;
  // Where other users' processes are hidden, the pool file counts as the sign of the daemon, since
  // nothing else makes that file.
  if (sees_processes && contains(entries.or_empty(), "1")) return false;
  return has_pool;
}

// rpm's database is binary, but the package leaves its version in two directories' names.
Reading<Version> NetworkDirectFacts::read_package_version() {
  constexpr std::string_view package = "microsoft-hyper-v-rdma-";
  for (const char* directory : {"/var/lib/yum/yumdb/m", "/var/lib/yum/yumdb/k", "/usr/share/doc"}) {
    for (const std::string& entry : files_.list(directory).or_empty()) {
      const auto at = entry.find(package);
      if (at == std::string::npos) continue;
      const std::string rest = entry.substr(at + package.size());
      if (auto version = Version::parse(rest.substr(0, rest.find('-')))) return version;
    }
  }
  return {};
}

Reading<std::vector<EthernetInterface>> NetworkDirectFacts::find_interfaces(
    const std::string& mac) {
  const auto names = files_.list("/sys/class/net");
  if (!names) return names.error();
  std::vector<EthernetInterface> interfaces;
  Error unread;
  for (const std::string& name : *names) {
    const std::string path = "/sys/class/net/" + name;
    const auto address = files_.parse(path + "/address", parse_hardware_address);
    if (address.failed()) unread = address.error();
    if (!address.is(mac)) continue;
    interfaces.push_back({printable(name), files_.parse(path + "/ifindex", parse_small_decimal),
                          files_.label(path + "/operstate")});
  }
  if (interfaces.empty() && unread.cause != Cause::absent) return unread;
  return interfaces;
}

}  // namespace ibmedic
