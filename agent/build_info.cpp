#include "agent/build_info.h"

namespace ibmedic {

std::string_view program_version() { return IBMEDIC_VERSION; }
std::string_view program_revision() { return IBMEDIC_REVISION; }

}  // namespace ibmedic
