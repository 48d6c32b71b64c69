#include "host/process/process.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "host/linux/child.h"
#include "host/linux/command_streams.h"
#include "host/linux/held_lock.h"
#include "host/linux/node_entry.h"
#include "host/linux/process_family.h"
#include "host/linux/supervisor.h"

namespace ibmedic {
namespace {

Result<int> exit_code_of(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  return failure(fmt::format("killed by signal {}", WTERMSIG(wait_status)));
}

// One call of run_command(). Its child is the command itself, or the command's supervisor.
// posix_spawn() and process libraries cannot hold a child back until its id is in the journal, nor
// move it into the node's namespaces, so this forks by itself.
class CommandRun {
 public:
  explicit CommandRun(const Command& command) : command_(command), streams_(command.output_limit) {}

  Completion run() {
    if (auto opened = command_.on_node ? entry_.open() : done; !opened) return {opened.error(), {}};
    if (auto opened = streams_.open(command_.input); !opened) return {opened.error(), {}};
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
      return {system_error("socketpair"), {}};
    line_ = Descriptor(ends[0]);
    child_line_ = Descriptor(ends[1]);
    // An inherited SIG_IGN would have the kernel discard the exit code.
    std::signal(SIGCHLD, SIG_DFL);
    auto exit_code = command_.lock_path.empty() ? run_directly() : run_supervised();
    return {std::move(exit_code), streams_.tail()};
  }

 private:
  Outcome fork_child(const std::function<void()>& become) {
    child_ = ::fork();
    if (child_ < 0) return system_error("fork");
    if (child_ == 0) {
      line_.close();
      become();
    }
    child_line_.close();
    return done;
  }

  Error call_off(Error reason) {
    line_.close();
    ::waitpid(child_, nullptr, 0);
    return reason;
  }

  Error cannot_run(int number) {
    return call_off(system_error("cannot run " + command_.arguments[0], number));
  }

  Error timeout_error() const {
    return {Cause::timed_out, "timed out after " + format_duration(command_.timeout)};
  }

  Outcome announce(int id) {
    leader_ = {id, state_of(id).or_empty().start_ticks};
    return command_.before_start ? command_.before_start(leader_) : done;
  }

  void show_output() {
    const auto now = std::chrono::steady_clock::now();
    if (!command_.on_output || now - shown_at_ <= 2s) return;
    shown_at_ = now;
    if (std::string tail = streams_.tail(); tail != shown_)
      command_.on_output(shown_ = std::move(tail));
  }

  Result<int> run_directly() {
    const auto arguments = c_array(command_.arguments);
    const auto environment = c_array(command_.environment);
    const Outcome forked = fork_child([&] {
      ::setsid();
      await_leave(child_line_.get());
      if (!entry_.enter()) refuse_to_start(child_line_.get());
      become_program(arguments.data(), environment.data(), streams_.input(), streams_.output(),
                     child_line_.get());
    });
    if (!forked) return forked.error();
    if (const Outcome allowed = announce(child_); !allowed) return call_off(allowed.error());
    if (const int number = give_leave(line_.get()); number != 0) return cannot_run(number);

    int status = 0;
    const auto has_exited = [&] {
      streams_.drop_old_output();
      show_output();
      return ::waitpid(child_, &status, WNOHANG) == child_;
    };
    if (wait_until(command_.timeout, has_exited)) return exit_code_of(status);
    // The leader is reaped last, so that its id cannot pass to another group meanwhile.
    end_group(leader_, command_.grace);
    has_exited();
    return timeout_error();
  }

  // Both this process and the supervisor hold the lock, so it outlasts the death of either.
  Result<int> run_supervised() {
    make_directories(directory_of(command_.lock_path));
    auto lock = open_locked(command_.lock_path, 1s, Sharing::shared);
    if (!lock && lock.error().cause == Cause::timed_out) return failure(lock.error().message);
    const Outcome forked = fork_child([&] {
      supervise(command_, entry_, streams_, std::move(lock).or_empty(), child_line_.get());
    });
    if (!forked) return forked.error();
    const SupervisorReport unheard{.error = ECHILD};
    const SupervisorReport made = receive_report().value_or(unheard);
    if (made.error != 0) return cannot_run(made.error);
    if (const Outcome allowed = announce(made.id); !allowed) return call_off(allowed.error());
    ::send(line_.get(), "g", 1, MSG_NOSIGNAL);
    if (const auto started = receive_report(); started && started->error != 0)
      return cannot_run(started->error);
    return await_supervisor();
  }

  std::optional<SupervisorReport> receive_report() const {
    SupervisorReport report;
    ssize_t size = 0;
    do {
      size = ::recv(line_.get(), &report, sizeof report, MSG_WAITALL);
    } while (size < 0 && errno == EINTR);
    return size == sizeof report ? std::optional(report) : std::nullopt;
  }

  Result<int> await_supervisor() {
    const auto deadline = std::chrono::steady_clock::now() + command_.timeout;
    const auto has_spoken = [&] {
      show_output();
      pollfd line{line_.get(), POLLIN, 0};
      return ::poll(&line, 1, 0) > 0;
    };
    // Only a supervisor that has been stopped stays silent for so long.
    if (!wait_until(command_.timeout + command_.grace + 2 * kill_patience, has_spoken))
      end_group(leader_, command_.grace);
    const auto report = receive_report();
    if (report && report->is_stuck) {
      Error error = report->timed_out ? timeout_error() : failure("killed by a signal");
      error.message += ", and a process of it is stuck in the kernel";
      return error;
    }
    ::waitpid(child_, nullptr, 0);
    if (report) return report->timed_out ? timeout_error() : exit_code_of(report->wait_status);

    // An install is not cut short only because its supervisor was killed.
    ProcessFamily family(leader_);
    const auto left = deadline - std::chrono::steady_clock::now();
    const bool has_ended =
        wait_until(std::chrono::duration_cast<Duration>(left), [&] { return !family.is_alive(); });
    end_group(leader_, command_.grace);
    return has_ended ? failure("lost its supervisor, and so its exit code") : timeout_error();
  }

  const Command& command_;
  NodeEntry entry_;
  CommandStreams streams_;
  Descriptor line_;
  Descriptor child_line_;
  pid_t child_ = 0;
  ProcessMark leader_;
  std::chrono::steady_clock::time_point shown_at_ = std::chrono::steady_clock::now();
  std::string shown_;
};

}  // namespace

Completion run_command(const Command& command) { return CommandRun(command).run(); }

}  // namespace ibmedic
