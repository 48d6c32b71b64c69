// Azure's Network Direct VMs, whose driver must match the host's.
#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"

namespace ibmedic {
namespace {

// Returns the number of the host driver that a build is made for, which is 144 in both
// hv_network_direct_144_0 and 4.2.3.1.144.
std::optional<std::uint64_t> host_number_in(const Reading<Version>& version) {
  constexpr std::uint64_t lowest_host_number = 100;
  constexpr std::uint64_t lowest_date = 10000;
  const auto& numbers = version.or_empty().numbers();
  for (std::size_t index = 3; index < numbers.size(); ++index) {
    if (numbers[index] >= lowest_host_number && numbers[index] < lowest_date) return numbers[index];
  }
  return std::nullopt;
}

std::optional<std::uint64_t> host_number_of(const DriverBuild& build) {
  const auto parts =
      split(std::string_view(build.module).substr(network_direct_module.size()), '_');
  if (parts.size() > 1 && parse_decimal(parts[1])) return *parse_decimal(parts[1]);
  return host_number_in(build.version);
}

const Azure* azure_to_judge(const Node& node, Verdict& verdict) {
  const auto& azure = node.snapshot.azure;
  if (!node.is_network_direct) return nullptr;
  if (!azure) verdict.unknown(why_missing(azure.error(), "the agent's files"));
  return azure ? &*azure : nullptr;
}

}  // namespace

void judge_kvp_daemon_missing(const Node& node, Verdict& verdict) {
  const Azure* azure = azure_to_judge(node, verdict);
  if (azure == nullptr) return;
  if (!azure->kvp_daemon_runs)
    return verdict.unknown(why_missing(azure->kvp_daemon_runs.error(), "the processes"));
  verdict.applies();
  if (*azure->kvp_daemon_runs) return;
  verdict.report(
      {.subject = "hv_kvp_daemon",
       .observed = "not running",
       .expected = "running (Network Direct needs it)",
       .message = "Hyper-V's KVP daemon is not running, so the agent cannot learn which driver the "
                  "host needs.",
       .advice = "Install hypervkvpd (linux-cloud-tools on Ubuntu), and start its service.",
       .comes_with_boot = true});
}

void judge_nd_driver_mismatch(const Node& node, Verdict& verdict) {
  const Azure* azure = azure_to_judge(node, verdict);
  if (azure == nullptr || node.is_explained()) return;
  const auto& host = azure->host_driver_version;
  if (!host) return verdict.unknown(why_missing(host.error(), "the host's NdDriverVersion"));
  if (!node.snapshot.driver)
    return verdict.unknown(why_missing(node.snapshot.driver.error(), "the driver"));
  const Driver& driver = *node.snapshot.driver;
  const std::uint64_t wanted = host->numbers()[0];
  const bool is_loaded = driver.loaded && is_network_direct_module(driver.loaded->module);
  const KernelModules* on_disk = driver.modules_of(node.snapshot.system.kernel.or_empty());
  const DriverBuild* installed =
      on_disk != nullptr ? on_disk->find_driver(network_direct_module) : nullptr;

  auto number = is_loaded ? host_number_of(*driver.loaded) : std::nullopt;
  if (!number) number = host_number_in(azure->package_version);
  if (!number && installed != nullptr && installed->module == network_direct_module)
    number = host_number_of(*installed);

  std::string observed;
  if (number && *number != wanted) {
    observed = fmt::format("a driver for version {}", *number);
  } else if (!is_loaded && driver.modules) {
    observed =
        installed != nullptr || number ? "a driver that is not loaded" : "no Network Direct driver";
  } else if (!number) {
    return verdict.unknown(
        "the installed hv_network_direct does not say which host version it is for");
  }
  verdict.applies();
  if (observed.empty()) return;
  verdict.report({.subject = "driver",
                  .observed = observed,
                  .expected = fmt::format(
                      "a loaded driver for version {} (the host's NdDriverVersion)", wanted),
                  .message = fmt::format("The host runs Network Direct {}, and this VM has {}.",
                                         host->text(), observed),
                  .advice = fmt::format(
                      "Install the microsoft-hyper-v-rdma packages whose version ends in .{} from "
                      "/opt/microsoft/rdma, and reboot. OFED does not work on this size.",
                      wanted),
                  .comes_with_boot = !is_loaded});
}

void judge_nd_interface(const Node& node, Verdict& verdict) {
  const Azure* azure = azure_to_judge(node, verdict);
  if (azure == nullptr) return;
  if (!azure->rdma_address)
    return verdict.unknown(why_missing(azure->rdma_address.error(), "SharedConfig.xml"));
  const auto& [ip, mac] = *azure->rdma_address;
  const auto report = [&](const std::string& subject, const std::string& observed,
                          std::string advice) {
    if (azure->agent && !azure->agent->rdma_enabled)
      advice = "Mend agent_rdma_disabled first. " + advice;
    const RdmaAddress& wanted = *azure->rdma_address;
    verdict.report({.subject = subject,
                    .observed = observed,
                    .expected = wanted.ip.empty() ? "an RDMA address (Network Direct needs one)"
                                                  : fmt::format("{} on {} (SharedConfig.xml)",
                                                                wanted.ip, wanted.mac),
                    .message = fmt::format("The RDMA interface is not set up: {}.", observed),
                    .advice = std::move(advice),
                    .comes_with_boot = true});
  };
  const std::string redeploy =
      "Redeploy the VM in an availability set or a scale set of an RDMA size.";
  if (ip.empty())
    return report("network_direct", "SharedConfig.xml names no RDMA address", redeploy);
  const auto& interfaces = azure->rdma_interfaces;
  if (!interfaces)
    return verdict.unknown(why_missing(interfaces.error(), "the network interfaces"));
  if (interfaces->empty())
    return report("network_direct", "no interface has the MAC " + mac, redeploy);

  verdict.applies();
  const EthernetInterface& interface = interfaces->front();
  const std::string& name = interface.name;
  const std::string by_hand = fmt::format(
      "Restart the agent, or run `ip address add {0}/16 dev {1}` and `ip link set {1} up`.",
      shell_word(ip), shell_word(name));
  if (interface.operational_state.is("down")) return report(name, name + " is down", by_hand);
  const auto addresses = addresses_of(node.snapshot.addresses, name, interface.index);
  if (!addresses)
    return verdict.unknown(why_missing(addresses.error(), "the addresses of " + name));
  for (const Address& address : *addresses) {
    if (address.ip == ip) return;
    if (address.ip.empty())
      return verdict.unknown("the address of " + name + " cannot be told from the files of /proc");
  }
  report(name, fmt::format("{} lacks the address {}", name, ip), by_hand);
}

}  // namespace ibmedic
