#include "host/linux/command_streams.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ibmedic {

Outcome CommandStreams::open(std::string_view input) {
  input_ = Descriptor(::memfd_create("input", MFD_CLOEXEC));
  output_ = Descriptor(::memfd_create("output", MFD_CLOEXEC));
  if (!input_ || !output_ || !write_all(input_.get(), input) ||
      ::lseek(input_.get(), 0, SEEK_SET) < 0 || ::fcntl(output_.get(), F_SETFL, O_APPEND) < 0) {
    return system_error("cannot prepare the command's input and output");
  }
  return done;
}

void CommandStreams::drop_old_output() const {
  if (const off_t start = size() - output_limit_; start > 0)
    ::fallocate(output_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start);
}

std::string CommandStreams::tail() const {
  const off_t end = size();
  const off_t start = std::max<off_t>(0, end - output_limit_);
  std::string text(static_cast<std::size_t>(end - start), '\0');
  const ssize_t count = ::pread(output_.get(), text.data(), text.size(), start);
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  // What a supervisor has dropped meanwhile reads as zeros.
  return text.erase(0, text.find_first_not_of('\0'));
}

off_t CommandStreams::size() const {
  struct stat status {};
  ::fstat(output_.get(), &status);
  return status.st_size;
}

}  // namespace ibmedic
