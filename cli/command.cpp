#include "cli/command.h"

#include "host/process/self.h"

namespace ibmedic {

int refuse(const Error& error, int exit_code) {
  print_error("ibmedic: " + printable(error.message, attribute_limit) + "\n");
  return exit_code;
}

int conclude(const Result<std::string>& text) {
  const Outcome printed = text.then(print);
  return printed ? 0 : refuse(printed.error());
}

}  // namespace ibmedic
