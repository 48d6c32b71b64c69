#pragma once

#include <array>
#include <optional>

#include "base/text.h"

namespace ibmedic::sweep {

// Where a table of cables has what.
struct CableColumns {
  using Column = std::optional<std::size_t>;
  struct End {
    Column name;
    Column port;
    Column device;
    Column guid;
  };

  std::array<End, 2> ends;
  Column rate;
};

// The result is absent for a row that is no header, and invalid for a header that is ambiguous.
Result<CableColumns> columns_of_header(const Strings& titles);

}  // namespace ibmedic::sweep
