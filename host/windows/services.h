#pragma once

#include "host/windows/win32.h"

namespace ibmedic {

constexpr const char* own_service = "ibmedic";

using ServiceHandle = std::unique_ptr<SC_HANDLE__, decltype(&::CloseServiceHandle)>;

// The result is absent when there is no such service.
Result<ServiceHandle> open_service(const std::string& name, DWORD access);
// Waits until the service is neither starting nor stopping, and returns the state that it has then.
Result<DWORD> settled_state(const ServiceHandle& service);

}  // namespace ibmedic
