#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/cable.h"

// What the firmware's page about a module has in common with the module's own EEPROM.
namespace ibmedic {

// Reads a big-endian number. Bytes beyond the end read as zero.
std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t size);
// Whether the bytes are all zeros or all ones, as from a part that is not there.
bool is_zeros_or_ones(std::string_view bytes);
// Reads a name of 16 bytes. It is empty if the bytes are blank.
std::string module_text_at(std::string_view bytes, std::size_t offset);
// CMIS gives a length as a number and a power of ten.
double cmis_meters(unsigned byte);

// How a word of 16 bits stands for a value.
struct GaugeScale {
  double unit = 1;
  bool is_signed = false;
  bool is_dbm = false;
};
constexpr GaugeScale celsius_scale{1.0 / 256, true};
constexpr GaugeScale volts_scale{100e-6};
constexpr double bias_unit = 2e-6;

// Makes a gauge from the words of its values, and the two words of its high and its low limit. It
// is empty if the words show that nothing is measured.
ModuleGauge make_gauge(std::string_view values, std::string_view limits, const GaugeScale& scale);

}  // namespace ibmedic
