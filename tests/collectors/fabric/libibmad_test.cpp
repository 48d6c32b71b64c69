// Each MAD decoder against libibmad's, on the same random bytes.
#ifndef _WIN32

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "collectors/fabric/mad_attributes.h"
#include "support/test.h"

namespace ibmedic {
namespace {

// Its fields are found by the names that smpquery and perfquery print.
class Libibmad {
 public:
  Libibmad() {
    const char* cache = std::getenv("IBMEDIC_CACHE");
    const std::filesystem::path root = cache != nullptr ? cache : SOURCE_DIRECTORY "/.cache";
    std::error_code missing;
    for (const auto& folder :
         std::filesystem::directory_iterator(root / "tools/libibmad/usr/lib", missing)) {
      ::dlopen((folder.path() / "libibumad.so.3").c_str(), RTLD_LAZY);
      library_ = ::dlopen((folder.path() / "libibmad.so.5").c_str(), RTLD_LAZY);
      if (library_ != nullptr) break;
    }
    if (library_ == nullptr) return;
    const auto name_of_field = function<const char*(int)>("mad_field_name");
    for (int field = 1; !fields_.contains("LinkSpeedExtEnabled2"); ++field)
      fields_[name_of_field(field)].push_back(field);
  }

  bool is_skipped() const {
    if (library_ != nullptr) return false;
    WARN("Skipped: libibmad is missing; scripts/fetch-tools unpacks it");
    REQUIRE(std::getenv("CI") == nullptr);
    return true;
  }

  // Several attributes have a field of the same name; `nth` counts them in libibmad's order.
  std::uint64_t get(std::string bytes, const std::string& name, std::size_t nth = 0) const {
    std::uint64_t value = 0;
    function<void(void*, int, void*)>("mad_decode_field")(bytes.data(), fields_.at(name).at(nth),
                                                          &value);
    return value;
  }

  void set(std::string& bytes, const std::string& name, std::uint64_t value) const {
    function<void(void*, int, void*)>("mad_encode_field")(bytes.data(), fields_.at(name).at(0),
                                                          &value);
  }

  std::string show(const std::string& bytes, const std::string& name) const {
    std::uint64_t value = get(bytes, name);
    char text[2048]{};
    function<char*(int, char*, int, void*)>("mad_dump_val")(fields_.at(name).at(0), text,
                                                            sizeof text, &value);
    return text;
  }

  std::string text(std::string bytes, const std::string& name) const {
    char text[256]{};
    function<void(void*, int, void*)>("mad_decode_field")(bytes.data(), fields_.at(name).at(0),
                                                          text);
    return text;
  }

 private:
  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(::dlsym(library_, name));
  }

