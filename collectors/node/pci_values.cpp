#include "collectors/node/pci_values.h"

#include "collectors/ports/sysfs_values.h"

namespace ibmedic {

Reading<double> parse_pcie_speed(std::string_view text) {
  const auto words = split_words(text);
  if (!words.empty() && words[0] == "Unknown") return {};
  const double speed =
      words.size() >= 2 && words[1] == "GT/s" ? parse_real(words[0]).value_or(0) : 0;
  if (speed <= 0 || speed > 1e4) return invalid(quote(trim(text)) + " is not a PCIe speed");
  return speed;
}

Reading<unsigned> parse_pcie_width(std::string_view text) {
  auto width = parse_small_decimal(text);
  return width.is(0U) || width.value_or(0) > 32 ? Reading<unsigned>() : width;
}

Reading<std::uint64_t> parse_aer_total(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with("TOTAL_ERR_")) return parse_decimal(line.substr(line.rfind(' ') + 1));
  }
  return invalid("it has no TOTAL_ERR line");
}

Reading<double> parse_millidegrees(std::string_view text) {
  return parse_signed(text).then(
      [](std::int64_t thousandths) { return Result(static_cast<double>(thousandths) / 1000); });
}

Strings bridges_in(std::string_view link_target) {
  constexpr std::size_t deepest = 16;
  const auto steps = split(link_target, '/');
  Strings bridges;
  for (auto step = steps.rbegin() + 1;
       step < steps.rend() && is_pci_address(*step) && bridges.size() < deepest; ++step) {
    bridges.emplace_back(*step);
  }
  return bridges;
}

}  // namespace ibmedic
