#include "host/windows/questions.h"
#include "host/windows/win32.h"

// clang-format off
#include <initguid.h>
#include <devpkey.h>
#include <setupapi.h>
// clang-format on

namespace ibmedic::windows {
namespace {

struct Entry {
  HDEVINFO list;
  SP_DEVINFO_DATA data{sizeof data};

  bool read(const DEVPROPKEY& key, DEVPROPTYPE wanted, void* buffer, DWORD size) {
    DEVPROPTYPE type = 0;
    return ::SetupDiGetDevicePropertyW(list, &data, &key, &type, static_cast<BYTE*>(buffer), size,
                                       nullptr, 0) != 0 &&
           type == wanted;
  }

  std::string text(const DEVPROPKEY& key) {
    wchar_t buffer[512]{};
    return read(key, DEVPROP_TYPE_STRING, buffer, sizeof buffer - 2) ? narrow(buffer) : "";
  }

  Strings texts(const DEVPROPKEY& key) {
    std::wstring buffer(2048, L'\0');
    Strings parts;
    if (!read(key, DEVPROP_TYPE_STRING_LIST, buffer.data(), 2046 * sizeof(wchar_t))) return parts;
    for (const std::wstring& part : parts_of(buffer)) parts.push_back(narrow(part));
    return parts;
  }

  std::optional<unsigned> number(const DEVPROPKEY& key) {
    unsigned value = 0;
    return read(key, DEVPROP_TYPE_UINT32, &value, sizeof value) ? std::optional(value)
                                                                : std::nullopt;
  }

  std::string instance() {
    wchar_t buffer[512]{};
    ::SetupDiGetDeviceInstanceIdW(list, &data, buffer, std::size(buffer) - 1, nullptr);
    return narrow(buffer);
  }

  std::string interface_guid() {
    HKEY key = ::SetupDiOpenDevRegKey(list, &data, DICS_FLAG_GLOBAL, 0, DIREG_DRV, KEY_QUERY_VALUE);
    if (key == INVALID_HANDLE_VALUE) return {};
    const auto guid = registry_text(key, nullptr, L"NetCfgInstanceId");
    ::RegCloseKey(key);
    return narrow(guid.or_empty());
  }
};

bool is_mellanox(const std::string& instance) {
  return to_lower(instance).starts_with("pci\\ven_15b3");
}

}  // namespace

// This searches all device classes, because a card without a driver has no class, and WinOF
// registers its card as a system device.
Result<Devices> read_devices() {
  HDEVINFO list =
      ::SetupDiGetClassDevsW(nullptr, nullptr, nullptr, DIGCF_ALLCLASSES | DIGCF_PRESENT);
  if (list == INVALID_HANDLE_VALUE) return failure(system_error("SetupAPI").message);
  const Handle closer(list, ::SetupDiDestroyDeviceInfoList);
  Devices devices;
  Entry entry{list};
  for (DWORD index = 0; ::SetupDiEnumDeviceInfo(list, index, &entry.data) != 0; ++index) {
    const std::string instance = entry.instance();
    const std::string parent = entry.text(DEVPKEY_Device_Parent);
    if (!is_mellanox(instance) && !is_mellanox(parent)) continue;
    devices.all.push_back({.instance = instance,
                           .parent = parent,
                           .hardware_ids = entry.texts(DEVPKEY_Device_HardwareIds),
                           .description = entry.text(DEVPKEY_Device_DeviceDesc),
                           .service = entry.text(DEVPKEY_Device_Service),
                           .driver_version = entry.text(DEVPKEY_Device_DriverVersion),
                           .driver_provider = entry.text(DEVPKEY_Device_DriverProvider),
                           .firmware_version = entry.text(DEVPKEY_Device_FirmwareVersion),
                           .interface_guid = entry.interface_guid(),
                           .problem = entry.number(DEVPKEY_Device_ProblemCode),
                           .bus = entry.number(DEVPKEY_Device_BusNumber),
                           .address = entry.number(DEVPKEY_Device_Address)});
  }
  if (::GetLastError() != ERROR_NO_MORE_ITEMS) return failure(system_error("SetupAPI").message);
  return devices;
}

}  // namespace ibmedic::windows
