#include "host/linux/output_pipe.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "host/linux/child.h"

namespace ibmedic {
namespace {

[[noreturn]] void discard_all_of(int pipe) {
  ::dup2(pipe, STDIN_FILENO);
  close_descriptors_but({});
  reset_signals();
  // A daemon can run for months, and cat keeps neither this program's memory nor its file in use.
  char* const no_variables[] = {nullptr};
  ::execle("/bin/cat", "cat", nullptr, no_variables);
  for (char bytes[4096]; ::read(STDIN_FILENO, bytes, sizeof bytes) > 0;) {
  }
  ::_exit(0);
}

}  // namespace

Descriptor OutputPipe::open() {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) < 0) return {};
  reader_ = Descriptor(ends[0]);
  const Descriptor writer(ends[1]);
  ::fcntl(writer.get(), F_SETPIPE_SZ, static_cast<int>(mebibyte));
  const std::string path = "/proc/self/fd/" + std::to_string(writer.get());
  return Descriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC));
}

void OutputPipe::copy_to(const CommandStreams& streams) {
  pollfd state{reader_.get(), POLLIN, 0};
  if (::poll(&state, 1, 0) <= 0) return;
  // Only what is there now is read, so that a fast writer cannot keep the caller here.
  int left = 0;
  ::ioctl(reader_.get(), FIONREAD, &left);
  for (char bytes[16384]; left > 0;) {
    const ssize_t count = ::read(reader_.get(), bytes, sizeof bytes);
    if (count <= 0) break;
    write_all(streams.output(), {bytes, static_cast<std::size_t>(count)});
    left -= static_cast<int>(count);
  }
  streams.drop_old_output();
  if ((state.revents & POLLHUP) != 0) reader_.close();
}

std::optional<int> OutputPipe::leave_to_discarder() {
  if (!reader_) return std::nullopt;
  const pid_t id = ::fork();
  if (id == 0) discard_all_of(reader_.get());
  reader_.close();
  return id > 0 ? std::optional(id) : std::nullopt;
}

}  // namespace ibmedic
