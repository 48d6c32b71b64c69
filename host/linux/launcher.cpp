#include "host/process/launcher.h"

#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>

#include "host/linux/child.h"
#include "host/linux/descriptor.h"
#include "host/own_files.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

#if defined(__x86_64__)
constexpr unsigned native_architecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr unsigned native_architecture = AUDIT_ARCH_AARCH64;
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
constexpr unsigned native_architecture = AUDIT_ARCH_PPC64LE;
#else
#error "Add this processor's AUDIT_ARCH value."
#endif

bool is_root_service() {
  // Every descendant of a service inherits systemd's variables, so the process ids must also show
  // that systemd started this very process.
  const bool is_service = environment_variable("SYSTEMD_EXEC_PID").is(std::to_string(::getpid())) ||
                          (environment_variable("INVOCATION_ID") && ::getppid() == 1);
  return is_service && ::geteuid() == 0 && is_directory("/run/systemd/system");
}

// A request is one byte for each allowed option, so no text crosses from the listening process.
[[noreturn]] void serve_requests(int line, const Strings& command, const Strings& allowed_options) {
  ::prctl(PR_SET_NAME, "ibmedic-launch");
  // A launcher ends when the other end of its socket closes. This one must therefore not keep open
  // the socket of a launcher that was started before it.
  for (int other = 3; other < 64; ++other) {
    if (other != line) ::close(other);
  }
  std::signal(SIGCHLD, SIG_IGN);
  std::string request(allowed_options.size() + 1, '\0');
  for (;;) {
    const ssize_t size = ::recv(line, request.data(), request.size(), 0);
    if (size < 0 && errno == EINTR) continue;
    if (size != static_cast<ssize_t>(request.size())) ::_exit(0);
    Strings arguments = command;
    for (std::size_t index = 0; index < allowed_options.size(); ++index) {
      if (request[index] != 0) arguments.push_back(allowed_options[index]);
    }
    if (::fork() == 0) {
      ::setsid();
      reset_signals();
      ::execv(arguments[0].c_str(), c_array(arguments).data());
      write_all(STDERR_FILENO, system_error("cannot run " + arguments[0]).message + "\n");
      ::_exit(127);
    }
  }
}

class ForkedLauncher : public Launcher {
 public:
  ForkedLauncher(Descriptor line, Strings allowed_options)
      : line_(std::move(line)), allowed_options_(std::move(allowed_options)) {}

  Outcome launch(const Strings& options) override {
    std::string request;
    for (const std::string& option : allowed_options_)
      request += contains(options, option) ? '\1' : '\0';
    // The extra byte keeps the message from being empty, which would look like a closed socket.
    request += '\0';
    if (::send(line_.get(), request.data(), request.size(), MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
      return system_error("the launcher does not answer");
    }
    return done;
  }

 private:
  Descriptor line_;
  Strings allowed_options_;
};

}  // namespace

Result<std::unique_ptr<Launcher>> start_launcher(const Strings& command,
                                                 const Strings& allowed_options) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
    return system_error("socketpair");
  Descriptor line(ends[0]);
  const Descriptor launcher_line(ends[1]);
  const pid_t id = ::fork();
  if (id < 0) return system_error("fork");
  if (id == 0) {
    line.close();
    serve_requests(launcher_line.get(), command, allowed_options);
  }
  return std::unique_ptr<Launcher>(
      std::make_unique<ForkedLauncher>(std::move(line), allowed_options));
}

Strings outside_own_service(const Strings& command, const std::string& unit) {
  if (!is_root_service()) return command;
  const std::string directory = absolute_path(".");
  // KillMode=process lets the daemons that a hook starts outlive the unit. Delegate, with no
  // controllers, lets the pass make a cgroup for each step.
  Strings wrapped{
      file_stamp("/usr/bin/systemd-run") != 0 ? "/usr/bin/systemd-run" : "/bin/systemd-run",
      "--quiet",
      "--collect",
      "--unit=" + unit,
      "--description=ibmedic healing pass",
      "--property=KillMode=process",
      "--property=Delegate=",
      "--property=WorkingDirectory=" +
          directory.substr(0, std::max<std::size_t>(directory.rfind('/'), 1)),
      "--property=SuccessExitStatus=1 2",
      "--"};
  for (const std::string& word : command) {
    wrapped.emplace_back();
    for (const char letter : word) wrapped.back().append(letter == '$' ? 2 : 1, letter);
  }
  return wrapped;
}

// This and the seccomp filter below use the system calls directly. libcap and libseccomp would each
// be one more library to bundle for a single call.
Outcome give_up_capabilities(bool binds_low_port) {
  const std::uint64_t kept = 1ULL << CAP_DAC_READ_SEARCH | 1ULL << CAP_SYSLOG |
                             (binds_low_port ? 1ULL << CAP_NET_BIND_SERVICE : 0);
  // Dropping from the bounding set needs CAP_SETPCAP. If that fails, no_new_privs still keeps the
  // process from gaining anything in the set.
  for (int number = 0; number < 64; ++number) {
    if ((kept >> number & 1) == 0) ::prctl(PR_CAPBSET_DROP, number, 0, 0, 0);
  }
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct halves[2]{};
  if (::syscall(SYS_capget, &header, halves) < 0) return system_error("capget");
  for (int half = 0; half < 2; ++half) {
    halves[half].effective = halves[half].permitted &=
        static_cast<std::uint32_t>(kept >> 32 * half);
    halves[half].inheritable = 0;
  }
  if (::syscall(SYS_capset, &header, halves) < 0) return system_error("capset");
  return done;
}

Outcome give_up_executing() {
  // The system calls of another architecture, and those of x32, have other numbers for exec. The
  // filter therefore refuses all of them.
  constexpr unsigned x32_bit = 0x40000000;
  // A root service is also refused Unix sockets, since over one it could ask systemd to run
  // anything.
  const unsigned refused_family = is_root_service() ? AF_UNIX : AF_UNSPEC;
  sock_filter program[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, native_architecture, 0, 8),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, x32_bit, 6, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 5, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execveat, 4, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refused_family, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
  };
  const sock_fprog filter{static_cast<unsigned short>(std::size(program)), program};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
      ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0) {
    return system_error("seccomp");
  }
  return done;
}

}  // namespace ibmedic
