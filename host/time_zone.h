#pragma once

#include "base/typed_time.h"

namespace ibmedic {

// This machine's time zone as it is at that time. It honours TZ.
ZoneOffset local_zone_at(WallTime time);

}  // namespace ibmedic
