#include "healing/gates/sysfs.h"

#include "healing/gates/proof.h"

namespace ibmedic {

Outcome check_sysfs(Host& host) {
  const std::string path = "/sys/class";
  if (const auto status = required(host.status(path), path); !status) return status.error();
  return done;
}

Result<Strings> entries_where(Host& host, const std::string& directory, const char* attribute,
                              bool (*test)(std::string_view value)) {
  const auto entries = empty_if_absent(host.list(directory));
  if (!entries) return entries.error();
  Strings found;
  for (const std::string& entry : *entries) {
    const auto value = host.read(join({directory, entry, attribute}, "/"));
    if (value.failed()) return value.error();
    if (value && test(trim(*value))) found.push_back(entry);
  }
  return found;
}

}  // namespace ibmedic
