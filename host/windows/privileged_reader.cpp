// On Windows the process that listens remains LocalSystem, so it reads everything itself.

#include "host/process/privileged_reader.h"

namespace ibmedic {

Outcome start_reader_launcher(const HostPaths& /*paths*/,
                              std::span<const PrivilegedRead> /*reads*/) {
  return done;
}

Result<std::string> read_with_privilege(Host& host, PrivilegedRead read,
                                        const ReadArguments& arguments) {
  return read(host, arguments);
}

}  // namespace ibmedic
