#pragma once

#include <sys/types.h>

#include "host/linux/descriptor.h"

namespace ibmedic {

// A command's input and output are files in memory and not pipes. That way the command is never
// blocked by this process, and is not killed by SIGPIPE if this process dies in the middle of an
// install.
class CommandStreams {
 public:
  explicit CommandStreams(std::size_t output_limit)
      : output_limit_(static_cast<off_t>(output_limit)) {}

  Outcome open(std::string_view input);
  int input() const { return input_.get(); }
  int output() const { return output_.get(); }

  void drop_old_output() const;
  std::string tail() const;

 private:
  off_t size() const;

  off_t output_limit_;
  Descriptor input_;
  Descriptor output_;
};

}  // namespace ibmedic
