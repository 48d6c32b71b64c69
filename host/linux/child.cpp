#include "host/linux/child.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "host/linux/descriptor.h"

namespace ibmedic {
namespace {

// Keeps the program from getting any descriptor that this process inherited or a library opened.
void close_descriptors_on_exec() {
  // close_range(3, ~0, CLOSE_RANGE_CLOEXEC), which kernels before 5.11 lack.
  constexpr long close_range = 436;
  if (::syscall(close_range, 3, ~0U, 4) == 0) return;
  for (int descriptor = 3; descriptor < 16384; ++descriptor)
    ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

}  // namespace

std::vector<char*> c_array(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

void close_descriptors_but(std::initializer_list<int> kept) {
  for (const std::string& name : list_directory("/proc/self/fd", "").or_empty()) {
    const auto descriptor = static_cast<int>(parse_decimal(name).value_or(0));
    if (descriptor > STDERR_FILENO && std::ranges::count(kept, descriptor) == 0)
      ::close(descriptor);
  }
}

void await_leave(int line) {
  char go = 0;
  if (::read(line, &go, 1) != 1) ::_exit(127);
}

int give_leave(int line) {
  int number = 0;
  ::send(line, "g", 1, MSG_NOSIGNAL);
  ::recv(line, &number, sizeof number, MSG_WAITALL);
  return number;
}

void refuse_to_start(int line) {
  const int number = errno;
  ::send(line, &number, sizeof number, MSG_NOSIGNAL);
  ::_exit(127);
}

void become_program(char* const* arguments, char* const* environment, int input, int output,
                    int line) {
  if (::dup2(input, STDIN_FILENO) >= 0 && ::dup2(output, STDOUT_FILENO) >= 0 &&
      ::dup2(output, STDERR_FILENO) >= 0 && ::chdir("/") == 0) {
    ::umask(022);
    reset_signals();
    close_descriptors_on_exec();
    ::execve(arguments[0], arguments, environment);
  }
  refuse_to_start(line);
}

}  // namespace ibmedic
