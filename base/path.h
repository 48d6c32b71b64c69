#pragma once

#include <algorithm>
#include <string>
#include <string_view>

// Helpers for the paths of Windows. Linux needs them too, since it can replay a capture from
// Windows.
namespace ibmedic {

// Whether the path starts like "C:\" or "C:/".
constexpr bool starts_with_drive(std::string_view path) {
  return path.size() >= 3 && (path[0] | 0x20) >= 'a' && (path[0] | 0x20) <= 'z' && path[1] == ':' &&
         (path[2] == '/' || path[2] == '\\');
}

inline std::string with_slashes(std::string path) {
  std::replace(path.begin(), path.end(), '\\', '/');
  return path;
}

}  // namespace ibmedic
