#include "host/linux/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/linux/output_pipe.h"
#include "host/linux/process_family.h"

namespace ibmedic {
namespace {

Duration steady_time() {
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

class Supervisor {
 public:
  Supervisor(const Command& command, const CommandStreams& streams, Descriptor lock, int line)
      : command_(command), streams_(streams), lock_(std::move(lock)), line_(line) {}

  void run(const NodeEntry& entry) {
    if (!detach(entry) || !fork_leader()) {
      report_.error = errno;
      return send_report();
    }
    const StepCgroup cgroup = StepCgroup::make(leader_, command_.on_node);
    send_report();
    if (start_program() && !exits_in_time()) end_family();
    output_.copy_to(streams_);
    if (const auto discarder = output_.leave_to_discarder()) cgroup.release(*discarder);
    cgroup.remove();
    lock_.close();
    ::waitpid(leader_.id, &report_.wait_status, 0);
    send_report();
  }

 private:
  // Gives up all that is the pass's: its session, its signals, its streams and its locks.
  bool detach(const NodeEntry& entry) {
    sigset_t signals;
    sigfillset(&signals);
    ::sigprocmask(SIG_SETMASK, &signals, nullptr);
    ::setsid();
    ::prctl(PR_SET_NAME, supervisor_name);
    const int null = ::open("/dev/null", O_RDWR | O_CLOEXEC);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      if (null < 0 || ::dup2(null, stream) < 0) return false;
    }
    if (!entry.enter() || ::chdir("/") < 0) return false;
    close_descriptors_but({line_, lock_.get(), streams_.input(), streams_.output()});
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, time_is_up);
    signals_ = Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    return signals_ && ::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
  }

  bool fork_leader() {
    const Descriptor output = output_.open();
    int ends[2];
    if (!output || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) return false;
    leader_line_ = Descriptor(ends[0]);
    const Descriptor its_line(ends[1]);
    const pid_t id = ::fork();
    if (id < 0) return false;
    if (id == 0) {
      close_descriptors_but({its_line.get(), streams_.input(), output.get()});
      await_leave(its_line.get());
      become_program(c_array(command_.arguments).data(), c_array(command_.environment).data(),
                     streams_.input(), output.get(), its_line.get());
    }
    ::setpgid(id, id);
    leader_ = {id, state_of(id).or_empty().start_ticks};
    report_.id = id;
    return true;
  }

  bool start_program() {
    char go = 0;
    const bool may_start = ::recv(line_, &go, 1, 0) == 1;
    if (may_start) report_.error = give_leave(leader_line_.get());
    leader_line_.close();
    if (!may_start || report_.error != 0) return false;
    send_report();
    return true;
  }

  // A leader that a signal has killed had no chance to wait for its installer, so that counts as no
  // exit.
  bool exits_in_time() {
    const Duration deadline = steady_time() + command_.timeout;
    for (;;) {
      const int ending = reap_all_but_leader();
      // The signals are read after the look at the leader, since end_group() sends its own first.
      const bool has_news = read_signals();
      if (report_.timed_out) return false;
      if (ending != 0) return ending == CLD_EXITED;
      const Duration left = deadline - steady_time();
      report_.timed_out = left <= 0ms;
      if (!has_news) copy_output_within(std::clamp<Duration>(left, 0ms, 1h));
    }
  }

  // Returns how the leader has ended as a CLD_ value, or 0. It stays a zombie, so that its id is
  // not reused and a later pass can find this process as its parent.
  int reap_all_but_leader() const {
    for (;;) {
      siginfo_t child{};
      ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT);
      if (child.si_pid == 0) return 0;
      if (child.si_pid == leader_.id) return child.si_code;
      ::waitpid(child.si_pid, nullptr, 0);
    }
  }

  bool read_signals() {
    bool any = false;
    for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0; any = true)
      report_.timed_out |= signal.ssi_signo == time_is_up;
    return any;
  }

  // Returns early, and true, when a signal has come.
  bool copy_output_within(Duration patience) {
    pollfd sources[] = {{signals_.get(), POLLIN, 0}, {output_.descriptor(), POLLIN, 0}};
    ::poll(sources, std::size(sources), static_cast<int>(patience / 1ms));
    output_.copy_to(streams_);
    return sources[0].revents != 0;
  }

  // A process that forks and exits during the look through /proc stays there as a zombie of this
  // one. So a look that finds only a leader that was dead before it has missed nothing.
  bool is_leader_left_alone(ProcessFamily& family) const {
    bool is_alone = reap_all_but_leader() != 0;
    for (const ProcessState& member : family.members()) {
      if (member.id == leader_.id) continue;
      is_alone = false;
      if (member.is_dead) ::waitpid(member.id, nullptr, WNOHANG);
    }
    return is_alone;
  }

  void end_family() {
    ProcessFamily family(leader_);
    family.ask_to_stop();
    const Duration kill_time = steady_time() + command_.grace;
    while (!is_leader_left_alone(family)) {
      if (steady_time() >= kill_time) family.kill();
      if (steady_time() >= kill_time + kill_patience && !std::exchange(report_.is_stuck, true))
        send_report();
      const Duration next_look = steady_time() + (report_.is_stuck ? 5s : 50ms);
      while (steady_time() < next_look && !copy_output_within(50ms)) {
      }
      read_signals();
    }
  }

  void send_report() const { ::send(line_, &report_, sizeof report_, MSG_NOSIGNAL); }

  const Command& command_;
  const CommandStreams& streams_;
  Descriptor lock_;
  int line_;
  Descriptor signals_;
  OutputPipe output_;
  Descriptor leader_line_;
  ProcessMark leader_;
  SupervisorReport report_;
};

}  // namespace

void supervise(const Command& command, const NodeEntry& entry, const CommandStreams& streams,
               Descriptor lock, int line) {
  Supervisor(command, streams, std::move(lock), line).run(entry);
  ::_exit(0);
}

}  // namespace ibmedic