  void* library_ = nullptr;
  std::map<std::string, std::vector<int>> fields_;
};

std::string random_attribute(Dice& dice) {
  std::string bytes(192, '\0');
  for (char& byte : bytes) byte = static_cast<char>(dice.below(256));
  return bytes;
}

std::uint64_t guid_number(std::string guid) {
  std::erase(guid, ':');
  return *parse_hex(guid);
}

// What libibmad prints for one of Supported, Enabled and Active, as sets of widths and speeds.
LinkModes modes_shown(const Libibmad& mad, const std::string& port, const std::string& base,
                      const std::string& mode) {
  const std::string capabilities = mad.show(base, "CapMask");
  std::string speeds = " " + mad.show(port, "LinkSpeed" + mode);
  if (has_text(capabilities, "IsExtendedSpeedsSupported"))
    speeds += " " + mad.show(port, "LinkSpeedExt" + mode);
  // libibmad prints no names for this mask. The bit is Linux's IB_PORT_EXTENDED_SPEEDS2_SUP.
  if (has_text(capabilities, "IsCapabilityMask2Supported") &&
      (mad.get(base, "CapabilityMask2", 1) & 1 << 11) != 0)
    speeds += " " + mad.show(port, "LinkSpeedExt" + mode + "2");
  const std::map<std::string_view, std::string> signalling{
      {"SDR", "2.5"},      {"DDR", "5.0"},    {"QDR", "10.0"},   {"FDR", "14.0625"},
      {"EDR", "25.78125"}, {"HDR", "53.125"}, {"NDR", "106.25"}, {"XDR", "212.5"}};
  const std::string widths = " " + mad.show(port, "LinkWidth" + mode);

  LinkModes modes;
  for (std::size_t bit = 0; bit < link_widths().size(); ++bit)
    modes.widths |= has_text(widths, fmt::format(" {}X", link_widths()[bit])) ? 1U << bit : 0;
  for (std::size_t bit = 0; bit < link_speeds().size(); ++bit) {
    const std::string shown = " " + signalling.at(link_speeds()[bit].name) + " Gbps";
    modes.speeds |= has_text(speeds, shown) ? 1U << bit : 0;
  }
  return modes;
}

// Widths and speeds are drawn from the values that have a meaning. All else stays random.
std::string random_port_info(const Libibmad& mad, Dice& dice) {
  std::string bytes = random_attribute(dice);
  for (const auto& [field, bits] : {std::pair("LinkWidth{}", 5U),
                                    {"LinkSpeed{}", 3},
                                    {"LinkSpeedExt{}", 4},
                                    {"LinkSpeedExt{}2", 1}}) {
    const auto name = [&, field = field](const char* mode) {
      return fmt::format(fmt::runtime(field), mode);
    };
    mad.set(bytes, name("Supported"), dice.below(1U << bits));
    mad.set(bytes, name("Enabled"), dice.below(1U << bits));
    const bool is_extended = has_text(field, "Ext");
    mad.set(bytes, name("Active"), is_extended && dice.one_in(3) ? 0 : 1U << dice.below(bits));
  }
  if (dice.one_in(8)) mad.set(bytes, "LinkSpeedExtEnabled", 30 + dice.below(2));
  return bytes;
}

}  // namespace

TEST_CASE("PortInfo is decoded as libibmad decodes it") {
  const Libibmad mad;
  if (mad.is_skipped()) return;
  Dice dice(51);
  int at_xdr = 0;
  for (int round = 0; round < 500; ++round) {
    const std::string port = random_port_info(mad, dice);
    const std::string base = dice.one_in(2) ? port : random_port_info(mad, dice);
    const PortStatus status = parse_port_info(port, base);
    INFO("round " << round);
    REQUIRE(status.state == static_cast<int>(mad.get(port, "LinkState")));
    REQUIRE(status.physical_state == static_cast<int>(mad.get(port, "PhysLinkState")));
    REQUIRE(status.lid == mad.get(base, "Lid"));
    REQUIRE(status.lid_mask_count == mad.get(base, "LMC"));
    REQUIRE(status.manager_lid == mad.get(base, "SMLid"));
    const LinkModes supported = modes_shown(mad, port, base, "Supported");
    REQUIRE(status.link.supported == supported);
    REQUIRE(status.link.enabled == (modes_shown(mad, port, base, "Enabled") & supported));
    REQUIRE(status.link.active == modes_shown(mad, port, base, "Active"));
    at_xdr += status.link.active.best()->speed == "XDR" ? 1 : 0;
  }
  CHECK(at_xdr > 20);
}

TEST_CASE("NodeInfo, SMInfo and ClassPortInfo are decoded as libibmad decodes them") {
  const Libibmad mad;
  if (mad.is_skipped()) return;
  Dice dice(52);
  for (int round = 0; round < 500; ++round) {
    std::string bytes = random_attribute(dice);
    const AgentAbilities abilities = parse_class_port_info(bytes);
    // The bits are those of Linux's ib_pma.h, and the last is the one that perfquery tests.
    const auto claims = [&](int bit) { return (mad.get(bytes, "CapabilityMask") >> bit & 1) != 0; };
    REQUIRE(abilities.unicast_and_multicast == claims(9));
    REQUIRE(abilities.wide_traffic == (claims(9) || claims(10)));
    REQUIRE(abilities.transmit_wait == claims(12));
    REQUIRE(abilities.wide_errors ==
            (abilities.wide_traffic && (mad.get(bytes, "CapabilityMask2") & 2) != 0));

    const SubnetManager manager = parse_sm_info(bytes);
    REQUIRE(guid_number(manager.guid) == mad.get(bytes, "SmInfoGuid"));
    REQUIRE(manager.priority == mad.get(bytes, "SmPriority"));
    REQUIRE(manager.activity == mad.get(bytes, "SmActivity"));
    REQUIRE(manager.is_master == (mad.get(bytes, "SmState") == 3));

    mad.set(bytes, "NodeType", 1 + dice.below(3));
    const NodeInfo node = parse_node_info(bytes);
    REQUIRE(node.is_switch == (mad.show(bytes, "NodeType") == "Switch"));
    REQUIRE(guid_number(node.guid) == mad.get(bytes, "Guid"));
    REQUIRE(guid_number(node.port_guid) == mad.get(bytes, "PortGuid"));
    REQUIRE(node.arrival_port == mad.get(bytes, "LocalPort", 1));
  }
}

