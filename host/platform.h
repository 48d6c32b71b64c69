#pragma once

#include <string>
#include <vector>

#include "base/text.h"

// What differs between the systems that this program is built for, and fits nowhere else.
namespace ibmedic {

struct Platform {
  bool is_windows = false;
  std::string config_file;
  std::string state_directory;
  bool checks_passwords = false;
};
const Platform& own_platform();

// What main() was given, in UTF-8 and without the program's name.
Strings command_arguments(int count, char** arguments);
// What a hook starts with, as NAME=value.
Strings clean_environment();
bool is_absolute_path(std::string_view path);

// The hash is bcrypt's. Empty if it cannot be computed.
std::string hash_password_like(const std::string& password, const std::string& hash);

// Each holds for this thread and those that it starts later.
Outcome pin_to_cpus(const std::vector<unsigned>& cpus);
Outcome lower_priority();

// Ends a server, with no destructor and no exit handler.
[[noreturn]] void exit_at_once(int exit_code);

}  // namespace ibmedic
