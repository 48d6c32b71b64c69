#pragma once

#include <memory>

#include "collectors/reader.h"

namespace ibmedic {

using MakeReader = std::shared_ptr<Reader>(const std::shared_ptr<Host>& host);

#define COLLECTOR_ROW(name, on_linux, on_windows, ...) MakeReader on_linux, on_windows;
#include "collectors/list.def"
#undef COLLECTOR_ROW

}  // namespace ibmedic
