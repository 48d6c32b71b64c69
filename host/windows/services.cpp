// Looking at a service, and starting one.

#include "host/windows/services.h"

#include <thread>

#include "host/process/service.h"
#include "host/windows/questions.h"

namespace ibmedic {

Result<ServiceHandle> open_service(const std::string& name, DWORD access) {
  const std::string subject = "the service " + name;
  const ServiceHandle manager(::OpenSCManagerW(nullptr, nullptr, SC_MANAGER_CONNECT),
                              ::CloseServiceHandle);
  if (!manager) return failure(system_error("the service manager").message);
  ServiceHandle service(::OpenServiceW(manager.get(), wide(name).c_str(), access),
                        ::CloseServiceHandle);
  if (!service) return system_error(subject);
  return service;
}

Result<DWORD> settled_state(const ServiceHandle& service) {
  for (int tries = 0; tries < 600; ++tries, std::this_thread::sleep_for(100ms)) {
    SERVICE_STATUS status{};
    if (::QueryServiceStatus(service.get(), &status) == 0)
      return system_error("QueryServiceStatus");
    const DWORD state = status.dwCurrentState;
    if (state != SERVICE_START_PENDING && state != SERVICE_STOP_PENDING) return state;
  }
  return Error{Cause::timed_out, "the service has been starting or stopping for a minute"};
}

Outcome start_service(const std::string& name) {
  const std::string subject = "cannot start the service " + name;
  const auto service = open_service(name, SERVICE_START | SERVICE_QUERY_STATUS);
  if (!service) return service.error();
  if (::StartServiceW(service->get(), 0, nullptr) == 0 &&
      ::GetLastError() != ERROR_SERVICE_ALREADY_RUNNING)
    return system_error(subject);
  return settled_state(*service).then([&](DWORD state) {
    return state == SERVICE_RUNNING ? Outcome(done) : failure(subject + ": it stopped again");
  });
}

Result<windows::Service> windows::read_service(const std::string& name) {
  const auto service = open_service(name, SERVICE_QUERY_STATUS | SERVICE_QUERY_CONFIG);
  if (!service) return service.error();
  SERVICE_STATUS status{};
  alignas(QUERY_SERVICE_CONFIGW) char buffer[8192]{};  // the most that it can need
  auto* config = reinterpret_cast<QUERY_SERVICE_CONFIGW*>(buffer);
  DWORD needed = 0;
  if (::QueryServiceStatus(service->get(), &status) == 0 ||
      ::QueryServiceConfigW(service->get(), config, sizeof buffer, &needed) == 0)
    return system_error("the service");
  if (status.dwCurrentState == SERVICE_RUNNING) return Service{"running"};
  if (status.dwCurrentState != SERVICE_STOPPED) return Service{"changing"};

  const auto processes = read_processes(false);
  if (!processes) return processes.error();
  const std::string command = to_lower(narrow(config->lpBinaryPathName));
  const auto is_its_program = [&](const Processes::Process& process) {
    return has_text(command, "\\" + to_lower(process.name));
  };
  return Service{"stopped", config->dwStartType == SERVICE_DISABLED,
                 std::any_of(processes->all.begin(), processes->all.end(), is_its_program)};
}

}  // namespace ibmedic
