#include "host/time_zone.h"

#include <ctime>

namespace ibmedic {

// Windows has no short names for its zones.
ZoneOffset local_zone_at(WallTime time) {
  const __time64_t seconds = time.time_since_epoch() / 1s;
  std::tm local{};
  if (::_localtime64_s(&local, &seconds) != 0) return {};
  const __time64_t as_if_utc = ::_mkgmtime64(&local);
  if (as_if_utc < 0) return {};
  return {std::chrono::seconds(as_if_utc - seconds), ""};
}

}  // namespace ibmedic
