#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/time.h"
#include "model/reading.h"

namespace ibmedic {

constexpr std::string_view linux_extension = "InfiniBandDriverLinux";
constexpr std::string_view windows_extension = "InfiniBandDriverWindows";
constexpr std::string_view deprecated_extension = "HpcVmDrivers";

// `unknown` is a status file that could not be read or understood. It is never `error`, so that
// a half-written file starts no repair.
enum class ExtensionStatus { success, transitioning, warning, error, unknown };

constexpr std::array<ExtensionStatus, 5> every(ExtensionStatus /*kind*/) {
  return {ExtensionStatus::success, ExtensionStatus::transitioning, ExtensionStatus::warning,
          ExtensionStatus::error, ExtensionStatus::unknown};
}
std::string_view name_of(ExtensionStatus status);

// An Azure VM extension. Its status messages can hold access tokens, so they are never kept.
struct Extension {
  std::string type;  // without the publisher
  std::string publisher;
  std::string version;
  std::string directory;
  Reading<std::uint64_t> sequence;
  ExtensionStatus status = ExtensionStatus::unknown;
  std::string unknown_because;
  Reading<std::int64_t> code;
  // When the status file was written. Until there is one, it is the time of the settings file that
  // the extension has yet to answer.
  Reading<WallTime> updated_at;
  // The guest agent's view of the handler.
  Reading<std::string> handler_state;
  Reading<std::string> handler_status;
  Reading<std::int64_t> handler_code;
  // A higher version, to which the agent could not upgrade.
  std::optional<std::string> failed_upgrade;
};

struct ExtensionCode {
  std::string_view extension;
  std::int64_t code;
  std::string_view meaning;
  std::string_view advice;
};

std::span<const ExtensionCode> extension_codes();
constexpr std::int64_t reboot_needed_code = 3010;

// Returns what Microsoft documents for the extension's code. It is null where the status
// contradicts the code, as in a success with code 1 or an error with code 0, because the status is
// what counts.
const ExtensionCode* documented_code(const Extension& extension);

}  // namespace ibmedic
