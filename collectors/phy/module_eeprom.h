#pragma once

#include <functional>

#include "host/net/ethtool.h"
#include "host/process/privileged_reader.h"
#include "model/cable.h"

// Reads a module's own EEPROM, by SFF-8472 (SFP), SFF-8636 (QSFP) or CMIS (QSFP-DD, OSFP).
namespace ibmedic {

// It never asks for a module's latched flags, since to read those clears them.
using ReadEeprom = std::function<Result<std::string>(const EepromRange& range)>;
Result<CableModule> decode_module_eeprom(const ReadEeprom& read);

// The privileged read. Its argument is an interface's index, and it answers with the decoded
// module.
Result<std::string> read_module_of_interface(Host& host, const ReadArguments& arguments);
Result<CableModule> find_module_of_interface(Host& host, unsigned index);

}  // namespace ibmedic
