#include "host/process/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "host/linux/child.h"
#include "host/linux/descriptor.h"
#include "host/linux/node_entry.h"
#include "host/own_files.h"

namespace ibmedic {
namespace {

struct ProcessState {
  bool is_dead = false;
  std::uint64_t group = 0;
  std::uint64_t start_ticks = 0;
};

Result<ProcessState> state_of(const std::string& id) {
  const auto line = read_own_file("/proc/" + id + "/stat", attribute_limit);
  if (!line) return line.error();
  // The command name, which ends at the last bracket, can hold spaces and brackets of its own.
  const auto fields = split_words(std::string_view(*line).substr(line->rfind(')') + 1));
  if (fields.size() < 20) return invalid("too few fields");
  return ProcessState{.is_dead = fields[0] == "Z" || fields[0] == "X",
                      .group = parse_decimal(fields[2]).value_or(0),
                      .start_ticks = parse_decimal(fields[19]).value_or(0)};
}

// A command's input and output are files in memory and not pipes. That way the command is never
// blocked by this process, and is not killed by SIGPIPE if this process dies in the middle of an
// install.
class Streams {
 public:
  explicit Streams(std::size_t output_limit) : output_limit_(static_cast<off_t>(output_limit)) {}

  Outcome open(std::string_view input) {
    input_ = Descriptor(::memfd_create("input", MFD_CLOEXEC));
    output_ = Descriptor(::memfd_create("output", MFD_CLOEXEC));
    if (!input_ || !output_ || !write_all(input_.get(), input) ||
        ::lseek(input_.get(), 0, SEEK_SET) < 0 || ::fcntl(output_.get(), F_SETFL, O_APPEND) < 0) {
      return system_error("cannot prepare the command's input and output");
    }
    return done;
  }

  bool connect() const {
    return ::dup2(input_.get(), STDIN_FILENO) >= 0 && ::dup2(output_.get(), STDOUT_FILENO) >= 0 &&
           ::dup2(output_.get(), STDERR_FILENO) >= 0;
  }

  void drop_old_output() const {
    if (const off_t start = tail_start(); start > 0) {
      ::fallocate(output_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start);
    }
  }

  std::string tail() const {
    std::string text(std::min(size(), output_limit_), '\0');
    const ssize_t count = ::pread(output_.get(), text.data(), text.size(), tail_start());
    text.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    return text;
  }

 private:
  off_t size() const {
    struct stat status {};
    ::fstat(output_.get(), &status);
    return status.st_size;
  }
  off_t tail_start() const { return std::max<off_t>(0, size() - output_limit_); }

  off_t output_limit_;
  Descriptor input_;
  Descriptor output_;
};

// Runs in the child. It waits for one byte from the parent before it starts the program, so the
// program never starts if the parent dies first.
[[noreturn]] void become_program(const Streams& streams, const NodeEntry& entry, int line,
                                 char* const* arguments, char* const* environment) {
  ::setsid();
  char go = 0;
  if (::read(line, &go, 1) != 1) ::_exit(127);
  if (entry.enter() && streams.connect() && ::chdir("/") == 0) {
    ::umask(022);
    reset_signals();
    close_descriptors_on_exec();
    ::execve(arguments[0], arguments, environment);
  }
  const int number = errno;
  ::send(line, &number, sizeof number, MSG_NOSIGNAL);
  ::_exit(127);
}

bool wait_until(Duration patience, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (Duration pause = 1ms; !condition(); pause = std::min<Duration>(pause * 2, 100ms)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

Result<int> await_exit(const ProcessMark& child, const Command& command, const Streams& streams) {
  int status = 0;
  auto looked_at = std::chrono::steady_clock::now();
  std::string shown;
  const auto has_exited = [&] {
    streams.drop_old_output();
    const auto now = std::chrono::steady_clock::now();
    if (command.on_output && now - looked_at > 2s) {
      looked_at = now;
      if (std::string tail = streams.tail(); tail != shown)
        command.on_output(shown = std::move(tail));
    }
    return ::waitpid(child.id, &status, WNOHANG) == child.id;
  };
  if (wait_until(command.timeout, has_exited)) {
    if (WIFEXITED(status)) return WEXITSTATUS(status);
    return failure(fmt::format("killed by signal {}", WTERMSIG(status)));
  }
  // The leader is reaped last, so that its id cannot pass to another group meanwhile.
  end_group(child, command.grace);
  has_exited();
  return Error{Cause::timed_out, "timed out after " + format_duration(command.timeout)};
}

}  // namespace

bool is_group_alive(const ProcessMark& leader) {
  if (leader.id <= 1) return false;
  const auto same_id = state_of(std::to_string(leader.id));
  if (same_id && same_id->start_ticks != leader.start_ticks) return false;
  if (same_id && !same_id->is_dead) return true;
  const Strings entries = list_directory("/proc", "/proc").or_empty();
  return std::any_of(entries.begin(), entries.end(), [&](const std::string& id) {
    const auto state = all_digits(id) ? state_of(id) : Result<ProcessState>();
    return state && !state->is_dead && state->group == static_cast<std::uint64_t>(leader.id);
  });
}

bool end_group(const ProcessMark& leader, Duration grace) {
  const auto all_gone = [&] { return !is_group_alive(leader); };
  if (all_gone()) return true;
  ::kill(-leader.id, SIGTERM);
  ::kill(-leader.id, SIGCONT);
  if (wait_until(grace, all_gone)) return true;
  ::kill(-leader.id, SIGKILL);
  return wait_until(5s, all_gone);
}

// posix_spawn() and process libraries cannot hold a child back until its id is in the journal, nor
// move it into the node's namespaces, so this forks by itself.
Completion run_command(const Command& command) {
  NodeEntry entry;
  if (auto opened = command.on_node ? entry.open() : done; !opened) return {opened.error(), {}};
  Streams streams(command.output_limit);
  if (auto opened = streams.open(command.input); !opened) return {opened.error(), {}};
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
    return {system_error("socketpair"), {}};
  Descriptor line(ends[0]);
  Descriptor child_line(ends[1]);
  const auto arguments = c_array(command.arguments);
  const auto environment = c_array(command.environment);

  // An inherited SIG_IGN would have the kernel discard the exit code.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t id = ::fork();
  if (id < 0) return {system_error("fork"), {}};
  if (id == 0) {
    line.close();
    become_program(streams, entry, child_line.get(), arguments.data(), environment.data());
  }
  child_line.close();

  const ProcessMark child{id, state_of(std::to_string(id)).or_empty().start_ticks};
  Outcome started = command.before_start ? command.before_start(child) : done;
  if (started) {
    int number = 0;
    ::send(line.get(), "g", 1, MSG_NOSIGNAL);
    if (::recv(line.get(), &number, sizeof number, MSG_WAITALL) > 0) {
      started = system_error("cannot run " + command.arguments[0], number);
    }
  }
  if (!started) {
    line.close();
    ::waitpid(id, nullptr, 0);
    return {started.error(), {}};
  }
  auto exit_code = await_exit(child, command, streams);
  return {std::move(exit_code), streams.tail()};
}

}  // namespace ibmedic
