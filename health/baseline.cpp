#include "health/baseline.h"

#include <set>

#include "health/baseline_ports.h"
#include "health/checks/ipoib.h"

namespace ibmedic {
namespace {

void describe_driver(const Node& node, Expectations& expect) {
  const Driver& driver = node.snapshot.driver.or_empty();
  if (!driver.loaded || node.devices.empty()) return;
  expect.driver.flavor = driver.loaded->flavor;
  // Only a vendor driver's version is recorded. The inbox driver's is the kernel's, and Network
  // Direct's follows the Azure host.
  if (const auto& version = driver.loaded->version;
      version && driver.loaded->flavor == Flavor::vendor) {
    const auto bundle = driver.bundle_version.then(
        [](const Version& release) { return VersionRule::parse(release.text()); });
    const auto rule =
        bundle && bundle->allows(*version) ? bundle : VersionRule::parse(version->text());
    if (rule) expect.driver.version = *rule;
  }
  for (const char* module : {"ib_uverbs", "ib_umad", "rdma_ucm", "ib_ipoib", "nvidia_peermem"}) {
    if (contains(driver.modules.or_empty(), module)) expect.modules.emplace_back(module);
  }
}

// Where like cards differ, the highest version is taken, so that the baseline shows which cards are
// behind.
void describe_firmware(const Node& node, Expectations& expect) {
  std::map<std::string, Version> highest;
  for (const Device* device : node.devices) {
    const auto version = device->firmware_version.then(Version::parse);
    if (!version || !device->board_id) continue;
    Version& known = highest[*device->board_id];
    if (known.text().empty() || std::is_gt(version->order(known))) known = *version;
  }
  for (const auto& [board, version] : highest) {
    if (const auto rule = VersionRule::parse(version.text())) expect.firmware.emplace(board, *rule);
  }
}

void describe_ipoib(const Node& node, IpoibExpectation& expect) {
  const auto parents = working_parents(node);
  const auto& agent = node.snapshot.azure.or_empty().agent;
  // Where Azure's agent has RDMA off, the IPoIB interfaces exist but nobody uses them.
  if (parents.empty() || (agent && !agent->rdma_enabled)) return;
  std::set<std::string> modes;
  std::set<unsigned> mtus;
  bool all_have_addresses = true;
  for (const IpoibInterface* interface : parents) {
    modes.insert(interface->mode.or_empty());
    mtus.insert(interface->mtu.or_empty());
    all_have_addresses &= has_address(node, *interface).is(true);
  }
  expect.interfaces = static_cast<int>(parents.size());
  if (modes == std::set<std::string>{"datagram"} || modes == std::set<std::string>{"connected"})
    expect.mode = *modes.begin();
  if (const unsigned mtu = *mtus.begin(); mtus.size() == 1 && mtu >= 68 && mtu <= 65520)
    expect.mtu = static_cast<int>(mtu);
  if (all_have_addresses) expect.address = true;
}

}  // namespace

Expectations baseline_of(const Node& node) {
  Expectations expect{.vm_size = node.vm_size,
                      .link_layers = node.expect.link_layers,
                      .dapl_provider = node.expect.dapl_provider,
                      .opensm_service = node.expect.opensm_service};
  if (node.expect.driver.owner) expect.driver.owner = node.expect.driver.owner;
  describe_ports(node, expect);
  describe_driver(node, expect);
  describe_firmware(node, expect);
  describe_ipoib(node, expect.ipoib);
  for (const Extension& extension : node.snapshot.extensions.or_empty()) {
    if (extension.type == linux_extension || extension.type == windows_extension)
      expect.extension = extension.type;
  }
  return expect;
}

}  // namespace ibmedic
