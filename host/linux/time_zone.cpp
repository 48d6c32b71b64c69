#include "host/time_zone.h"

#include <ctime>

namespace ibmedic {

ZoneOffset local_zone_at(WallTime time) {
  const std::time_t seconds = time.time_since_epoch() / 1s;
  std::tm local{};
  if (::localtime_r(&seconds, &local) == nullptr) return {};
  return {std::chrono::seconds(local.tm_gmtoff), local.tm_zone};
}

}  // namespace ibmedic
