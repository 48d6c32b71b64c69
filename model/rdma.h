#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/lasting_name.h"
#include "base/text.h"
#include "base/time.h"
#include "model/reading.h"

namespace ibmedic {

constexpr std::string_view infiniband_layer = "InfiniBand";
constexpr std::string_view ethernet_layer = "Ethernet";
// EFA has this one. Its driver gives a fixed state and rate, whatever the link does.
constexpr std::string_view unknown_layer = "Unknown";

// The numbers are the InfiniBand specification's. A port can report others.
enum class PortState { down = 1, init = 2, armed = 3, active = 4, active_defer = 5 };
enum class PhysicalState {
  sleep = 1,
  polling = 2,
  disabled = 3,
  training = 4,
  link_up = 5,
  error_recovery = 6,
  phy_test = 7
};
std::string_view name_of(PortState state);
std::string_view name_of(PhysicalState state);

struct Rate {
  double gbps = 0;
  int lanes = 0;      // 0 when the driver does not say
  std::string speed;  // "HDR"; empty when the driver does not say

  bool operator==(const Rate&) const = default;
};
std::string to_text(const Rate& rate);  // "200 Gb/s (4X HDR)"

struct PartitionKey {
  unsigned index = 0;
  unsigned key = 0;  // bit 15 is set for a full member
};
constexpr unsigned full_member_bit = 0x8000;
std::string pkey_text(unsigned key);

// A file of a counter directory, by the kernel's name and in the kernel's unit.
struct Counter {
  LastingName name;
  std::uint64_t value = 0;
};

struct Counters {
  std::vector<Counter> values;  // those that could be read
  Strings unreadable;
  std::size_t over_limit = 0;  // files left unread because the directory has too many

  std::optional<std::uint64_t> find(std::string_view name) const;
};

enum class CounterSource { sysfs, mad, pdh };

// These are the sources that the config can choose. Windows always uses pdh.
constexpr std::array<CounterSource, 2> every(CounterSource /*kind*/) {
  return {CounterSource::sysfs, CounterSource::mad};
}
constexpr std::string_view name_of(CounterSource source) {
  if (source == CounterSource::pdh) return "pdh";
  return source == CounterSource::mad ? "mad" : "sysfs";
}

struct BondMember {
  std::string name;
  Reading<std::string> pci_address;
  Reading<bool> has_link;
};

// The Ethernet bond that carries a RoCE port. The port stays active while any member has a link.
struct Bond {
  std::string name;
  std::vector<BondMember> members;
};

// What the GID table and the network interface of an active Ethernet port say.
struct RoceSetup {
  bool is_roce = true;  // and not iWARP
  // Whether a GID of that version has an IP address, other than a link-local one.
  bool has_v2_address = false;
  bool has_v1_address = false;
  std::string interface;
  Reading<unsigned> mtu;  // the interface's
  bool is_in_other_namespace = false;
  // Whether the card has virtual functions. It is read only for a port without an address.
  bool has_functions = false;
};

struct Port {
  unsigned number = 0;
  Reading<std::string> link_layer;
  Reading<std::string> guid;
  Reading<PortState> state;
  Reading<PhysicalState> physical_state;
  Reading<Rate> rate;
  Reading<unsigned> lid;
  Reading<unsigned> lid_mask_count;
  Reading<unsigned> manager_lid;
  Reading<std::vector<PartitionKey>> pkeys;  // slots in use
  Reading<Counters> counters;
  CounterSource counter_source = CounterSource::sysfs;
  bool wide_errors = false;  // the error counters have 64 bits, and never stop
  Reading<Counters> extended_counters;
  Reading<Counters> hardware_counters;
  Reading<Bond> bond;
  Reading<RoceSetup> roce;

  bool active() const { return state.is(PortState::active) || state.is(PortState::active_defer); }
};

// What the maker wrote into the card. A field that the card lacks is empty.
struct VitalProductData {
  std::string product;
  std::string part_number;
  std::string serial_number;
  std::string revision;
  bool manages_switches = false;  // SMDL=SW_MNG
};

// What a device is for. `assign_roles` decides it, and only a fabric device's ports are cables that
// jobs use.
enum class DeviceRole {
  fabric,
  // A function of the bridge through which an HGX board's NVSwitches are managed.
  switch_management,
  // The twin of a multi-plane card, with one port for each plane. It alone has QP0.
  subnet_management
};

struct Device {
  std::string name;
  Reading<std::string> pci_address;
  Reading<std::string> driver;
  Reading<std::string> node_guid;
  Reading<std::string> firmware_version;
  Reading<std::string> board_id;
  Reading<std::string> hca_type;
  Reading<VitalProductData> vpd;  // only root can read it
  // It is looked up only where the PCI function has several devices, of which one has such a node.
  std::optional<bool> has_verbs_node;
  DeviceRole role = DeviceRole::fabric;
  // Whether the PCI address is another device's identity.
  bool is_secondary = false;
  // Differs each time that the driver registers the device.
  std::uint64_t registration = 0;
  Reading<Counters> hardware_counters;
  Reading<std::vector<Port>> ports;
  // Set while a read has not returned. Only the name and the identity are known then.
  std::optional<Duration> stuck_for;

  // Whether the ports could be listed and each one's state read.
  bool answered() const;
};

// Whether InfiniBand MADs can be sent through the port. Omni-Path calls its link layer InfiniBand
// too, but its MADs differ.
bool takes_mads(const Device& device, const Port& port);

// "mlx5_0:1"
std::string subject_of(const Device& device, const Port& port);

// A device's name changes with the order of loading and with udev's rules, and its identity does
// not. The identity is the PCI address, or the node GUID where there is none. A further device
// on one PCI function has "+<name>" appended, and a port "/<number>".
std::string identity_of(const Device& device);
std::string identity_of(const Device& device, unsigned port);

}  // namespace ibmedic
