#include "base/lasting_name.h"

#include <mutex>
#include <set>

namespace ibmedic {

LastingName::LastingName(const std::string& text) {
  // These are never destroyed, since a thread that is stuck in a read can outlive main().
  static auto* const names = new std::set<std::string>;
  static auto* const in_use = new std::mutex;
  const std::lock_guard lock(*in_use);
  text_ = &*names->insert(text).first;
}

}  // namespace ibmedic
