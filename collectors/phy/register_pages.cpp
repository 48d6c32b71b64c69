// The offsets are those of mstflint's register database, from which the tests plant their values.
#include "collectors/phy/register_pages.h"

#include <fmt/core.h>

#include <cmath>

#include "collectors/phy/optics.h"

namespace ibmedic {
namespace {

// PPCNT and PDDR begin with the request's 8 bytes, and their pages' offsets count from there.
constexpr std::size_t page_start = 8;

class RegisterWords {
 public:
  RegisterWords(std::string_view bytes, std::size_t start, std::size_t size) {
    if (bytes.size() >= start + size && !is_zeros_or_ones(bytes.substr(start, size)))
      bytes_ = bytes.substr(start);
  }

  explicit operator bool() const { return !bytes_.empty(); }
  std::string_view bytes(std::size_t offset, std::size_t size) const {
    return bytes_.substr(offset, size);
  }
  unsigned bits(std::size_t offset, unsigned highest, unsigned lowest) const {
    const std::uint64_t mask = (std::uint64_t{2} << (highest - lowest)) - 1;
    return static_cast<unsigned>(number_at(bytes_, offset, 4) >> lowest & mask);
  }
  std::optional<std::uint64_t> counter(std::size_t offset) const {
    const std::uint64_t value = number_at(bytes_, offset, 8);
    return value == UINT64_MAX ? std::nullopt : std::optional(value);
  }
  // It is empty unless each of them has a value.
  std::vector<std::uint64_t> counters(std::size_t offset, std::size_t count) const {
    std::vector<std::uint64_t> values;
    for (std::size_t index = 0; index < count; ++index) {
      const auto value = counter(offset + 8 * index);
      if (!value) return {};
      values.push_back(*value);
    }
    return values;
  }
  // The firmware writes 15E-255 for no errors.
  std::optional<double> ratio(std::size_t offset) const {
    const unsigned magnitude = bits(offset, 15, 8);
    if (magnitude == 0 || bits(offset, 15, 0) == 0xffff) return std::nullopt;
    return magnitude == 255 ? 0 : std::min(bits(offset, 3, 0) / std::pow(10, magnitude), 1.0);
  }

