#include "host/process/self.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "host/linux/descriptor.h"
#include "host/own_files.h"
#include "host/process/heap.h"

namespace ibmedic {
namespace {

WallTime started_at;

sigset_t caught_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, number);
  return signals;
}

Result<std::uint64_t> count_open_files() {
  // Since Linux 6.2 the directory's size is the count, which saves listing hundreds of entries.
  struct stat status {};
  if (::stat("/proc/self/fd", &status) == 0 && status.st_size > 0)
    return static_cast<std::uint64_t>(status.st_size);
  const auto names = list_directory("/proc/self/fd", "/proc/self/fd");
  if (!names) return names.error();
  return names->size() - 1;  // without the one that did the listing
}

Result<std::uint64_t> bytes_of_pages(std::uint64_t pages) {
  return pages * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

// Grows the kernel's table of descriptors while there is only one thread. With more threads, each
// doubling of the table waits for all cores to pass through the scheduler, which takes longer than
// a whole collection.
void make_room_for_descriptors() {
  constexpr int room = 1000;
  const Descriptor highest(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, room));
}

[[noreturn]] void work_and_report(const std::function<int()>& work, int report) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  make_room_for_descriptors();  // a fork gets a small table again
  const auto code = static_cast<char>(work());
  // A process that reads our output waits until these streams close, so they are closed before the
  // exit, which may hang.
  const Descriptor null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), stream);
  write_all(report, {&code, 1});
  std::exit(0);
}

}  // namespace

void prepare_process() {
  started_at = system_now().wall;
  std::signal(SIGPIPE, SIG_IGN);
  // If a standard stream is closed, the next file that is opened gets its number, and log lines
  // would be written into that file.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
  make_room_for_descriptors();
  // The threads seldom run at the same time, so one heap is enough for all. Each further heap would
  // stay resident.
  ::mallopt(M_ARENA_MAX, 1);
  // The next scrape needs the memory that this one frees. Returning it to the kernel would cost a
  // page fault for each page.
  ::mallopt(M_MMAP_THRESHOLD, mebibyte);
  ::mallopt(M_TRIM_THRESHOLD, 2 * mebibyte);
}

void release_free_memory() { ::malloc_trim(0); }

Result<std::string> own_executable() { return read_link_text("/proc/self/exe", "/proc/self/exe"); }

std::string absolute_path(const std::string& path) {
  char directory[PATH_MAX];
  if (path.empty() || path.starts_with('/') || ::getcwd(directory, sizeof directory) == nullptr)
    return path;
  return std::string(directory) + "/" + path;
}

std::string host_name() {
  char name[HOST_NAME_MAX + 1]{};
  ::gethostname(name, sizeof name - 1);
  return name;
}

Outcome print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE) return system_error("standard output");
  return done;
}

void print_error(std::string_view text) { write_all(STDERR_FILENO, text); }

bool output_is_terminal() { return ::isatty(STDOUT_FILENO) == 1; }
bool errors_go_to_terminal() { return ::isatty(STDERR_FILENO) == 1; }

bool output_is_closed() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return ::poll(&output, 1, 0) > 0;
}

Result<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) return {};
  return std::string(value);
}

void catch_signals() {
  const sigset_t signals = caught_signals();
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
}

void release_signals() {
  sigset_t signals = caught_signals();
  sigdelset(&signals, SIGHUP);
  ::sigprocmask(SIG_UNBLOCK, &signals, nullptr);
}

Signal wait_for_signal(Duration patience) {
  const sigset_t signals = caught_signals();
  patience = std::max(patience, 0ms);
  const timespec timeout{patience / 1s, (patience % 1s) / 1ns};
  const int number = ::sigtimedwait(&signals, nullptr, &timeout);
  if (number < 0) return Signal::none;
  return number == SIGHUP ? Signal::reload : Signal::stop;
}

Result<int> run_abandonable(const std::function<int()>& work) {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) < 0) return work();
  const Descriptor result(ends[0]);
  Descriptor report(ends[1]);
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t id = ::fork();
  if (id < 0) return work();
  if (id == 0) work_and_report(work, report.get());
  report.close();

  char code = 0;
  const bool reported = ::read(result.get(), &code, 1) == 1;
  // The pipe closes when the child has really ended.
  pollfd ended{result.get(), POLLIN, 0};
  int status = 0;
  if (::poll(&ended, 1, 500) > 0) ::waitpid(id, &status, 0);
  if (!reported || status != 0) return failure("the process that read the node ended abnormally");
  return static_cast<unsigned char>(code);
}

ProcessUsage process_usage() {
  ProcessUsage usage;
  usage.cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  usage.start_time_seconds = to_seconds(started_at.time_since_epoch());
  const std::string line = read_own_file("/proc/self/statm", attribute_limit).or_empty();
  if (const auto pages = split(line, ' '); pages.size() > 1) {
    usage.virtual_bytes = parse_decimal(pages[0]).then(bytes_of_pages);
    usage.resident_bytes = parse_decimal(pages[1]).then(bytes_of_pages);
  }
  // The link count of this directory is the number of threads plus two.
  if (struct stat status{}; ::stat("/proc/self/task", &status) == 0 && status.st_nlink > 2)
    usage.threads = static_cast<std::uint64_t>(status.st_nlink - 2);
  usage.open_files = count_open_files();
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0)
    usage.open_file_limit = limit.rlim_cur;
  return usage;
}

}  // namespace ibmedic
