#include <fmt/core.h>

#include "agent/config/sections.h"

namespace ibmedic {
namespace {

// Four digits are decimal, as YAML has it. A letter, or an "h" at the end, can only mean hex.
Result<unsigned> parse_partition_key(const std::string& text) {
  std::string digits = to_lower(trim(text));
  const bool is_decimal = all_digits(digits);
  if (digits.ends_with('h')) digits.pop_back();
  const auto key = is_decimal ? parse_decimal(digits) : parse_hex(digits);
  if (key && *key <= 0xffff && (*key & ~full_member_bit) != 0) return static_cast<unsigned>(*key);
  return invalid(quote(text) + " is not a P_Key, such as 0x8001");
}

Codec<std::map<std::string, VersionRule>> firmware_rules() {
  auto codec = map_of(version_rule());
  codec.read = [parse = codec.read](
                   const Yaml& node,
                   const Place& place) -> Result<std::map<std::string, VersionRule>> {
    if (node.kind == Yaml::Kind::scalar)
      return wrong_type(node, place, R"(a version for each board id, as in {"*": 28.43.1014})");
    std::map<std::string, int> lines;
    for (const Yaml& child : node.children) {
      if (const auto [first, is_new] = lines.emplace(to_lower(child.key), child.key_line); !is_new)
        place.warn(child.key_line,
                   fmt::format("{} is also on line {}, and only one of the two counts",
                               quote(child.key), first->second));
    }
    return parse(node, place);
  };
  return codec;
}

// A module's file stands for the module, which the kernel lists without the ending.
Codec<std::string> module_name() {
  auto codec = plain_name();
  codec.read = [parse = codec.read](const Yaml& node, const Place& place) {
    auto name = parse(node, place);
    if (name) name->resize(std::min((*name + ".").find(".ko."), name->size()));
    return name;
  };
  return codec;
}

Codec<Strings> link_layers() {
  auto codec = list_of(link_layer_name());
  codec.read = [parse = codec.read](const Yaml& node, const Place& place) -> Result<Strings> {
    auto layers = parse(node, place);
    if (layers && layers->empty())
      return bad_value(node, place, "with no link layer, no port would be judged");
    return layers;
  };
  return codec;
}

Setting driver_section(DriverExpectation& driver) {
  return section(
      "driver",
      {
          setting("flavor", driver.flavor, choice<Flavor>("flavor"),
                  "Whose driver should be loaded."),
          setting("version", driver.version, version_rule(),
                  "The target: `24.10-1.1.4.0`, a whole branch (`24.10`), or `\">= 24.10\"`."),
          setting("accept", driver.accept, version_rules(),
                  "Versions tolerated during a rollout: info, and no repair."),
          setting(
              "owner", driver.owner, choice<DriverOwner>("owner"),
              "Who installs it. `external` (an operator's container) leaves out the checks of the "
              "driver on disk. Unset, it is `host` unless NVIDIA's driver container is found."),
      });
}

Setting ipoib_section(IpoibExpectation& ipoib) {
  return section(
      "ipoib",
      {
          setting(
              "interfaces", ipoib.interfaces, whole_number(0),
              "How many should be up, at least; children do not count. 0 leaves IPoIB unjudged."),
          setting("mode", ipoib.mode, one_of("mode", {"datagram", "connected"}),
                  "`datagram` or `connected`."),
          setting("mtu", ipoib.mtu, whole_number(68, 65520), "The MTU of each."),
          setting("address", ipoib.address, boolean(),
                  "Whether each, or a child of it, needs an IP address."),
      });
}

Settings vm_size_keys(VmSize& size) {
  return {setting("ports", size.ports, whole_number(0), "Its InfiniBand ports."),
          setting("rate_gbps", size.rate_gbps, link_rate(), "The rate of each."),
          setting("network_direct", size.network_direct, boolean(),
                  "Whether it uses Network Direct and not SR-IOV.")};
}

}  // namespace

Codec<unsigned> partition_key() {
  auto codec = scalar<unsigned>("a P_Key", parse_partition_key,
                                [](unsigned key) { return Yaml::of_literal(pkey_text(key)); },
                                {Shape::Kind::partition_key});
  codec.read = [parse = codec.read](const Yaml& node, const Place& place) {
    auto key = parse(node, place);
    const bool looks_like_hex =
        node.text.size() == 4 && (node.text[0] == '8' || node.text[0] == '0');
    if (key && looks_like_hex && all_digits(node.text) && !parse_hex(node.text).is(*key))
      place.warn(node.line, fmt::format("{0} is read as decimal, which is {1}; was 0x{0} meant?",
                                        node.text, pkey_text(*key)));
    return key;
  };
  return codec;
}

Codec<std::string> link_layer_name() {
  return one_of("link layer", {std::string(infiniband_layer), std::string(ethernet_layer)});
}

Codec<double> link_rate() {
  auto codec =
      scalar<double>("a rate", parse_typed_rate, positive_number().write, {Shape::Kind::rate});
  codec.read = [parse = codec.read](const Yaml& node, const Place& place) {
    constexpr double beyond_any_link = 10'000;
    auto gbps = parse(node, place);
    if (gbps.value_or(0) >= beyond_any_link)
      place.warn(node.line, fmt::format("no link has {} Gb/s; is the unit right?", *gbps));
    return gbps;
  };
  return codec;
}

Setting expect_section(Expectations& expect) {
  return section(
      "expect",
      {
          setting("vm_size", expect.vm_size, plain_name(),
                  "An Azure size. It fills in `ports` and `rate_gbps`."),
          setting("ports", expect.ports, whole_number(0),
                  "Active ports of a judged link layer, at least."),
          setting("rate_gbps", expect.rate_gbps, link_rate(),
                  "The rate of each link that is up, at least."),
          setting("link_layers", expect.link_layers, link_layers(),
                  "The ports that are judged: `[InfiniBand]` when unset. Add `Ethernet` for RoCE."),
          setting(
              "pkeys", expect.pkeys, list_of(partition_key()),
              "Partitions that each active port must be in; as a full member if bit 15 is set."),
          port_groups_setting(expect.port_groups),
          driver_section(expect.driver),
          setting("firmware", expect.firmware, firmware_rules(),
                  "By board id in any letter case, or `\"*\"` for every other judged card."),
          setting("modules", expect.modules, list_of(module_name()),
                  "Kernel modules that must be loaded."),
          ipoib_section(expect.ipoib),
          setting("extension", expect.extension, plain_name(),
                  "An Azure extension that must be installed."),
          setting("dapl_provider", expect.dapl_provider, plain_name(),
                  "The provider in dat.conf that jobs use."),
          setting("opensm_service", expect.opensm_service, plain_name(),
                  "On Windows, the service that runs the subnet manager, usually `OpenSM`."),
      });
}

Setting vm_sizes_setting(VmSizes& sizes) {
  Setting table = setting("vm_sizes", sizes, map_of(record(vm_size_keys)),
                          "Further VM sizes by name, or corrections to the built-in ones.");
  static VmSize defaults;
  table.children = vm_size_keys(defaults);
  return table;
}

}  // namespace ibmedic
