#include "host/linux/container.h"

#include <fmt/core.h>
#include <unistd.h>

namespace ibmedic {

std::optional<std::string> why_container_lacks(std::string_view device_file) {
  const auto has = [](const char* path) { return ::access(path, F_OK) == 0; };
  // A container that has the node's /dev has the kernel's log in it.
  if (has("/dev/kmsg")) return std::nullopt;
  if (has("/dev/termination-log"))
    return fmt::format("this pod is not given {}; set the chart's `fabricAccess: true`",
                       device_file);
  if (has("/.dockerenv") || has("/run/.containerenv"))
    return fmt::format("this container is not given {0}; start it with `--device {0}`",
                       device_file);
  return std::nullopt;
}

}  // namespace ibmedic
