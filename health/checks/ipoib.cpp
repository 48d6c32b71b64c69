#include "health/checks/ipoib.h"

#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"
#include "health/port_accounting.h"

namespace ibmedic {
namespace {

// An interface whose port is not known is judged as if that port were active.
bool has_working_port(const Node& node, const IpoibInterface& interface) {
  const SeenPort* seen = node.port_under(interface);
  return seen != nullptr ? seen->port.active() : interface.device.empty();
}

bool has_faulty_port(const Node& node, const IpoibInterface& interface) {
  const SeenPort* seen = node.port_under(interface);
  return seen != nullptr && node.is_explained(seen->subject);
}

// Returns how many missing interfaces other findings explain. A port or a card with a finding of
// its own explains one.
int interfaces_accounted_for(const Node& node) {
  constexpr int every_interface = 1 << 20;
  // A card that is lent to a pod takes its interface along.
  auto count = static_cast<int>(std::count_if(
      node.cards.begin(), node.cards.end(), [](const PciFunction* card) { return card->is_lent; }));
  for (const Finding& finding : *node.findings) {
    if (finding.severity != Severity::critical && !node.in_boot_grace()) continue;
    const Outage outage = traits_of(finding.check).outage;
    if (outage == Outage::any_ports) return every_interface;
    count += outage == Outage::one_port ? 1 : 0;
  }
  return node.is_explained("ib_ipoib") ? every_interface : count;
}

// A count that includes the management ports includes their interfaces too.
int management_interfaces_in(int wanted, const Node& node) {
  if (account_for_ports(node).counted_management_ports == 0) return 0;
  int count = 0;
  for (const Device& device : node.snapshot.devices.or_empty()) {
    if (device.role == DeviceRole::switch_management) ++count;
  }
  return std::clamp(wanted - static_cast<int>(working_parents(node).size()), 0, count);
}

void report_down(const Node& node, const IpoibInterface& interface, const std::string& evidence,
                 Verdict& verdict) {
  const SeenPort* seen = node.port_under(interface);
  const bool knows_peer = seen != nullptr && seen->link() != seen->subject;
  const bool switched_off = interface.administratively_up.is(false);
  verdict.report(
      {.subject = interface.name,
       .observed = switched_off ? "switched off" : "no carrier",
       .expected = fmt::format("up ({})", evidence),
       .message = fmt::format(
           "The IPoIB interface {}{} {}.", interface.name,
           knows_peer ? " (" + seen->link() + ")" : "",
           switched_off ? "is switched off" : "has no carrier, though its port is active"),
       .advice =
           switched_off && node.snapshot.is_windows ? "Run `Enable-NetAdapter`."
           : switched_off
               ? fmt::format("Run `ip link set {} up`, and have the network config do so at boot.",
                             shell_word(interface.name))
               : "It has not joined its broadcast group. Check that the subnet manager "
                 "has IPoIB on for the partition, at an MTU and a rate that this port can do.",
       .comes_with_boot = true});
}

// The interfaces cannot be counted if one of them, or its port, could not be read, since that may
// be the one that seems to be missing.
bool can_count_interfaces(const Node& node) {
  for (const CollectorRun& run : node.snapshot.collectors) {
    if (run.name == "ipoib" && !run.success) return false;
  }
  for (const Device* device : node.devices) {
    if (!device->ports && !node.is_explained(device->name)) return false;
  }
  return !node.snapshot.devices.failed() &&
         std::all_of(node.ports.begin(), node.ports.end(),
                     [](const SeenPort& seen) { return static_cast<bool>(seen.port.state); });
}

// Whether there is a list of interfaces to judge.
bool can_judge(const Node& node, bool expected, Verdict& verdict) {
  const auto& interfaces = node.snapshot.ipoib;
  if (!interfaces && expected)
    verdict.blind(why_missing(interfaces.error(), "the IPoIB interfaces"));
  return static_cast<bool>(interfaces);
}

}  // namespace

Reading<bool> has_address(const Node& node, const IpoibInterface& interface) {
  for (const IpoibInterface& each : node.snapshot.ipoib.or_empty()) {
    if (&each != &interface && !each.parent.is(interface.name)) continue;
    const auto& addresses = each.addresses.or_empty();
    if (!std::all_of(addresses.begin(), addresses.end(), std::mem_fn(&Address::is_link_local)))
      return true;
  }
  return interface.addresses ? Reading<bool>(false) : interface.addresses.error();
}

std::vector<const IpoibInterface*> working_parents(const Node& node) {
  std::vector<const IpoibInterface*> parents;
  for (const IpoibInterface& interface : node.snapshot.ipoib.or_empty()) {
    if (!interface.parent && interface.up().is(true) && has_working_port(node, interface))
      parents.push_back(&interface);
  }
  return parents;
}

void judge_ipoib_down(const Node& node, Verdict& verdict) {
  const IpoibExpectation& expect = node.expect.ipoib;
  if (expect.interfaces == 0 || !can_judge(node, expect.is_set(), verdict)) return;
  if (expect.is_set()) verdict.applies();
  const int wanted = expect.interfaces.value_or(expect.is_set() ? 1 : 0);
  int lacking = wanted - static_cast<int>(working_parents(node).size()) -
                interfaces_accounted_for(node) - management_interfaces_in(wanted, node);

  std::vector<const IpoibInterface*> switched_off;
  for (const IpoibInterface& interface : *node.snapshot.ipoib) {
    if (!has_working_port(node, interface) || has_faulty_port(node, interface)) continue;
    verdict.applies();
    const auto up = interface.up();
    if (up.is(true)) continue;
    if (!up) {
      const std::string reason = why_missing(up.error(), "the state of " + interface.name);
      expect.is_set() ? verdict.blind(reason) : verdict.unknown(reason);
    } else if (!interface.administratively_up.is(false)) {
      report_down(node, interface, "it is switched on", verdict);
    } else {
      // MPI needs no IPoIB, so only an expectation makes this a fault.
      if (!interface.parent) switched_off.push_back(&interface);
      continue;
    }
    lacking -= interface.parent ? 0 : 1;
  }
  if (lacking <= 0 || node.is_explained()) return;

  for (const IpoibInterface* interface : switched_off)
    report_down(node, *interface, "expect.ipoib", verdict);
  lacking -= static_cast<int>(switched_off.size());
  if (lacking <= 0) return;
  if (!can_count_interfaces(node))
    return verdict.blind("an interface, or the state of a port under one, cannot be read");
  const std::string have = count_of(wanted - lacking, "IPoIB interface");
  verdict.report(
      {.subject = "ipoib",
       .observed = have,
       .expected = fmt::format("{} (expect.ipoib)", wanted),
       .message = fmt::format("The node has {} of the {} expected.", have, wanted),
       .advice = node.snapshot.is_windows
                     ? "See `Get-NetAdapter`. Name an IPoIB adapter that is not recognised in "
                       "collectors.windows.ipoib_adapters."
                     : "Run `modprobe ib_ipoib`. With the vendor's stack, set IPOIB_LOAD=yes in "
                       "/etc/infiniband/openib.conf.",
       .comes_with_boot = true});
}

void judge_ipoib_config(const Node& node, Verdict& verdict) {
  const IpoibExpectation& expect = node.expect.ipoib;
  const bool wants_address = expect.address.value_or(false) && !node.is_explained();
  if (expect.mode.empty() && !expect.mtu && !wants_address) return;
  if (!can_judge(node, true, verdict)) return;

  for (const IpoibInterface* interface : working_parents(node)) {
    verdict.applies();
    Strings observed;
    Strings expected;
    Strings advice;
    const auto compare = [&](const Reading<std::string>& actual, const std::string& wanted,
                             std::string_view what, const std::string& remedy) {
      if (!actual)
        return verdict.blind(
            why_missing(actual.error(), fmt::format("the {} of {}", what, interface->name)));
      if (*actual == wanted) return;
      observed.push_back(*actual);
      expected.push_back(wanted);
      advice.push_back(remedy);
    };
    // A kernel that was built without connected mode has no mode file, and uses datagram mode.
    if (!expect.mode.empty() && !interface->is_bond) {
      const auto mode =
          interface->mode.absent() ? Reading<std::string>("datagram") : interface->mode;
      compare(mode.then([](const std::string& word) { return Result(word + " mode"); }),
              expect.mode + " mode", "mode",
              fmt::format("Write the mode to /sys/class/net/{}/mode; mlx5 does only datagram.",
                          interface->name));
    }
    if (expect.mtu) {
      compare(interface->mtu.then([](unsigned mtu) { return Result(fmt::format("MTU {}", mtu)); }),
              fmt::format("MTU {}", *expect.mtu), "MTU",
              node.snapshot.is_windows
                  ? "Set the adapter's payload MTU; the partition's MTU caps it."
                  : fmt::format("Run `ip link set {} mtu {}`; the partition's MTU caps it.",
                                shell_word(interface->name), *expect.mtu));
    }
    if (wants_address && !interface->is_bond_member) {
      compare(has_address(node, *interface).then([](bool has) {
        return Result<std::string>(has ? "an address" : "no address");
      }),
              "an address", "addresses",
              "Give it its address; Azure's agent does that only when it starts.");
    }
    if (observed.empty()) continue;
    verdict.report({.subject = interface->name,
                    .observed = join(observed, ", "),
                    .expected = join(expected, ", ") + " (expect.ipoib)",
                    .message = fmt::format("{} has {}; it should have {}.", interface->name,
                                           join(observed, ", "), join(expected, ", ")),
                    .advice = join(advice, " "),
                    .comes_with_boot = true});
  }
}

}  // namespace ibmedic
