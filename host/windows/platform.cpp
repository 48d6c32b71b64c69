#include "host/platform.h"

#include "base/path.h"
#include "host/windows/lifetime.h"
#include "host/windows/win32.h"

// clang-format off
#include <shellapi.h>
#include <shlobj.h>
#include <userenv.h>
// clang-format on

namespace ibmedic {

namespace {

// This asks Windows and not the environment, which may differ between a service and a console.
std::string program_data() {
  wchar_t path[MAX_PATH]{};
  const HRESULT found =
      ::SHGetFolderPathW(nullptr, CSIDL_COMMON_APPDATA, nullptr, SHGFP_TYPE_CURRENT, path);
  return found == S_OK ? with_slashes(narrow(path)) : "C:/ProgramData";
}

}  // namespace

const Platform& own_platform() {
  static const std::string folder = program_data() + "/ibmedic";
  static const Platform platform{.is_windows = true,
                                 .config_file = folder + "/config.yaml",
                                 .state_directory = folder + "/state"};
  return platform;
}

// The arguments are fetched again, because main() gets them in the ANSI code page, which cannot
// hold every name.
Strings command_arguments(int count, char** /*arguments*/) {
  wchar_t** words = ::CommandLineToArgvW(::GetCommandLineW(), &count);
  Strings result;
  for (int index = 1; words != nullptr && index < count; ++index)
    result.push_back(narrow(words[index]));
  ::LocalFree(words);
  return result;
}

// A hook gets the system's environment variables, without which few programs start, and none of a
// user's.
Strings clean_environment() {
  void* block = nullptr;
  if (::CreateEnvironmentBlock(&block, nullptr, FALSE) == 0) return {};
  Strings variables;
  for (std::wstring_view each = static_cast<wchar_t*>(block); !each.empty();
       each = each.data() + each.size() + 1)
    variables.push_back(narrow(each));
  ::DestroyEnvironmentBlock(block);
  return variables;
}

bool is_absolute_path(std::string_view path) { return starts_with_drive(path); }

std::string hash_password_like(const std::string& /*password*/, const std::string& /*hash*/) {
  return {};
}

Outcome pin_to_cpus(const std::vector<unsigned>& cpus) {
  DWORD_PTR mask = 0;
  for (const unsigned cpu : cpus) {
    if (cpu >= 64) return invalid("only the first 64 CPUs can be named on Windows");
    mask |= DWORD_PTR{1} << cpu;
  }
  if (::SetProcessAffinityMask(::GetCurrentProcess(), mask) != 0) return done;
  return system_error("SetProcessAffinityMask");
}

// The idle priority class would be too low: beside a job that spins on every core, scrapes would
// time out.
Outcome lower_priority() {
  if (::SetPriorityClass(::GetCurrentProcess(), BELOW_NORMAL_PRIORITY_CLASS) != 0) return done;
  return system_error("cannot lower the priority");
}

void exit_at_once(int exit_code) {
  report_stopped(exit_code);
  ::TerminateProcess(::GetCurrentProcess(), exit_code);
  std::_Exit(exit_code);
}

}  // namespace ibmedic
