#include "host/process/self.h"

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "base/path.h"
#include "host/log.h"
#include "host/process/heap.h"
#include "host/windows/lifetime.h"
#include "host/windows/win32.h"

// clang-format off
#include <psapi.h>
// clang-format on

namespace ibmedic {
namespace {

std::mutex signal_mutex;
std::condition_variable signal_raised;
Signal pending_signal = Signal::none;
std::atomic<bool> output_closed = false;

bool is_console(HANDLE stream) {
  DWORD mode = 0;
  return ::GetConsoleMode(stream, &mode) != 0;
}

// Only a console that understands the escape codes for colours counts as a terminal.
bool is_terminal(HANDLE stream) {
  DWORD mode = 0;
  return ::GetConsoleMode(stream, &mode) != 0 &&
         ::SetConsoleMode(stream, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

// A console is written to in UTF-16, since it has a code page of its own. A file or a pipe gets
// UTF-8.
bool write_text(DWORD which, std::string_view text) {
  HANDLE stream = ::GetStdHandle(which);
  if (!is_console(stream)) return write_all(stream, text);
  const std::wstring letters = wide(text);
  DWORD count = 0;
  return ::WriteConsoleW(stream, letters.data(), static_cast<DWORD>(letters.size()), &count,
                         nullptr) != 0;
}

// Gets the text of a call that fills a buffer and returns how many characters it used or needs.
template <class Call>
Result<std::string> text_from(Call call) {
  std::wstring text(32768, L'\0');
  const DWORD size = call(text.data(), static_cast<DWORD>(text.size()));
  if (size == 0 || size >= text.size()) return {};
  return narrow({text.data(), size});
}

}  // namespace

void prepare_process() {
  // Libraries must not be loaded from the working directory or PATH, and an error must not open a
  // dialogue that nobody would see.
  ::SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX);
  WSADATA sockets{};
  ::WSAStartup(MAKEWORD(2, 2), &sockets);
  if (environment_variable(event_log_variable)) log_to_event_log();
  serve_if_launcher();
}

Result<std::string> own_executable() {
  const auto path = text_from(
      [](wchar_t* text, DWORD size) { return ::GetModuleFileNameW(nullptr, text, size); });
  return path ? Result(with_slashes(*path)) : system_error("GetModuleFileName");
}

std::string absolute_path(const std::string& path) {
  // path_in_root() takes "/" to mean the system's drive, so it stays as it is.
  if (path == "/") return path;
  return with_slashes(text_from([&](wchar_t* text, DWORD size) {
                        return ::GetFullPathNameW(native_path(path).c_str(), size, text, nullptr);
                      }).value_or(path));
}

std::string host_name() {
  return text_from([](wchar_t* text, DWORD size) {
           return ::GetComputerNameExW(ComputerNameDnsHostname, text, &size) != 0 ? size : 0;
         })
      .or_empty();
}

Outcome print(std::string_view text) {
  if (write_text(STD_OUTPUT_HANDLE, text)) return done;
  output_closed = ::GetLastError() == ERROR_NO_DATA || ::GetLastError() == ERROR_BROKEN_PIPE;
  return output_closed ? Outcome(done) : system_error("standard output");
}

void print_error(std::string_view text) {
  if (environment_variable(event_log_variable)) return log::error(trim(text));
  write_text(STD_ERROR_HANDLE, text);
}

bool output_is_terminal() { return is_terminal(::GetStdHandle(STD_OUTPUT_HANDLE)); }
bool errors_go_to_terminal() { return is_terminal(::GetStdHandle(STD_ERROR_HANDLE)); }

bool output_is_closed() { return output_closed; }

Result<std::string> environment_variable(const std::string& name) {
  return text_from([&](wchar_t* text, DWORD size) {
    return ::GetEnvironmentVariableW(wide(name).c_str(), text, size);
  });
}

void raise_signal(Signal signal) {
  const std::lock_guard lock(signal_mutex);
  pending_signal = std::max(pending_signal, signal);
  signal_raised.notify_all();
}

void catch_signals() {
  ::SetConsoleCtrlHandler(
      [](DWORD event) -> BOOL {
        // A service gets these events too, whenever any user logs off, and must not stop for them.
        if (event == CTRL_LOGOFF_EVENT || event == CTRL_SHUTDOWN_EVENT) return TRUE;
        raise_signal(Signal::stop);
        return TRUE;
      },
      TRUE);
}

void release_signals() {}

void release_free_memory() {}

Signal wait_for_signal(Duration patience) {
  report_running();
  std::unique_lock lock(signal_mutex);
  signal_raised.wait_for(lock, patience, [] { return pending_signal != Signal::none; });
  return std::exchange(pending_signal, Signal::none);
}

// Unlike a normal exit, TerminateProcess() runs no library's cleanup, so it never waits for a
// thread that is stuck.
Result<int> run_abandonable(const std::function<int()>& work) {
  const int exit_code = work();
  ::TerminateProcess(::GetCurrentProcess(), exit_code);
  return exit_code;
}

ProcessUsage process_usage() {
  ProcessUsage usage;
  HANDLE self = ::GetCurrentProcess();
  FILETIME created{};
  FILETIME ended{};
  FILETIME kernel{};
  FILETIME user{};
  if (::GetProcessTimes(self, &created, &ended, &kernel, &user) != 0) {
    usage.cpu_seconds = static_cast<double>(ticks_of(kernel) + ticks_of(user)) / 1e7;
    usage.start_time_seconds = to_seconds(wall_time_of(created).time_since_epoch());
  }
  if (PROCESS_MEMORY_COUNTERS memory{}; ::GetProcessMemoryInfo(self, &memory, sizeof memory) != 0) {
    usage.resident_bytes = std::uint64_t{memory.WorkingSetSize};
    usage.virtual_bytes = std::uint64_t{memory.PagefileUsage};
  }
  if (DWORD handles = 0; ::GetProcessHandleCount(self, &handles) != 0)
    usage.open_files = std::uint64_t{handles};
  return usage;
}

}  // namespace ibmedic
