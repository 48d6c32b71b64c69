#include "agent/config/sections.h"

namespace ibmedic {
namespace {

Codec<VersionRule> version_rule() {
  return scalar<VersionRule>("a version", VersionRule::parse,
                             [](const VersionRule& rule) { return Yaml::of_text(rule.text()); });
}

Codec<Strings> link_layers() {
  auto codec = list_of(link_layer_name());
  codec.read = [parse = codec.read](const Yaml& node, const std::string& path) -> Result<Strings> {
    auto layers = parse(node, path);
    if (layers && layers->empty())
      return bad_value(node, path, "with no link layer, no port would be judged");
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
          setting("accept", driver.accept, list_of(version_rule()),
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
          setting("rate_gbps", size.rate_gbps, positive_number(), "The rate of each."),
          setting("network_direct", size.network_direct, boolean(),
                  "Whether it uses Network Direct and not SR-IOV.")};
}

Setting error_limits_section(Thresholds& limits) {
  Settings keys;
  for (const ErrorRule& rule : error_rules()) {
    keys.push_back(setting(
        std::string(rule.counter), limits.error_limits.find(rule.counter)->second,
        whole_number(0, 1'000'000'000),
        (rule.is_transport ? "On virtual functions and RoCE. " : "") + std::string(rule.reason)));
  }
  return section("limits", std::move(keys), "counter");
}

// Each help text gives the reason for the default.
std::map<CheckId, Settings> threshold_keys(Thresholds& limits) {
  const auto span = duration(1ms);
  return {
      {CheckId::link_flapping,
       {setting("flaps", limits.flaps, whole_number(1),
                "Falls within the window. A switch's reboot or a moved cable causes one or two."),
        setting("window", limits.flap_window, span,
                "It ends at the last fall. A bad cable can be quiet for many minutes."),
        setting("clear_after", limits.flap_clear_after, span,
                "The stable time that ends the finding: enough for an alert and a scheduler to see "
                "it.")}},
      {CheckId::link_errors,
       {setting("window", limits.error_window, span, "Long enough to tell a rate from a burst."),
        setting(
            "bit_error_rate", limits.bit_error_rate, positive_number(),
            "For `symbol_error`, against the link's rate over a whole window. ibdiagnet's limit."),
        error_limits_section(limits)}},
      {CheckId::device_unresponsive,
       {setting("after", limits.unresponsive_after, span,
                "A sound read takes milliseconds. Keep it under `--collect.timeout`, or `check` "
                "can only say unknown.")}},
      {CheckId::kernel_fault,
       {setting("window", limits.fault_window, span,
                "How long a fault with no recovery counts on a card that answers: a day lets a "
                "person see it."),
        setting("warning_window", limits.kernel_warning_window, span,
                "The same for a recovered fault, a lesser one, and heat. What lasts is logged "
                "again.")}},
      {CheckId::pcie_errors,
       {setting("window", limits.pcie_window, span, "Errors come with load, which comes and goes."),
        setting("correctable", limits.pcie_correctable, whole_number(1, 1'000'000'000),
                "They lose no data, and a few are normal. PCIe's own limit of 1e-12 allows about a "
                "thousand an hour.")}},
      {CheckId::overheating,
       {setting("margin", limits.temperature_margin, whole_number(0, 100),
                "Degrees below a sensor's own critical temperature. Cards run hot by design."),
        setting(
            "celsius", limits.temperature_limit, whole_number(1, 200),
            "For a sensor that names no critical temperature; a ConnectX chip's is about 105.")}},
      {CheckId::extension_stuck,
       {setting("after", limits.extension_stuck_after, span,
                "Building the driver takes well under an hour.")}},
  };
}

}  // namespace

Codec<unsigned> partition_key() {
  const auto parse = [](const std::string& text) -> Result<unsigned> {
    const auto key = to_lower(text).starts_with("0x") ? parse_hex(text) : parse_decimal(text);
    if (key && *key <= 0xffff && (*key & ~full_member_bit) != 0) return static_cast<unsigned>(*key);
    return invalid(quote(text) + " is not a P_Key, such as 0x8001");
  };
  return scalar<unsigned>("a P_Key", parse,
                          [](unsigned key) { return Yaml::of_literal(pkey_text(key)); });
}

Codec<std::string> link_layer_name() {
  return one_of("link layer", {std::string(infiniband_layer), std::string(ethernet_layer)});
}

Codec<double> link_rate() { return positive_number(); }

Setting expect_section(Expectations& expect) {
  return section(
      "expect",
      {
          setting("vm_size", expect.vm_size, plain_name(),
                  "An Azure size. It fills in `ports` and `rate_gbps`."),
          setting("ports", expect.ports, whole_number(0),
                  "Active ports of a judged link layer, at least."),
          setting("rate_gbps", expect.rate_gbps, positive_number(),
                  "The rate of each link that is up, at least."),
          setting("link_layers", expect.link_layers, link_layers(),
                  "The ports that are judged: `[InfiniBand]` when unset. Add `Ethernet` for RoCE."),
          setting(
              "pkeys", expect.pkeys, list_of(partition_key()),
              "Partitions that each active port must be in; as a full member if bit 15 is set."),
          port_groups_setting(expect.port_groups),
          driver_section(expect.driver),
          setting("firmware", expect.firmware, map_of(version_rule()),
                  "By board id, or `\"*\"` for every other judged card."),
          setting("modules", expect.modules, list_of(plain_name()),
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

Setting checks_section(HealthSettings& health) {
  auto thresholds = threshold_keys(health.thresholds);
  Settings checks;
  for (const Check& check : all_checks()) {
    CheckSettings& own = health.checks.find(check.id)->second;
    Settings keys{setting("enabled", own.enabled, boolean(), ""),
                  setting("severity", own.severity, choice<Severity>("severity"), "")};
    for (Setting& threshold : thresholds[check.key]) keys.push_back(std::move(threshold));
    checks.push_back(section(std::string(check.id), std::move(keys)));
  }
  return section("checks", std::move(checks), "check");
}

}  // namespace ibmedic
