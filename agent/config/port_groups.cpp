#include <fmt/core.h>

#include <set>

#include "agent/config/sections.h"

namespace ibmedic {
namespace {

// Whoever lists mlx5_1 does not mean mlx5_10 too, which the regular expression alone would match.
constexpr std::string_view no_further_digit = "(?![0-9])";

Codec<Pattern> device_pattern() {
  const auto parse = [](const std::string& text) -> Result<Pattern> {
    if (text.empty()) return invalid("an empty pattern would match every device");
    const bool is_numbered_name = is_plain_name(text) && is_digit(text.back());
    return Pattern::parse(is_numbered_name ? text + std::string(no_further_digit) : text);
  };
  const auto write = [](const Pattern& pattern) {
    std::string_view text = pattern.text();
    std::string_view name = text;
    if (name.ends_with(no_further_digit)) name.remove_suffix(no_further_digit.size());
    return Yaml::of_text(std::string(is_plain_name(name) && is_digit(name.back()) ? name : text));
  };
  return scalar<Pattern>("a regular expression", parse, write);
}

// lspci leaves out the domain, and nvidia-smi gives it eight digits.
Result<std::string> as_in_sysfs(const std::string& text) {
  const Error malformed = invalid(quote(text) + " is not a PCI address, such as 0000:5e:00.1");
  auto fields = split(trim(text), ':');
  if (fields.size() == 2) fields.insert(fields.begin(), "0");
  const auto last = split(fields.back(), '.');
  if (fields.size() != 3 || last.size() != 2) return malformed;
  const auto domain = parse_hex(fields[0]);
  const auto bus = parse_hex(fields[1]);
  const auto slot = parse_hex(last[0]);
  const auto function = parse_hex(last[1]);
  if (!domain || !bus || !slot || !function || *domain > 0xffff'ffff || *bus > 0xff ||
      *slot > 0x1f || *function > 7)
    return malformed;
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", *domain, *bus, *slot, *function);
}

Result<std::string> checked_board_id(const std::string& text) {
  if (trim(text).empty()) return invalid("expected a board id, such as MT_0000000838");
  return std::string(trim(text));
}

// An empty list is refused, since it would widen the group to every port.
template <class T>
Codec<std::vector<T>> one_or_more(const Codec<T>& item, Bare bare = Bare::words) {
  Codec<std::vector<T>> codec = list_of(item, bare);
  codec.type = item.type + ", or a list of them";
  codec.read = [parse = codec.read](const Yaml& node,
                                    const Place& place) -> Result<std::vector<T>> {
    if (node.kind != Yaml::Kind::scalar && node.children.empty())
      return bad_value(node, place, "it has no value to match");
    return parse(node, place);
  };
  codec.write = [print = codec.write](const std::vector<T>& values) {
    if (values.empty()) return Yaml();
    const Yaml list = print(values);
    return values.size() == 1 ? list.children[0] : list;
  };
  return codec;
}

// A comma divides names, but in a regular expression such as "mlx5_[0-9]{1,2}" it does not.
Codec<std::vector<Pattern>> device_patterns() {
  auto codec = one_or_more(device_pattern(), Bare::one_item);
  codec.read = [whole = codec.read, divided = one_or_more(device_pattern()).read](
                   const Yaml& node, const Place& place) {
    const bool has_brackets = node.text.find_first_of("[{(") != std::string::npos;
    return has_brackets ? whole(node, place) : divided(node, place);
  };
  return codec;
}

Setting match_section(PortMatch& match) {
  return section(
      "match",
      {setting("device", match.devices, device_patterns(),
               "It may match any part of the device's name, but a plain `mlx5_1` does not match "
               "`mlx5_10`."),
       setting("pci_address", match.pci_addresses,
               one_or_more(scalar<std::string>("a PCI address", as_in_sysfs, Yaml::of_text,
                                               {Shape::Kind::pci_address})),
               "`0000:5e:00.1`, or `5e:00.1` in domain 0."),
       // Intel's and Cornelis's board ids have spaces.
       setting("board_id", match.board_ids,
               one_or_more(scalar<std::string>("a board id", checked_board_id, Yaml::of_text),
                           Bare::commas),
               "The card's PSID, in any letter case."),
       setting("port", match.ports, one_or_more(whole_number(1, 255)),
               "The port's number on its device.")});
}

Codec<bool> only_if_true() {
  Codec<bool> codec = boolean();
  codec.write = [print = codec.write](bool value) { return value ? print(value) : Yaml(); };
  return codec;
}

Settings port_group_keys(PortGroup& group) {
  return {
      setting("name", group.name, plain_name(), "Its name in findings and in metrics."),
      match_section(group.match),
      setting("ports", group.ports, whole_number(0), "Active ports in the group, at least."),
      setting("rate_gbps", group.rate_gbps, link_rate(),
              "The rate of each of its links that is up, at least."),
      setting("pkeys", group.pkeys, list_of(partition_key()),
              "Partitions that each of its active ports must be in."),
      setting("link_layer", group.link_layer, link_layer_name(), "`InfiniBand` or `Ethernet`."),
      setting("severity", group.severity, choice<Severity>("severity"),
              "The most that a finding on these ports can be."),
      setting("ignore", group.ignore, only_if_true(), "Leaves these ports unjudged."),
  };
}

Outcome finish_port_group(PortGroup& group) {
  if (group.name.empty()) return invalid("a port group needs a name");
  if (to_lower(group.name) == management_group)
    return invalid(quote(group.name) + " is the name of the group of management functions");
  return done;
}

}  // namespace

Setting port_groups_setting(std::vector<PortGroup>& groups) {
  auto group_codec = record(port_group_keys, finish_port_group);
  group_codec.shape.names = {"name"};
  auto codec = list_of(group_codec, Bare::one_item);
  codec.read = [parse = codec.read](const Yaml& node,
                                    const Place& place) -> Result<std::vector<PortGroup>> {
    auto list = parse(node, place);
    std::set<std::string> names;
    for (const PortGroup& group : list.or_empty()) {
      const Yaml& item = item_at(node, names.size());
      if (group.ignore && (group.ports || group.rate_gbps || !group.pkeys.empty()))
        place.item(names.size())
            .warn(item.line, "its ports are ignored, so what it expects of them is not checked");
      if (!names.insert(to_lower(group.name)).second)
        return bad_value(item, place, "duplicate group name " + quote(group.name));
    }
    return list;
  };
  Setting list = setting("port_groups", groups, codec,
                         "Kinds of port, each judged by its own keys. The first group that matches "
                         "takes a port, and one with no `match` takes all that are left.");
  static PortGroup defaults;
  list.children = port_group_keys(defaults);
  return list;
}

}  // namespace ibmedic