 private:
  std::string_view bytes_;
};

std::string fec_name(unsigned code) {
  switch (code) {
    case 0: return "none";
    case 1: return "Firecode";
    case 2: return "RS(528,514)";
    case 3: return "RS(271,257)";
    case 4:
    case 6:
    case 7: return "RS(544,514)";
    case 5:
    case 8: return "RS(546,516)+PLR";
    case 9:
    case 10: return "RS(272,257+1)";
    case 11:
    case 12: return "RS(544,514)+PLR";
    case 13: return "RS(271,257)+PLR";
    case 14:
    case 15: return "RS(272,257+1)+PLR";
    default: return fmt::format("code {}", code);
  }
}

// Old firmware ignores the request for microwatts. The high limits show which unit it has used: no
// module's is over 30 dBm, or under 100 microwatts.
std::optional<GaugeScale> power_scale_of(const RegisterWords& page) {
  const auto limit = [&](std::size_t offset) {
    return static_cast<std::int16_t>(page.bits(offset, 31, 16));
  };
  const int highest = std::max(limit(0x88), limit(0x8c));
  if (highest >= 100) return GaugeScale{1e-6};
  if (highest <= 30) return GaugeScale{.is_signed = true, .is_dbm = true};
  return std::nullopt;
}

void add_module_gauges(CableModule& module, const RegisterWords& page,
                       const std::vector<unsigned>& lanes) {
  // Firmware from before this mask leaves it zero.
  const unsigned measured = page.bits(0x9c, 15, 8);
  const auto gauge = [&](unsigned bit, std::string_view values, std::size_t limits,
                         const GaugeScale& scale) {
    const bool is_measured = measured == 0 || (measured >> bit & 1) != 0;
    return is_measured ? make_gauge(values, page.bytes(limits, 4), scale) : ModuleGauge();
  };
  const auto of_lanes = [&](std::size_t offset) {
    std::string words;
    for (const unsigned lane : lanes) words += page.bytes(offset + 2 * lane, 2);
    return words;
  };
  module.temperature = gauge(0, page.bytes(0x4c, 2), 0x80, celsius_scale);
  module.voltage = gauge(1, page.bytes(0x4e, 2), 0x84, volts_scale);
  if (const auto scale = power_scale_of(page)) {
    module.transmit_power = gauge(2, of_lanes(0x60), 0x8c, *scale);
    module.receive_power = gauge(3, of_lanes(0x50), 0x88, *scale);
  }
  module.bias = gauge(4, of_lanes(0x70), 0x90, {bias_unit * (1U << page.bits(0x98, 11, 10))});
}

}  // namespace

bool parse_serves_registers(std::string_view general_info) {
  const RegisterWords words(general_info, 0, 128);
  return words && words.bits(124, 20, 20) == 1;
}

std::optional<unsigned> parse_infiniband_port_number(std::string_view plib) {
  const RegisterWords words(plib, 0, 4);
  return words ? std::optional(words.bits(0, 9, 0)) : std::nullopt;
}

std::vector<unsigned> parse_module_lanes(std::string_view pmlp) {
  const RegisterWords words(pmlp, 0, 4 + 4 * lane_limit);
  if (!words) return {};
  std::vector<unsigned> lanes;
  for (unsigned lane = 0; lane < words.bits(0, 7, 0); ++lane) {
    const unsigned mapped = words.bits(4 + 4 * lane, 19, 16);
    if (mapped >= lane_limit || contains(lanes, mapped)) return {};
    lanes.push_back(mapped);
  }
  return lanes;
}

std::optional<PhyStatistics> parse_phy_statistics(std::string_view ppcnt, unsigned lanes) {
  const RegisterWords page(ppcnt, page_start, 0x84);
  if (!page) return std::nullopt;
  PhyStatistics read{{.milliseconds = page.counter(0x00),
                      .bits = page.counter(0x08),
                      .raw = page.counters(0x20, std::min<std::size_t>(lanes, lane_limit)),
                      .corrected = page.counter(0x18),
                      .effective = page.counter(0x7c),
                      .symbol = page.counter(0x10)},
                     {page.ratio(0x60), page.ratio(0x64), page.ratio(0x68)}};
  // Chips before ConnectX-6 retransmit nothing. They have one counter for both, and no third ratio.
  if (!read.averages.symbol && read.counts.effective == 0U) {
    read.counts.effective = read.counts.symbol;
    read.averages.symbol = read.averages.effective;
  }
  return read;
}

std::optional<Retransmissions> parse_retransmissions(std::string_view ppcnt) {
  const RegisterWords page(ppcnt, page_start, 0x28);
  const auto blocks = page ? page.counters(0, 5) : std::vector<std::uint64_t>();
  if (blocks.empty()) return std::nullopt;
  return Retransmissions{blocks[0], blocks[1], blocks[3], blocks[4]};
}

std::vector<FecBin> parse_fec_histogram(std::string_view ppcnt, std::string_view pphcr) {
  constexpr std::size_t bin_limit = 16;
  const RegisterWords ranges(pphcr, 0, 0x10 + 4 * bin_limit);
  const RegisterWords page(ppcnt, page_start, 8 * bin_limit);
  // The other types mean that there is no histogram, or that it is of a test pattern.
  if (!ranges || !page || ranges.bits(0, 31, 28) < 1 || ranges.bits(0, 31, 28) > 3) return {};
  std::vector<FecBin> bins;
  for (const std::uint64_t blocks :
       page.counters(0, std::min<std::size_t>(ranges.bits(4, 23, 16), bin_limit))) {
    const std::size_t at = 0x10 + 4 * bins.size();
    const FecBin bin{ranges.bits(at, 5, 0), ranges.bits(at, 21, 16), blocks};
    if (bin.fewest > bin.most || (!bins.empty() && bin.fewest <= bins.back().most)) return {};
    bins.push_back(bin);
  }
  return bins;
}

std::optional<LinkOperation> parse_link_operation(std::string_view pddr) {
  const RegisterWords page(pddr, page_start, 0x20);
  if (!page) return std::nullopt;
  LinkOperation operation{fec_name(page.bits(0x1c, 31, 16))};
  constexpr unsigned infiniband_protocol = 1;
  if (page.bits(0, 23, 20) == infiniband_protocol) {
    // The firmware has a bit for FDR10 after QDR's, and link_speeds() has none.
    operation.cable_rating = {page.bits(0x10, 18, 16), page.bits(0x10, 2, 0) | page.bits(0x10, 8, 4)
                                                                                   << 3};
  }
  return operation;
}

std::optional<LinkDiagnosis> parse_link_diagnosis(std::string_view pddr) {
  constexpr unsigned no_information = 1023;
  const RegisterWords page(pddr, page_start, 0x10);
  if (!page || page.bits(4, 15, 0) == no_information) return std::nullopt;
  const std::string_view text = page.bytes(0x0c, std::string_view::npos);
  return LinkDiagnosis{page.bits(4, 15, 0), printable(trim(text.substr(0, text.find('\0'))), 256)};
}

std::optional<LinkFall> parse_link_fall(std::string_view pddr, LinkEnd told_by) {
  const RegisterWords page(pddr, page_start, 0x0c);
  if (!page) return std::nullopt;
  LinkFall fall{page.bits(4, 7, 0), page.bits(8, 7, 0)};
  const LinkEnd other = told_by == LinkEnd::local ? LinkEnd::peer : LinkEnd::local;
  if (page.bits(0, 3, 0) == 1) fall.blamed = told_by;
  if (page.bits(0, 3, 0) == 2) fall.blamed = other;
  return fall;
}

std::optional<CableModule> parse_module_page(std::string_view pddr,
                                             std::vector<unsigned> module_lanes,
                                             unsigned link_lanes) {
  enum : unsigned { active_cable = 1, transceiver, copper, unplugged };
  enum : unsigned { qsfp28, qsfp_plus, sfp_dd = 5, qsfp_dd, qsfp_cmis, osfp, dsfp = 10 };
  const RegisterWords page(pddr, page_start, 0xa0);
  if (!page || page.bits(4, 31, 28) == unplugged) return std::nullopt;
  const unsigned type = page.bits(4, 31, 28);
  const unsigned form = page.bits(4, 15, 8);
  const bool is_cmis = (form >= sfp_dd && form <= osfp) || form == dsfp;
  const std::string_view all = page.bytes(0, 0xa0);
  CableModule module{.type = type == active_cable  ? "active_cable"
                             : type == transceiver ? "transceiver"
                             : type == copper      ? "copper"
                                                   : "unknown",
                     .vendor = module_text_at(all, 0x14),
                     .part_number = module_text_at(all, 0x24),
                     .serial_number = module_text_at(all, 0x3c),
                     .has_failed = is_cmis && page.bits(0x94, 31, 29) == 5};
  const unsigned length = page.bits(4, 23, 16);
  if (const double meters = is_cmis ? cmis_meters(length) : length; meters > 0 && length != 0xff)
    module.meters = meters;

  const bool has_four_lanes = form == qsfp28 || form == qsfp_plus || form == qsfp_cmis;
  if (module_lanes.empty() && has_four_lanes && link_lanes == 4) module_lanes = {0, 1, 2, 3};
  // As for mlxlink, a temperature of zero means that the module measures nothing.
  if (type != copper && page.bits(0x4c, 31, 16) != 0) add_module_gauges(module, page, module_lanes);
  return module;
}

}  // namespace ibmedic
