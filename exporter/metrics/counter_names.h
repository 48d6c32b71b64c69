#pragma once

#include <string>

#include "model/rdma.h"

namespace ibmedic {

// The part of a metric's name that stands for one file of a counter directory: lower case, with
// "_" for anything but letters and digits. A name that had to change and then equals another of
// the directory's gets a hash of the file's name after it.
std::string metric_stem(const std::string& file, const Counters& directory);

// Whether the file holds a level, which can fall, and not a count.
bool is_gauge_file(std::string_view file);

}  // namespace ibmedic
