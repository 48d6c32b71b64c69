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

// Returns the arguments of main() in UTF-8, without the program's name.
Strings command_arguments(int count, char** arguments);
// Returns the environment that a hook starts with, each variable as NAME=value.
Strings clean_environment();
bool is_absolute_path(std::string_view path);

// Hashes the password with the salt and cost of the given bcrypt hash. The result is empty if that
// fails.
std::string hash_password_like(const std::string& password, const std::string& hash);

// Both apply to the calling thread, and to the threads that it starts later.
Outcome pin_to_cpus(const std::vector<unsigned>& cpus);
Outcome lower_priority();

// Ends the process without running destructors or exit handlers. A server ends this way.
[[noreturn]] void exit_at_once(int exit_code);

}  // namespace ibmedic