TEST_CASE("PortCounters and PortCountersExtended are decoded as libibmad decodes them") {
  const Libibmad mad;
  if (mad.is_skipped()) return;
  using Names = std::map<std::string, std::string>;
  const Names errors{{"symbol_error", "SymbolErrorCounter"},
                     {"link_error_recovery", "LinkErrorRecoveryCounter"},
                     {"link_downed", "LinkDownedCounter"},
                     {"port_rcv_errors", "PortRcvErrors"},
                     {"port_rcv_remote_physical_errors", "PortRcvRemotePhysicalErrors"},
                     {"port_rcv_switch_relay_errors", "PortRcvSwitchRelayErrors"},
                     {"port_xmit_discards", "PortXmitDiscards"},
                     {"port_xmit_constraint_errors", "PortXmitConstraintErrors"},
                     {"port_rcv_constraint_errors", "PortRcvConstraintErrors"},
                     {"local_link_integrity_errors", "LocalLinkIntegrityErrors"},
                     {"excessive_buffer_overrun_errors", "ExcessiveBufferOverrunErrors"},
                     {"VL15_dropped", "VL15Dropped"},
                     {"port_xmit_wait", "PortXmitWait"}};
  const Names traffic{{"port_xmit_data", "PortXmitData"},
                      {"port_rcv_data", "PortRcvData"},
                      {"port_xmit_packets", "PortXmitPkts"},
                      {"port_rcv_packets", "PortRcvPkts"}};
  const Names by_address{{"unicast_xmit_packets", "PortUnicastXmitPkts"},
                         {"unicast_rcv_packets", "PortUnicastRcvPkts"},
                         {"multicast_xmit_packets", "PortMulticastXmitPkts"},
                         {"multicast_rcv_packets", "PortMulticastRcvPkts"}};
  Dice dice(53);
  for (int round = 0; round < 200; ++round) {
    const std::string basic = random_attribute(dice);
    const std::string extended = random_attribute(dice);
    const AgentAbilities abilities = parse_class_port_info(random_attribute(dice));
    Counts expected;
    const auto expect = [&](const Names& names, bool is_wide) {
      for (const auto& [ours, theirs] : names)
        expected[ours] = is_wide ? mad.get(extended, theirs, 1) : mad.get(basic, theirs);
    };
    expect(errors, abilities.wide_errors);
    expect(traffic, abilities.wide_traffic);
    for (const auto& [ours, theirs] : by_address) {
      if (abilities.unicast_and_multicast) expected[ours] = mad.get(extended, theirs);
    }
    const auto ask = [&](unsigned wanted) {
      return Result(wanted == attribute::port_counters ? basic : extended);
    };
    REQUIRE(read_agent_counters(ask, abilities, false)->values == expected);
  }
}

TEST_CASE("NodeDescription is decoded as libibmad decodes it") {
  const Libibmad mad;
  if (mad.is_skipped()) return;
  Dice dice(54);
  for (int round = 0; round < 100; ++round) {
    std::string bytes = random_attribute(dice);
    const std::size_t length = dice.below(64);
    for (std::size_t at = 0; at < length; ++at) bytes[at] = static_cast<char>('a' + dice.below(26));
    bytes[length] = '\0';
    REQUIRE(parse_node_description(bytes) == mad.text(bytes, "NodeDesc"));
  }
}

}  // namespace ibmedic

#endif
