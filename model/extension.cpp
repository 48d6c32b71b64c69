#include "model/extension.h"

namespace ibmedic {
namespace {

constexpr ExtensionCode codes[] = {
    {linux_extension, 0, "success", ""},
    {linux_extension, 1, "the extension was invoked wrongly",
     "Correct the extension's settings; running it again unchanged will not help."},
    {linux_extension, 10, "Hyper-V integration services are missing",
     "Install Linux Integration Services, or use an image that has them."},
    {linux_extension, 11, "no Mellanox InfiniBand device was found",
     "Use an RDMA VM size with SR-IOV, or remove the extension."},
    {linux_extension, 12, "the image offer is not supported",
     "Use a supported image, or install the driver without the extension."},
    {linux_extension, 13, "the VM size is not supported",
     "Use a supported VM size, or install the driver without the extension."},
    {linux_extension, 14, "the operation failed",
     "Read /var/log/azure/ib-vmext-status; if a download failed, run the extension again."},
    {windows_extension, 0, "success", ""},
    {windows_extension, reboot_needed_code, "success, and a reboot is needed",
     "Reboot the VM when it is idle."},
    {windows_extension, 100, "not supported or could not be completed",
     "Check the PowerShell version, that the VM size has InfiniBand, and that the VM can download "
     "the driver."},
    {windows_extension, 240, "the operation timed out", "Run the extension again."},
    {windows_extension, 840, "the operation timed out", "Run the extension again."},
    {windows_extension, -1, "an exception occurred", "Running it again is unlikely to help."},
};

}  // namespace

std::string_view name_of(ExtensionStatus status) {
  switch (status) {
    case ExtensionStatus::success: return "success";
    case ExtensionStatus::transitioning: return "transitioning";
    case ExtensionStatus::warning: return "warning";
    case ExtensionStatus::error: return "error";
    case ExtensionStatus::unknown: return "unknown";
  }
  return {};
}

std::span<const ExtensionCode> extension_codes() { return codes; }

const ExtensionCode* documented_code(const Extension& extension) {
  const bool says_success = extension.code.is(0) || extension.code.is(reboot_needed_code);
  if (says_success != (extension.status == ExtensionStatus::success)) return nullptr;
  for (const ExtensionCode& known : codes) {
    if (known.extension == extension.type && extension.code.is(known.code)) return &known;
  }
  return nullptr;
}

}  // namespace ibmedic
