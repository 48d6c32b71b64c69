#include "collectors/phy/module_eeprom.h"

#include <fmt/core.h>

#include "base/stored.h"
#include "collectors/phy/optics.h"

namespace ibmedic {
namespace {

constexpr GaugeScale eeprom_power_scale{0.1e-6};
constexpr unsigned no_separable_connector = 0x23;

// Some bytes of a page, by their offsets in the standards. All are missing if the read has failed.
class EepromBytes {
 public:
  EepromBytes(const ReadEeprom& read, const EepromRange& range)
      : start_(range.offset), bytes_(read(range)) {
    if (bytes_ && bytes_->size() != range.length) bytes_ = invalid("the module's answer is short");
  }

  explicit operator bool() const { return static_cast<bool>(bytes_); }
  const Error& error() const { return bytes_.error(); }
  std::string_view at(std::size_t offset, std::size_t size) const {
    return bytes_ ? std::string_view(*bytes_).substr(offset - start_, size) : "";
  }
  unsigned operator[](std::size_t offset) const {
    return static_cast<unsigned>(number_at(at(offset, 1), 0, 1));
  }
  std::string text(std::size_t offset) const { return module_text_at(at(offset, 16), 0); }

 private:
  std::size_t start_;
  Result<std::string> bytes_;
};

std::string type_of_module(bool is_passive, unsigned connector) {
  if (is_passive) return "copper";
  return connector == no_separable_connector ? "active_cable" : "transceiver";
}

Result<CableModule> decode_sfp(const ReadEeprom& read) {
  const EepromBytes names(read, {0, 0, 96});
  if (!names) return names.error();
  const bool is_passive = (names[8] & 0x04) != 0;
  const bool is_active = (names[8] & 0x08) != 0;
  CableModule module{type_of_module(is_passive, is_active ? no_separable_connector : 0),
                     names.text(20), names.text(40), names.text(68)};
  if ((is_passive || is_active) && names[18] != 0) module.meters = names[18];
  // Byte 92 must say that the module has diagnostics, calibrates them itself, and needs no change
  // of address before they are read.
  if (is_passive || (names[92] & 0x64) != 0x60) return module;

  constexpr unsigned diagnostics = 0x51;
  const EepromBytes limits(read, {0, 0, 40, diagnostics});
  const EepromBytes values(read, {0, 96, 10, diagnostics});
  if (!values) return values.error();
  module.temperature = make_gauge(values.at(96, 2), limits.at(0, 4), celsius_scale);
  module.voltage = make_gauge(values.at(98, 2), limits.at(8, 4), volts_scale);
  module.bias = make_gauge(values.at(100, 2), limits.at(16, 4), {bias_unit});
  module.transmit_power = make_gauge(values.at(102, 2), limits.at(24, 4), eeprom_power_scale);
  module.receive_power = make_gauge(values.at(104, 2), limits.at(32, 4), eeprom_power_scale);
  return module;
}

Result<CableModule> decode_qsfp(const ReadEeprom& read, bool has_pages) {
  const EepromBytes names(read, {0, 128, 96});
  if (!names) return names.error();
  const unsigned technology = names[147] >> 4;
  const bool is_passive = technology == 0x0a || technology == 0x0b;
  CableModule module{type_of_module(is_passive, names[130]), names.text(148), names.text(168),
                     names.text(196)};
  if (module.type != "transceiver" && names[146] != 0) module.meters = names[146];
  if (is_passive) return module;

  const EepromBytes values(read, {0, 22, 36});
  if (!values) return values.error();
  const ReadEeprom nothing = [](const EepromRange& /*range*/) { return Result<std::string>(); };
  const EepromBytes limits(has_pages ? read : nothing, {3, 128, 72});
  module.temperature = make_gauge(values.at(22, 2), limits.at(128, 4), celsius_scale);
  module.voltage = make_gauge(values.at(26, 2), limits.at(144, 4), volts_scale);
  module.receive_power = make_gauge(values.at(34, 8), limits.at(176, 4), eeprom_power_scale);
  module.bias = make_gauge(values.at(42, 8), limits.at(184, 4), {bias_unit});
  if ((names[220] & 0x04) != 0)
    module.transmit_power = make_gauge(values.at(50, 8), limits.at(192, 4), eeprom_power_scale);
  return module;
}

Result<CableModule> decode_cmis(const ReadEeprom& read, bool has_pages, unsigned state) {
  const EepromBytes names(read, {0, 128, 96});
  if (!names) return names.error();
  const bool is_passive = names[212] == 0x0a || names[212] == 0x0b;
  CableModule module{type_of_module(is_passive, names[203]), names.text(129), names.text(148),
                     names.text(166)};
  if (cmis_meters(names[202]) > 0 && names[202] != 0xff) module.meters = cmis_meters(names[202]);
  module.has_failed = state == 5;
  if (is_passive || !has_pages) return module;

  const EepromBytes values(read, {0, 14, 4});
  if (!values) return values.error();
  const EepromBytes abilities(read, {1, 160, 1});
  const EepromBytes limits(read, {2, 128, 72});
  const EepromBytes lanes(read, {0x11, 154, 48});
  module.temperature = make_gauge(values.at(14, 2), limits.at(128, 4), celsius_scale);
  module.voltage = make_gauge(values.at(16, 2), limits.at(136, 4), volts_scale);
  // A module leaves the lanes that it does not have at zero, and its first application counts them.
  const unsigned count = EepromBytes(read, {0, 88, 1})[88] & 0x0f;
  const std::size_t size = count <= lane_limit ? 2 * count : 0;
  const unsigned measured = abilities[160];
  if ((measured & 0x02) != 0)
    module.transmit_power = make_gauge(lanes.at(154, size), limits.at(176, 4), eeprom_power_scale);
  if ((measured & 0x01) != 0)
    module.bias = make_gauge(lanes.at(170, size), limits.at(184, 4),
                             {bias_unit * (1U << (measured >> 3 & 3))});
  if ((measured & 0x04) != 0)
    module.receive_power = make_gauge(lanes.at(186, size), limits.at(192, 4), eeprom_power_scale);
  return module;
}

}  // namespace

Result<CableModule> decode_module_eeprom(const ReadEeprom& read) {
  const EepromBytes start(read, {0, 0, 3});
  if (!start) return start.error();
  // The identifiers are those of SFF-8024.
  switch (start[0]) {
    case 0x03: return decode_sfp(read);
    case 0x0c:
    case 0x0d:
    case 0x11: return decode_qsfp(read, (start[2] & 0x04) == 0);
    case 0x18:
    case 0x19:
    case 0x1b:
    case 0x1e:
      // Byte 3 holds latched flags in a QSFP, so it is read only here.
      return decode_cmis(read, (start[2] & 0x80) == 0, EepromBytes(read, {0, 3, 1})[3] >> 1 & 7);
    default: return invalid(fmt::format("the module is of the unknown kind {:#04x}", start[0]));
  }
}

Result<std::string> read_module_of_interface(Host& /*host*/, const ReadArguments& arguments) {
  if (arguments.size() != 1) return invalid("one interface must be named");
  return decode_module_eeprom(
             [&](const EepromRange& range) { return read_module_eeprom(arguments[0], range); })
      .then(stored::print<CableModule>);
}

Result<CableModule> find_module_of_interface(Host& host, unsigned index) {
  return read_with_privilege(host, read_module_of_interface, {index})
      .then(stored::parse<CableModule>);
}

}  // namespace ibmedic
