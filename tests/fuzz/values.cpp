#include <fmt/core.h>

#include "base/spelling.h"
#include "base/words.h"
#include "collectors/azure/dat_conf.h"
#include "collectors/azure/extension_status.h"
#include "collectors/node/pci_values.h"
#include "collectors/node/system.h"
#include "collectors/ports/sysfs_values.h"
#include "collectors/ports/vpd.h"
#include "exporter/http/routes.h"
#include "exporter/http/server.h"
#include "fuzz/properties.h"
#include "fuzz/targets.h"
#include "healing/policy/maintenance_window.h"

namespace ibmedic::fuzz {
namespace {

void check_label(std::string_view label) {
  require_text(label);
  require(label.size() <= label_limit, "a label is bounded", label);
}

// What is accepted can be written, and what is written reads as the same.
template <class Parse, class Write>
void check_round_trip(std::string_view text, Parse parse, Write write) {
  const auto value = parse(text);
  if (!accepted(value)) return;
  const std::string written = write(*value);
  const auto again = parse(written);
  require(again && write(*again) == written, "a value reads back", written);
}

void check_text(std::string_view text) {
  const std::string shown = printable(text);
  check_label(shown);
  check_label(printable_name(text));
  require(printable(shown) == shown, "printable text stays as it is", shown);
  require((printable_name(text) == text) == (shown == text), "only an odd name is changed", text);
  require_text(quote(text));
  require_text(shell_word(shown));
  require(list_word(text).find_first_of(" \t\n*?[\\'\"$") == std::string::npos,
          "a word of a list is neither split nor expanded", text);
  require(!has_text(decode_text(text), "\r"), "decoded text has LF line ends");
  const auto fields = split(text, ',');
  require(join({fields.begin(), fields.end()}, ",") == text, "fields make up their text", text);
  const auto no_value = [](const std::string& /*name*/) { return Reading<std::string>(); };
  require(expand_variables(text, no_value) == text, "an unset variable stays", text);
  const auto empty = [](const std::string& /*name*/) { return Reading<std::string>(""); };
  require(expand_variables(text, empty).size() <= text.size(), "an empty one adds nothing", text);
}

void check_orders(const std::vector<std::string_view>& words) {
  if (words.size() < 3) return;
  const std::string_view first = words[0], second = words[1], third = words[2];
  require(natural_less(first, second) + natural_less(second, first) == (first != second),
          "names have a total order");
  require(
      !natural_less(first, second) || !natural_less(second, third) || natural_less(first, third),
      "the order of names is transitive");
  const Strings names{std::string(second), std::string(third)};
  require(contains(names, nearest_name(first, names)), "the nearest name is a candidate");
  const auto one = Version::parse(first);
  const auto other = Version::parse(second);
  if (!one || !other) return;
  require(std::is_lt(one->order(*other)) == std::is_gt(other->order(*one)) &&
              one->same_release(*other) == other->same_release(*one),
          "versions compare the same from either side");
}

void check_numbers(std::string_view text) {
  const auto plain = [](auto number) { return fmt::format("{}", number); };
  const auto hex = [](auto number) { return fmt::format("{:#x}", number); };
  check_round_trip(text, parse_decimal, plain);
  check_round_trip(text, parse_signed, plain);
  check_round_trip(text, parse_real, plain);
  check_round_trip(text, parse_hex, hex);
  check_round_trip(text, parse_small_hex, hex);
  check_round_trip(text, parse_duration, format_duration);
  check_round_trip(text, parse_typed_duration, format_duration);
  check_round_trip(text, parse_typed_integer, plain);
  check_round_trip(text, parse_typed_real, plain);
  check_round_trip(text, parse_typed_rate, plain);
  require(!parse_duration(text) || parse_typed_duration(text) == parse_duration(text),
          "a duration in Prometheus's notation means the same when it is typed", text);
  require_text(did_you_mean(text, {"ports", "rate_gbps"}));
  require(!parse_small_decimal(text) || parse_decimal(text).is(*parse_small_decimal(text)),
          "a small number is not cut short", text);
}

void check_sysfs(std::string_view text) {
  const auto same = [](const std::string& value) { return value; };
  const auto number = [](auto state) { return std::to_string(static_cast<int>(state)); };
  check_round_trip(text, parse_port_state, number);
  check_round_trip(text, parse_physical_state, number);
  check_round_trip(text, parse_link_layer, same);
  check_round_trip(text, parse_guid, same);
  check_label(parse_label(text).or_empty());
  check_label(parse_status_line(text).status);
  if (const auto rate = parse_rate(text); accepted(rate)) {
    require(rate->gbps >= 0 && rate->lanes >= 0 && rate->lanes <= 64, "a rate is in range", text);
    check_label(rate->speed);
  }
  if (const auto key = parse_broadcast_pkey(text); accepted(key))
    require(*key <= 0xffff, "a P_Key has 16 bits", text);
  if (const auto release = parse_kernel_release(text); accepted(release))
    require(!has_text(*release, "/") && is_digit(release->at(0)), "a release is one name", text);
  if (const auto speed = parse_pcie_speed(text); accepted(speed))
    require(*speed > 0, "a PCIe speed can divide", text);
  if (const auto width = parse_pcie_width(text); accepted(width))
    require(*width > 0 && *width <= 32, "a PCIe width is in range", text);
  const VitalProductData data = parse_vpd(text);
  for (const std::string& field : {data.product, data.part_number, data.serial_number})
    check_label(field);
  accepted(parse_aer_total(text));
  accepted(parse_millidegrees(text));
  for (const std::string& bridge : bridges_in(text)) check_label(bridge);
}

void check_settings(std::string_view text) {
  const auto written = [](const auto& value) { return value.text(); };
  check_round_trip(text, Version::parse, written);
  check_round_trip(text, VersionRule::parse, written);
  check_round_trip(text, Window::parse, written);
  check_round_trip(
      text, [](std::string_view address) { return HttpAddress::parse(address, 80); }, written);
  if (const auto version = Version::parse(text)) {
    check_label(version->text());
    require(Version::parse(version->text())->numbers() == version->numbers(),
            "a version's text has all its numbers", text);
    require(VersionRule::parse(version->text())->allows(*version), "a rule allows itself", text);
  }
  if (const auto window = Window::parse(text)) {
    const WallTime time(1min * stable_hash(text));
    require(window->is_open(time) == window->is_open(time + 7 * 24h), "a window is weekly", text);
  }
  if (const auto address = parse_ipv4(text))
    require(same_network(*address, *address, 32), "an address is in its own network", text);
}

void check_headers(std::string_view text) {
  require(!accepts_gzip(text) || has_text(to_lower(text), "gzip"), "gzip is asked for", text);
  const Duration timeout = collection_timeout(std::string(text), 3s);
  require(timeout >= 0ms && timeout <= 3s, "a scraper cannot lengthen a collection", text);
}

}  // namespace

void values(std::string_view input) {
  check_text(input);
  check_orders(split_words(input));
  check_numbers(input);
  check_sysfs(input);
  check_settings(input);
  check_headers(input);
}

}  // namespace ibmedic::fuzz
