// Runs this process as a service, under the service manager.

#include <mutex>

#include "host/log.h"
#include "host/platform.h"
#include "host/process/service.h"
#include "host/windows/lifetime.h"
#include "host/windows/services.h"

namespace ibmedic {
namespace {

std::mutex status_mutex;
SERVICE_STATUS_HANDLE status_handle = nullptr;
DWORD reported_state = 0;
const std::function<int()>* service_work = nullptr;

void report(DWORD state, int exit_code = 0) {
  const std::lock_guard lock(status_mutex);
  if (status_handle == nullptr ||
      (state == SERVICE_RUNNING && reported_state != SERVICE_START_PENDING))
    return;
  reported_state = state;
  constexpr DWORD controls =
      SERVICE_ACCEPT_STOP | SERVICE_ACCEPT_SHUTDOWN | SERVICE_ACCEPT_PARAMCHANGE;
  const bool is_pending = state == SERVICE_START_PENDING || state == SERVICE_STOP_PENDING;
  SERVICE_STATUS status{.dwServiceType = SERVICE_WIN32_OWN_PROCESS,
                        .dwCurrentState = state,
                        .dwControlsAccepted = state == SERVICE_RUNNING ? controls : 0,
                        .dwWin32ExitCode = static_cast<DWORD>(
                            exit_code != 0 ? ERROR_SERVICE_SPECIFIC_ERROR : NO_ERROR),
                        .dwServiceSpecificExitCode = static_cast<DWORD>(exit_code),
                        .dwWaitHint = is_pending ? 10'000U : 0U};
  ::SetServiceStatus(status_handle, &status);
}

DWORD WINAPI handle_control(DWORD control, DWORD /*type*/, void* /*data*/, void* /*context*/) {
  if (control == SERVICE_CONTROL_STOP || control == SERVICE_CONTROL_SHUTDOWN) {
    report(SERVICE_STOP_PENDING);
    raise_signal(Signal::stop);
  } else if (control == SERVICE_CONTROL_PARAMCHANGE) {
    raise_signal(Signal::reload);
  } else if (control != SERVICE_CONTROL_INTERROGATE) {
    return ERROR_CALL_NOT_IMPLEMENTED;
  }
  return NO_ERROR;
}

void WINAPI service_main(DWORD /*count*/, wchar_t** /*arguments*/) {
  status_handle =
      ::RegisterServiceCtrlHandlerExW(wide(own_service).c_str(), handle_control, nullptr);
  report(SERVICE_START_PENDING);
  log_to_event_log();
  exit_at_once((*service_work)());
}

void write_event(log::Level level, const std::string& line) {
  static HANDLE source = ::RegisterEventSourceW(nullptr, wide(own_service).c_str());
  constexpr WORD types[] = {EVENTLOG_INFORMATION_TYPE, EVENTLOG_INFORMATION_TYPE,
                            EVENTLOG_WARNING_TYPE, EVENTLOG_ERROR_TYPE};
  constexpr DWORD message = 1;  // of events.mc
  const std::wstring text = wide(line);
  const wchar_t* texts[] = {text.c_str()};
  ::ReportEventW(source, types[static_cast<int>(level)], 0, message, nullptr, 1, 0, texts, nullptr);
}

}  // namespace

void log_to_event_log() {
  ::SetEnvironmentVariableW(wide(event_log_variable).c_str(), L"1");
  log::divert(write_event);
}

void report_running() { report(SERVICE_RUNNING); }
void report_stopped(int exit_code) { report(SERVICE_STOPPED, exit_code); }

Error run_as_service(const std::function<int()>& work) {
  service_work = &work;
  std::wstring name = wide(own_service);
  const SERVICE_TABLE_ENTRYW table[] = {{name.data(), service_main}, {}};
  if (::StartServiceCtrlDispatcherW(table) != 0)
    ::Sleep(INFINITE);  // service_main() ends the process
  return invalid("only the service manager can start that; in a console, run `ibmedic serve`");
}

}  // namespace ibmedic
