// Installing and removing this program's own service.

#include "host/own_files.h"
#include "host/platform.h"
#include "host/process/self.h"
#include "host/process/service.h"
#include "host/windows/services.h"

namespace ibmedic {
namespace {

constexpr const wchar_t* event_source =
    LR"(SYSTEM\CurrentControlSet\Services\EventLog\Application\ibmedic)";

Outcome register_event_source(const std::string& program) {
  const std::wstring path = native_path(program);
  const DWORD types = EVENTLOG_ERROR_TYPE | EVENTLOG_WARNING_TYPE | EVENTLOG_INFORMATION_TYPE;
  LSTATUS status =
      ::RegSetKeyValueW(HKEY_LOCAL_MACHINE, event_source, L"EventMessageFile", REG_EXPAND_SZ,
                        path.c_str(), static_cast<DWORD>((path.size() + 1) * sizeof(wchar_t)));
  if (status == ERROR_SUCCESS)
    status = ::RegSetKeyValueW(HKEY_LOCAL_MACHINE, event_source, L"TypesSupported", REG_DWORD,
                               &types, sizeof types);
  return status == ERROR_SUCCESS ? Outcome(done) : system_error("the event log's source", status);
}

Result<ServiceHandle> create_or_change(const std::wstring& command) {
  const std::wstring name = wide(own_service);
  auto service = open_service(own_service, SERVICE_ALL_ACCESS);
  if (service && ::ChangeServiceConfigW(service->get(), SERVICE_NO_CHANGE, SERVICE_AUTO_START,
                                        SERVICE_NO_CHANGE, command.c_str(), nullptr, nullptr,
                                        nullptr, nullptr, nullptr, nullptr) == 0)
    return system_error("cannot change the service");
  if (!service.absent()) return service;
  const ServiceHandle manager(::OpenSCManagerW(nullptr, nullptr, SC_MANAGER_CREATE_SERVICE),
                              ::CloseServiceHandle);
  SC_HANDLE created =
      !manager
          ? nullptr
          : ::CreateServiceW(manager.get(), name.c_str(), name.c_str(), SERVICE_ALL_ACCESS,
                             SERVICE_WIN32_OWN_PROCESS, SERVICE_AUTO_START, SERVICE_ERROR_NORMAL,
                             command.c_str(), nullptr, nullptr, nullptr, nullptr, nullptr);
  if (created == nullptr) return system_error("cannot create the service");
  return ServiceHandle(created, ::CloseServiceHandle);
}

Outcome describe_and_guard(const ServiceHandle& service) {
  wchar_t text[] = L"Serves this node's InfiniBand to Prometheus, and says what is wrong with it.";
  SERVICE_DESCRIPTIONW description{text};
  // Windows repeats the last action for every further failure.
  SC_ACTION restarts[] = {{SC_ACTION_RESTART, 5'000}, {SC_ACTION_RESTART, 60'000}};
  SERVICE_FAILURE_ACTIONSW actions{
      .dwResetPeriod = 86'400, .cActions = std::size(restarts), .lpsaActions = restarts};
  if (::ChangeServiceConfig2W(service.get(), SERVICE_CONFIG_DESCRIPTION, &description) == 0 ||
      ::ChangeServiceConfig2W(service.get(), SERVICE_CONFIG_FAILURE_ACTIONS, &actions) == 0)
    return system_error("cannot set the service up");
  return done;
}

}  // namespace

Outcome install_own_service(const Strings& arguments) {
  const auto program = own_executable();
  if (!program) return program.error();
  if (const Outcome trusted = check_trusted(*program); !trusted)
    return trusted.error().within(
        "the service would run as the system, and so would whoever replaces it");
  // The folder is made now, before an ordinary user can make it and so become its owner.
  const std::string& state = own_platform().state_directory;
  if (Outcome made =
          make_directories(state).then([&](auto /*made*/) { return check_trusted(state); });
      !made)
    return made;
  Strings command{*program};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return create_or_change(command_line_of(command))
      .then(describe_and_guard)
      .then([&](auto /*done*/) { return register_event_source(*program); });
}

Outcome uninstall_own_service() {
  const auto service = open_service(own_service, DELETE | SERVICE_STOP | SERVICE_QUERY_STATUS);
  if (!service) return service.error();
  if (SERVICE_STATUS status{}; !settled_state(*service).is(DWORD{SERVICE_STOPPED}))
    ::ControlService(service->get(), SERVICE_CONTROL_STOP, &status);
  if (!settled_state(*service).is(DWORD{SERVICE_STOPPED}))
    return failure("the service does not stop");
  if (::DeleteService(service->get()) == 0) return system_error("cannot remove the service");
  ::RegDeleteKeyW(HKEY_LOCAL_MACHINE, event_source);
  return done;
}

}  // namespace ibmedic
