#pragma once

#include <string>
#include <string_view>

// Names from the host can hold spaces and any sign. These keep such a name one word that does
// nothing. Both leave a usual name, such as mlx5_0:1 or /dev/infiniband/uverbs0, as it is.
namespace ibmedic {

// For a command that a person may paste into a shell. It does nothing in PowerShell either.
std::string shell_word(std::string_view name);

// For a list that a script splits at spaces, and where quotes would mean nothing. Each unusual byte
// is written as in a URL: "a b" becomes "a%20b".
std::string list_word(std::string_view name);

}  // namespace ibmedic
