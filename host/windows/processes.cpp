#include "host/windows/questions.h"
#include "host/windows/win32.h"

// clang-format off
#include <tlhelp32.h>
// clang-format on

namespace ibmedic::windows {
namespace {

bool is_administrator() {
  alignas(SID) char administrators[SECURITY_MAX_SID_SIZE];
  DWORD size = sizeof administrators;
  BOOL is_member = FALSE;
  return ::CreateWellKnownSid(WinBuiltinAdministratorsSid, nullptr, administrators, &size) != 0 &&
         ::CheckTokenMembership(nullptr, administrators, &is_member) != 0 && is_member != 0;
}

// Without this privilege, even an administrator cannot look into the processes of other users.
void enable_debug_privilege() {
  HANDLE token = nullptr;
  TOKEN_PRIVILEGES wanted{1, {{{}, SE_PRIVILEGE_ENABLED}}};
  ::LookupPrivilegeValueW(nullptr, L"SeDebugPrivilege", &wanted.Privileges[0].Luid);
  ::OpenProcessToken(::GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token);
  ::AdjustTokenPrivileges(owned(token).get(), FALSE, &wanted, 0, nullptr, nullptr);
}

// Returns no libraries for a protected process. Only a few of Windows's own are protected.
Strings libraries_of(DWORD id) {
  Handle list = owned();
  // The call fails if the process is loading a library at that moment, so it is tried again.
  for (int tries = 0; tries < 5 && !list; ++tries) {
    list = owned(::CreateToolhelp32Snapshot(TH32CS_SNAPMODULE | TH32CS_SNAPMODULE32, id));
    if (!list && ::GetLastError() != ERROR_BAD_LENGTH) return {};
  }
  Strings names;
  MODULEENTRY32W entry{sizeof entry};
  for (BOOL more = ::Module32FirstW(list.get(), &entry); more != 0;
       more = ::Module32NextW(list.get(), &entry))
    names.push_back(narrow(entry.szModule));
  return names;
}

}  // namespace

Result<Processes> read_processes(bool with_libraries) {
  if (with_libraries && !is_administrator())
    return Error{Cause::denied, "only an administrator sees what other processes have loaded"};
  if (with_libraries) enable_debug_privilege();
  const Handle list = owned(::CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
  PROCESSENTRY32W entry{sizeof entry};
  if (!list || ::Process32FirstW(list.get(), &entry) == 0)
    return failure(system_error("the list of processes").message);
  Processes processes;
  do {
    const DWORD id = entry.th32ProcessID;
    processes.all.push_back(
        {id, narrow(entry.szExeFile), with_libraries && id != 0 ? libraries_of(id) : Strings()});
  } while (::Process32NextW(list.get(), &entry) != 0);
  return processes;
}

}  // namespace ibmedic::windows
