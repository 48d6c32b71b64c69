#pragma once

#include <string>

#include "base/result.h"
#include "base/text.h"

// What a network driver tells ethtool. Each result is absent if the driver has no such thing.
namespace ibmedic {

// Returns the statistics whose names end in `ending`. It fails unless this network namespace has an
// interface with that index and that name.
Result<Counts> read_ethtool_statistics(unsigned index, const std::string& name,
                                       std::string_view ending);

// Bytes 128 to 255 are those of the chosen page. A range lies in one half.
struct EepromRange {
  unsigned page = 0;
  unsigned offset = 0;
  unsigned length = 0;
  unsigned i2c_address = 0x50;
};
// Reads the EEPROM of the interface's module. It needs Linux 5.13 and CAP_NET_ADMIN.
Result<std::string> read_module_eeprom(unsigned index, const EepromRange& range);

}  // namespace ibmedic
