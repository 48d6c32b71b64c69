#include "host/process/launcher.h"

#include "host/platform.h"
#include "host/windows/lifetime.h"
#include "host/windows/spawn.h"

namespace ibmedic {
namespace {

// Windows cannot fork, so the launcher is this program again:
//   ibmedic.exe <marker> COMMAND... <marker> ALLOWED_OPTION...
constexpr std::string_view marker = "--launcher-only";

HANDLE log_stream() {
  HANDLE stream = ::GetStdHandle(STD_ERROR_HANDLE);
  const DWORD type = ::GetFileType(stream);
  return type == FILE_TYPE_DISK || type == FILE_TYPE_PIPE ? stream : nullptr;
}

class PipedLauncher : public Launcher {
 public:
  PipedLauncher(Handle line, Strings allowed_options)
      : line_(std::move(line)), allowed_options_(std::move(allowed_options)) {}

  // A request is one byte for each allowed option, so no text crosses from the listening process.
  Outcome launch(const Strings& options) override {
    std::string request;
    for (const std::string& option : allowed_options_)
      request += contains(options, option) ? '\1' : '\0';
    if (!write_all(line_.get(), request + '\0'))
      return system_error("the launcher does not answer");
    return done;
  }

 private:
  Handle line_;
  Strings allowed_options_;
};

}  // namespace

void serve_if_launcher() {
  const Strings words = command_arguments(0, nullptr);
  if (words.size() < 3 || words[0] != marker) return;
  const auto end = std::find(words.begin() + 2, words.end(), marker);
  const Strings allowed(end + (end == words.end() ? 0 : 1), words.end());
  for (;;) {
    Strings arguments(words.begin() + 1, end);
    for (std::size_t index = 0; index <= allowed.size(); ++index) {
      char wanted = 0;
      DWORD count = 0;
      if (::ReadFile(::GetStdHandle(STD_INPUT_HANDLE), &wanted, 1, &count, nullptr) == 0 ||
          count == 0)
        exit_at_once(0);
      if (wanted != 0 && index < allowed.size()) arguments.push_back(allowed[index]);
    }
    if (const auto child = spawn({.arguments = arguments, .output = log_stream()}); !child)
      print_error(child.error().message + "\n");
  }
}

Result<std::unique_ptr<Launcher>> start_launcher(const Strings& command,
                                                 const Strings& allowed_options) {
  HANDLE ends[2]{};
  if (::CreatePipe(&ends[0], &ends[1], nullptr, 65536) == 0) return system_error("CreatePipe");
  const Handle launcher_line = owned(ends[0]);
  Handle line = owned(ends[1]);
  Strings arguments{own_executable().or_empty()};
  for (const Strings* part : {&command, &allowed_options}) {
    arguments.emplace_back(marker);
    arguments.insert(arguments.end(), part->begin(), part->end());
  }
  const auto child = spawn({.arguments = arguments, .input = ends[0], .output = log_stream()});
  if (!child) return child.error();
  return std::unique_ptr<Launcher>(
      std::make_unique<PipedLauncher>(std::move(line), allowed_options));
}

// The command needs no wrapping here, since stopping a service does not end its children.
Strings outside_own_service(const Strings& command, const std::string& /*unit*/) { return command; }

// Only the most dangerous privileges are removed. The others stay, because it is not documented
// which of them a counter provider needs.
Outcome give_up_capabilities(bool /*binds_low_port*/) {
  HANDLE opened = nullptr;
  if (::OpenProcessToken(::GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &opened) == 0)
    return system_error("OpenProcessToken");
  const Handle token = owned(opened);
  for (const wchar_t* name :
       {L"SeAssignPrimaryTokenPrivilege", L"SeDebugPrivilege", L"SeLoadDriverPrivilege",
        L"SeRestorePrivilege", L"SeShutdownPrivilege", L"SeTakeOwnershipPrivilege",
        L"SeTcbPrivilege"}) {
    TOKEN_PRIVILEGES removed{1, {{{}, SE_PRIVILEGE_REMOVED}}};
    if (::LookupPrivilegeValueW(nullptr, name, &removed.Privileges[0].Luid) == 0 ||
        ::AdjustTokenPrivileges(token.get(), FALSE, &removed, 0, nullptr, nullptr) == 0)
      return system_error("AdjustTokenPrivileges");
  }
  return done;
}

// The process enters a job object that allows only one process, so it cannot start another.
Outcome give_up_executing() {
  const Handle job = owned(::CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_BASIC_LIMIT_INFORMATION limits{.LimitFlags = JOB_OBJECT_LIMIT_ACTIVE_PROCESS,
                                           .ActiveProcessLimit = 1};
  if (!job ||
      ::SetInformationJobObject(job.get(), JobObjectBasicLimitInformation, &limits,
                                sizeof limits) == 0 ||
      ::AssignProcessToJobObject(job.get(), ::GetCurrentProcess()) == 0)
    return system_error("cannot enter a job object");
  return done;
}

}  // namespace ibmedic
