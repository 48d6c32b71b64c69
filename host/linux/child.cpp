#include "host/linux/child.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

namespace ibmedic {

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

void close_descriptors_on_exec() {
  // close_range(3, ~0, CLOSE_RANGE_CLOEXEC), which kernels before 5.11 lack.
  constexpr long close_range = 436;
  if (::syscall(close_range, 3, ~0U, 4) == 0) return;
  for (int descriptor = 3; descriptor < 16384; ++descriptor)
    ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

}  // namespace ibmedic
