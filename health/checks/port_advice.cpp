// Why a port stays down or inactive, by its own state, LIDs and GUID and by what the others show.
#include <fmt/core.h>

#include "base/words.h"
#include "health/checks/advice.h"

namespace ibmedic {
namespace {

// A link that was up for this long after a line about its cable did not fall for that reason. The
// log's clock drifts from the steady one by minutes over months.
constexpr Duration longest_fall = 15min;

// A port without a LID shows 0 or the permissive LID.
bool is_assigned(const Reading<unsigned>& lid) { return lid && *lid != 0 && *lid != 0xffff; }

// What the node's other InfiniBand ports show of the subnet manager.
struct ManagedSiblings {
  std::size_t count = 0;
  const SeenPort* example = nullptr;
  bool is_manager_seen_up = false;
};

// A port stays ACTIVE after its manager has died, so one whose survey says so does not count.
ManagedSiblings managed_siblings_of(const Node& node, const SeenPort& seen) {
  ManagedSiblings siblings;
  for (const SeenPort& other : node.ports) {
    if (&other == &seen || !other.port.active() || !other.port.link_layer.is(infiniband_layer) ||
        is_omni_path(other.device) != is_omni_path(seen.device))
      continue;
    const auto up = other.fabric != nullptr ? other.fabric->survey.manager_up() : std::nullopt;
    if (up == false) continue;
    ++siblings.count;
    siblings.is_manager_seen_up |= up.has_value();
    if (siblings.example == nullptr || (other.is_like(seen) && !siblings.example->is_like(seen)))
      siblings.example = &other;
  }
  return siblings;
}

const SeenPort* port_with_same_guid(const Node& node, const SeenPort& seen) {
  for (const SeenPort& other : node.ports) {
    if (&other != &seen && seen.port.guid && other.port.guid == seen.port.guid) return &other;
  }
  return nullptr;
}

std::string guid_or_port(const SeenPort& seen) {
  return seen.port.guid ? "the GUID " + *seen.port.guid : "this port";
}

// The physical link is up, and the virtual port on it is not. Only the host and the manager can
// change that.
std::string advice_for_virtual_port(const Node& node, const SeenPort& seen) {
  const std::string_view setting =
      seen.model != nullptr && seen.model->module == "mlx4_core"
          ? "virtualization (alias GUIDs)"
          : "virtualization (`virt_enabled 2` in NVIDIA's OpenSM or UFM; upstream OpenSM lacks it)";
  const ManagedSiblings siblings = managed_siblings_of(node, seen);
  std::string advice;
  if (seen.port.guid.absent()) {
    advice = fmt::format(
        "The link is up, but this virtual function has no GUID. On the host, give it one with `ip "
        "link set PF vf N node_guid GUID port_guid GUID`, and bind it again. The subnet manager "
        "needs {} on too.",
        setting);
  } else if (const SeenPort* twin = port_with_same_guid(node, seen)) {
    advice = fmt::format(
        "The link is up, but this virtual function has the same GUID as {}. On the host, give each "
        "its own.",
        twin->subject);
  } else if (siblings.count > 0 && siblings.example->is_virtual()) {
    advice = fmt::format(
        "The link is up, and a subnet manager has activated {}, but not this virtual function. On "
        "the host, check that its link state is `auto` and that its physical port is ACTIVE. Then "
        "look for {} in the manager's log, and check its {}.",
        siblings.example->subject, guid_or_port(seen), setting);
  } else if (is_assigned(seen.port.manager_lid)) {
    advice = fmt::format(
        "The link is up, and the subnet manager at LID {} has reached the physical port, but has "
        "not activated this virtual function. Switch on the manager's {}, and check on the host "
        "that the function's link state is `auto`.",
        *seen.port.manager_lid, setting);
  } else {
    advice = fmt::format(
        "The link is up, but this virtual function knows of no subnet manager. Check on the host "
        "that the physical port is ACTIVE, and that the manager has {} on.",
        setting);
  }
  return node.vm_size.empty() ? advice : advice + " On Azure only its support can do that.";
}

// If every link has gone, or all those to one switch, the cause is hardly this one cable.
std::string shared_cause_of(const Node& node, const SeenPort& seen) {
  const auto switch_of = [](const SeenPort& port) {
    return port.fabric != nullptr && port.fabric->peer ? port.fabric->peer->guid : std::string();
  };
  const std::string far_end = switch_of(seen);
  std::size_t fallen = 0;
  for (const SeenPort& other : node.ports) {
    if (!far_end.empty() && switch_of(other) != far_end) continue;
    if (is_link_up(other.port)) return {};
    const bool is_spare = other.record.up_as.empty() && !other.is_like(seen);
    fallen += other.port.state && !other.record.retired && !is_spare ? 1 : 0;
  }
  if (fallen < 2) return {};
  if (far_end.empty()) return "No port of this node has a link, so look at the switches first. ";
  const Peer& peer = *seen.fabric->peer;
  return fmt::format("All {} links of this node to {} are down, so look at that switch first. ",
                     fallen, peer.name.empty() ? peer.guid : peer.name);
}

// A RoCE or iWARP port only mirrors its network interface, and shows Disabled whatever the cause.
std::string advice_for_ethernet_port(const SeenPort& seen) {
  if (seen.port.state.is(PortState::init))
    return "Its network interface, which `rdma link` names, has a link and no IPv4 address. Give "
           "it one.";
  return fmt::format(
      "Its network interface, which `rdma link` names, is switched off or has no carrier. Switch "
      "it "
      "on with `ip link set`. {}",
      is_hosted(seen.device, seen.model) ? hosted_link_advice
      : is_software_device(seen.device)  ? "If it is on, look at what it is connected to."
                                         : "If it is on, check the cable and the switch port.");
}

std::string advice_for_physical_state(const Node& node, const SeenPort& seen) {
  switch (seen.port.physical_state.value_or(PhysicalState::polling)) {
    case PhysicalState::disabled:
      return "The port is switched off, or its cable's module is not recognised. Enable it, or "
             "replace the cable.";
    case PhysicalState::link_up:
      return "The link has trained, so the cable is not at fault, but the port has not started. If "
             "that lasts, reset the port or reload the driver. A virtual function stays so until "
             "the subnet manager has virtualization on.";
    case PhysicalState::training:
    case PhysicalState::error_recovery:
      return "The far end is there, and the link does not train. Check that both ends have a speed "
             "and a width in common; then clean, reseat or replace the cable.";
    case PhysicalState::phy_test:
      return "The port was left in a test mode: end the test, or power the node off and on.";
    default: break;
  }
  return fmt::format(
      "{}Check the cable at both ends and the switch port.{} If it was pulled on purpose, run "
      "`ibmedic ack {}`.",
      shared_cause_of(node, seen),
      node.snapshot.is_windows
          ? " Windows shows a link without a subnet manager as down too, so check that one runs."
          : "",
      shell_word(seen.subject));
}

}  // namespace

const KernelEvent* cable_event_of(const Node& node, const SeenPort& seen) {
  if (is_link_up(seen.port) || seen.port.physical_state.is(PhysicalState::link_up)) return nullptr;
  const KernelEvent* last = nullptr;
  for (const KernelEvent& event : node.snapshot.kernel_events.or_empty()) {
    if (event.rule->cable != CableState::unsaid && seen.device.pci_address.is(event.pci_address) &&
        event.port().value_or(seen.port.number) == seen.port.number)
      last = &event;
  }
  if (last == nullptr || last->rule->cable == CableState::plugged) return nullptr;
  const bool has_worked_since =
      seen.record.up_at && *seen.record.up_at > last->latest + longest_fall;
  return has_worked_since ? nullptr : last;
}

std::string logged_reason_for_down(const Node& node, const SeenPort& seen) {
  const KernelEvent* event = cable_event_of(node, seen);
  if (event == nullptr) return {};
  const std::string detail = event->detail();
  return detail.empty() ? fmt::format("the kernel logged that {}", event->rule->meaning)
                        : fmt::format("the kernel logged \"{}\"", detail);
}

std::string advice_for_cable(const KernelEvent& event) {
  // The words are those of mlx5's events.c and mlx4's eq.c.
  constexpr std::string_view unsupported =
      "The card does not accept this cable or module. Use one that its maker lists, or newer "
      "firmware.";
  constexpr std::pair<std::string_view, std::string_view> by_words[] = {
      {"Power budget exceeded",
       "The cable's module asks for more power than the port gives. Use a cable or module of a "
       "lower power class, or a card and firmware that support this one. Reseating does not help."},
      {"power on the PCIe slot",
       "The slot gives the card too little power for its ports. Move it to a slot that gives more, "
       "or connect its auxiliary power."},
      {"High Temperature",
       "The cable's module has overheated. Check the fans and the air baffles, let it cool, and "
       "plug it in again."},
      {"Long Range", unsupported},
      {"part number list", unsupported},
      {"Unknown identifier", unsupported},
      {"Unsupported cable", unsupported},
  };
  for (const auto& [words, advice] : by_words) {
    if (has_text(event.line, words)) return std::string(advice);
  }
  return "Reseat the cable at this node's end. If the error comes again, replace the cable or its "
         "module.";
}

std::string advice_for_down(const Node& node, const SeenPort& seen) {
  const auto& physical = seen.port.physical_state;
  if (node.snapshot.is_windows && physical.is(PhysicalState::disabled))
    return "Its adapter is disabled: run `Enable-NetAdapter`.";
  if (node.found(CheckId::opensm_stopped)) return "Mend opensm_stopped first.";
  if (const KernelEvent* event = cable_event_of(node, seen)) {
    if (event->rule->cable == CableState::faulty) return advice_for_cable(*event);
    return fmt::format(
        "Plug the cable in at this node's end. If it was pulled on purpose, run `ibmedic ack {}`.",
        shell_word(seen.subject));
  }
  if (seen.port.link_layer.is(ethernet_layer) && !node.snapshot.is_windows)
    return advice_for_ethernet_port(seen);
  if (seen.is_virtual() && physical.is(PhysicalState::link_up))
    return advice_for_virtual_port(node, seen);
  if (is_hosted(seen.device, seen.model)) return std::string(hosted_link_advice);
  return advice_for_physical_state(node, seen);
}

std::string advice_for_inactive(const Node& node, const SeenPort& seen) {
  if (seen.is_virtual()) return advice_for_virtual_port(node, seen);
  if (const SeenPort* twin = port_with_same_guid(node, seen)) {
    return fmt::format(
        "It has the same GUID as {}, and a manager activates only one of them. Restore the card's "
        "own GUID.",
        twin->subject);
  }
  const Port& port = seen.port;
  const std::string_view ask = is_omni_path(seen.device) ? "opafabricinfo" : "sminfo";
  const std::string in_log = fmt::format("look for {} in its log", guid_or_port(seen));
  if (const ManagedSiblings siblings = managed_siblings_of(node, seen); siblings.count > 0) {
    const SeenPort& example = *siblings.example;
    return fmt::format(
        "{} of this node, such as {}, {} a subnet manager{}, and it has not activated this one. "
        "{}Check that this cable leads to a switch of that fabric, have the manager sweep, and {}. "
        "If the port is on a separate fabric, that needs a manager of its own.",
        count_of(siblings.count, "other port"), example.subject,
        siblings.count == 1 ? "has" : "have",
        is_assigned(example.port.manager_lid) ? fmt::format(" at LID {}", *example.port.manager_lid)
                                              : "",
        siblings.is_manager_seen_up
            ? ""
            : fmt::format("Ports stay active after it has died, so first ask it with `{}`. ", ask),
        in_log);
  }
  const std::string_view start =
      is_omni_path(seen.device)
          ? "Start the fabric manager, opafm, on one node of the fabric or on a switch."
          : "Start OpenSM on one node of the fabric, or the manager of a switch.";
  if (port.state.is(PortState::armed)) {
    return fmt::format(
        "A manager began to set the port up and did not finish: {}. If it has died: {}", in_log,
        start);
  }
  if (is_assigned(port.lid) && is_assigned(port.manager_lid)) {
    return fmt::format(
        "It has its LID {} from a manager at LID {}, which has not activated it since the link "
        "came "
        "up and may have died. {} If one runs, {}.",
        *port.lid, *port.manager_lid, start, in_log);
  }
  return fmt::format("{} If one runs, {}.", start, in_log);
}

}  // namespace ibmedic
