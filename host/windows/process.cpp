#include "host/process/process.h"

#include <fmt/core.h>

#include <thread>

#include "host/process/self.h"
#include "host/windows/held_lock.h"
#include "host/windows/spawn.h"

namespace ibmedic {
namespace {

// The job object has a name, so that a later healing pass can find a hook which has outlived the
// pass that started it.
std::wstring job_name(const ProcessMark& leader) {
  return wide(fmt::format("Global\\ibmedic-{}-{}", leader.id, leader.start_ticks));
}

Handle open_job(const ProcessMark& leader, DWORD access) {
  return owned(::OpenJobObjectW(access, FALSE, job_name(leader).c_str()));
}

bool has_processes(const Handle& job) {
  JOBOBJECT_BASIC_ACCOUNTING_INFORMATION counts{};
  return ::QueryInformationJobObject(job.get(), JobObjectBasicAccountingInformation, &counts,
                                     sizeof counts, nullptr) == 0 ||
         counts.ActiveProcesses > 0;
}

bool set_job_flags(const Handle& job, DWORD flags) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{.BasicLimitInformation{.LimitFlags = flags}};
  return ::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits,
                                   sizeof limits) != 0;
}

// A command's input and output are files and not pipes. That way the command is never blocked by
// this process, and does not fail if this process dies in the middle of an install.
Handle make_scratch_file(std::string_view purpose) {
  wchar_t folder[MAX_PATH + 1]{};
  ::GetTempPathW(MAX_PATH, folder);
  const std::wstring path =
      folder + wide(fmt::format("ibmedic-{}-{}-{}", purpose, ::GetCurrentProcessId(),
                                std::chrono::steady_clock::now().time_since_epoch().count()));
  return owned(::CreateFileW(path.c_str(), GENERIC_READ | FILE_APPEND_DATA, FILE_SHARE_READ,
                             restricted(Readers::same), CREATE_NEW,
                             FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr));
}

std::string tail_of(const Handle& file, std::size_t limit) {
  LARGE_INTEGER size{};
  ::GetFileSizeEx(file.get(), &size);
  std::string text(std::min<std::uint64_t>(size.QuadPart, limit), '\0');
  const std::uint64_t start = size.QuadPart - text.size();
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(start);
  place.OffsetHigh = static_cast<DWORD>(start >> 32);
  DWORD count = 0;
  ::ReadFile(file.get(), text.data(), static_cast<DWORD>(text.size()), &count, &place);
  text.resize(count);
  std::erase(text, '\r');
  return text;
}

// The child is still suspended here. Until it is resumed, the job object kills it if this process
// dies.
Outcome start_in_job(const Spawned& child, const ProcessMark& mark, const Handle& job,
                     const Command& command) {
  if (!job || !set_job_flags(job, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE) ||
      ::AssignProcessToJobObject(job.get(), child.process.get()) == 0)
    return system_error("cannot make a job object");
  // A lock on a range would end with this process, so the child gets a handle of the file instead.
  // Its own children do not inherit that.
  HANDLE theirs = nullptr;
  if (const Handle lock = command.lock_path.empty() ? owned() : open_lock_file(command.lock_path)) {
    ::DuplicateHandle(::GetCurrentProcess(), lock.get(), child.process.get(), &theirs, 0, FALSE,
                      DUPLICATE_SAME_ACCESS);
  }
  if (Outcome allowed = command.before_start ? command.before_start(mark) : done; !allowed)
    return allowed;
  // A job object keeps its name only while a handle to it is open. The child therefore gets a
  // handle, which its own children inherit.
  if (::DuplicateHandle(::GetCurrentProcess(), job.get(), child.process.get(), &theirs,
                        JOB_OBJECT_QUERY, TRUE, 0) == 0 ||
      !set_job_flags(job, 0) || ::ResumeThread(child.thread.get()) == static_cast<DWORD>(-1))
    return system_error("cannot start it");
  return done;
}

Result<int> await_exit(const Spawned& child, const ProcessMark& mark, const Command& command,
                       const Handle& output) {
  const Duration deadline = system_now().steady + command.timeout;
  std::string shown;
  for (Duration left = command.timeout; left > 0ms; left = deadline - system_now().steady) {
    const auto wait = static_cast<DWORD>(std::min<Duration>(left, 2s).count());
    if (DWORD code = 0; ::WaitForSingleObject(child.process.get(), wait) == WAIT_OBJECT_0 &&
                        ::GetExitCodeProcess(child.process.get(), &code) != 0)
      return static_cast<int>(code);
    if (std::string tail = tail_of(output, command.output_limit);
        command.on_output && tail != shown)
      command.on_output(shown = std::move(tail));
  }
  end_group(mark, command.grace);
  return Error{Cause::timed_out, "timed out after " + format_duration(command.timeout)};
}

}  // namespace

bool is_group_alive(const ProcessMark& leader) {
  const Handle job = open_job(leader, JOB_OBJECT_QUERY);
  return job ? has_processes(job) : ::GetLastError() == ERROR_ACCESS_DENIED;
}

// The processes are killed at once, because Windows has no way to ask a process without a window to
// stop.
bool end_group(const ProcessMark& leader, Duration /*grace*/) {
  if (const Handle job = open_job(leader, JOB_OBJECT_TERMINATE)) ::TerminateJobObject(job.get(), 1);
  for (int tries = 0; tries < 500 && is_group_alive(leader); ++tries)
    std::this_thread::sleep_for(10ms);
  return !is_group_alive(leader);
}

Completion run_command(const Command& command) {
  if (command.on_node) return {invalid("--healing.on-node is for Linux containers"), {}};
  const Handle input = make_scratch_file("input");
  const Handle output = make_scratch_file("output");
  if (!input || !output || !write_all(input.get(), command.input) ||
      ::SetFilePointerEx(input.get(), {}, nullptr, FILE_BEGIN) == 0)
    return {system_error("cannot prepare the command's input and output"), {}};

  const auto child =
      spawn({.arguments = command.arguments,
             .unquoted_tail = command.unquoted_tail,
             .environment = &command.environment,
             .directory = command.directory.empty() ? path_in_root("/", "/") : command.directory,
             .input = input.get(),
             .output = output.get(),
             .suspended = true});
  if (!child) return {child.error(), {}};
  FILETIME times[4]{};
  ::GetProcessTimes(child->process.get(), times, times + 1, times + 2, times + 3);
  const ProcessMark mark{static_cast<int>(::GetProcessId(child->process.get())),
                         ticks_of(times[0])};
  const Handle job = owned(::CreateJobObjectW(nullptr, job_name(mark).c_str()));
  if (const Outcome started = start_in_job(*child, mark, job, command); !started) {
    ::TerminateProcess(child->process.get(), 1);
    return {started.error(), {}};
  }
  auto exit_code = await_exit(*child, mark, command, output);
  return {std::move(exit_code), tail_of(output, command.output_limit)};
}

}  // namespace ibmedic
