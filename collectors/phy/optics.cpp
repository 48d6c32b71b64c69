#include "collectors/phy/optics.h"

#include <cmath>

namespace ibmedic {
namespace {

constexpr int darkest_dbm = -40;
constexpr int brightest_dbm = 30;

int word_of(std::string_view bytes, std::size_t offset, const GaugeScale& scale) {
  const auto word = static_cast<int>(number_at(bytes, offset, 2));
  return scale.is_signed && word >= 0x8000 ? word - 0x10000 : word;
}

double value_of_word(int word, const GaugeScale& scale) {
  if (!scale.is_dbm) return word * scale.unit;
  return word <= darkest_dbm ? 0 : std::pow(10, std::min(word, brightest_dbm) / 10.0) / 1000;
}

}  // namespace

std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t size) {
  std::uint64_t value = 0;
  for (std::size_t at = offset; at < offset + size; ++at)
    value = value << 8 | (at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0U);
  return value;
}

bool is_zeros_or_ones(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos ||
         bytes.find_first_not_of('\xff') == std::string_view::npos;
}

std::string module_text_at(std::string_view bytes, std::size_t offset) {
  const std::string_view text = bytes.substr(std::min(offset, bytes.size()), 16);
  return is_zeros_or_ones(text) ? "" : printable(trim(text.substr(0, text.find('\0'))));
}

double cmis_meters(unsigned byte) {
  constexpr unsigned decimeters[] = {1, 10, 100, 1000};
  return (byte & 0x3f) * decimeters[byte >> 6 & 3] / 10.0;
}

ModuleGauge make_gauge(std::string_view values, std::string_view limits, const GaugeScale& scale) {
  ModuleGauge gauge;
  const int high = word_of(limits, 0, scale);
  const int low = word_of(limits, 2, scale);
  if (limits.size() >= 4 && high > low)
    gauge.limits = {value_of_word(low, scale), value_of_word(high, scale)};
  // In whole dBm, zeros and ones are 0 and -1 dBm, and only the limits show that they are meant.
  if (scale.is_dbm ? !gauge.limits : is_zeros_or_ones(values)) return {};

  bool is_lit = false;
  for (std::size_t offset = 0; offset + 2 <= values.size(); offset += 2) {
    const int word = word_of(values, offset, scale);
    if (word == 0xffff || (scale.is_dbm && word > brightest_dbm)) return {};
    gauge.values.push_back(value_of_word(word, scale));
    is_lit |= scale.is_dbm ? word > darkest_dbm : scale.is_signed || word > 1;
  }
  // Only links that are up are read, so a module that finds every lane dark does not measure.
  return is_lit ? gauge : ModuleGauge();
}

}  // namespace ibmedic
