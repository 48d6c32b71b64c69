#pragma once

#include "host/host.h"

namespace ibmedic {

// Fails unless sysfs is there. Only then does a class or a module that is missing prove anything.
Outcome check_sysfs(Host& host);

// The entries of a directory whose attribute passes the test. An absent directory has none.
Result<Strings> entries_where(Host& host, const std::string& directory, const char* attribute,
                              bool (*test)(std::string_view value));

}  // namespace ibmedic
