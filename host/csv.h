#pragma once

#include <functional>
#include <string_view>

#include "base/result.h"
#include "base/text.h"

namespace ibmedic {

struct CsvRow {
  static constexpr std::size_t cell_limit = 16384;  // A spreadsheet has no more columns.

  std::size_t line = 0;  // where the row begins, from 1
  Strings cells;
};

// Visits each row until `visit` returns false. Blank lines are left out. An error names its line.
// libcsv is under the LGPL and must stay a shared library, so the Windows program lacks it.
Outcome for_each_csv_row(std::string_view text, char separator,
                         const std::function<bool(const CsvRow&)>& visit);

}  // namespace ibmedic
