#include "host/csv.h"

#include <csv.h>
#include <fmt/core.h>

#include <memory>
#include <utility>

namespace ibmedic {
namespace {

struct CsvReading {
  const std::function<bool(const CsvRow&)>& visit;
  CsvRow row;
  bool is_within_row = false;
  bool has_ended = false;

  static void take_cell(void* bytes, std::size_t size, void* self) {
    Strings& cells = static_cast<CsvReading*>(self)->row.cells;
    if (cells.size() <= CsvRow::cell_limit)
      cells.emplace_back(size == 0 ? "" : static_cast<const char*>(bytes), size);
  }

  static void take_row(int /*line_end*/, void* self) {
    CsvReading& reading = *static_cast<CsvReading*>(self);
    reading.is_within_row = false;
    if (reading.has_ended || reading.row.cells.size() > CsvRow::cell_limit) return;
    reading.has_ended = !reading.row.cells.empty() && !reading.visit(reading.row);
    reading.row.cells.clear();
  }
};

}  // namespace

Outcome for_each_csv_row(std::string_view text, char separator,
                         const std::function<bool(const CsvRow&)>& visit) {
  csv_parser parser{};
  // Unless it is strict, a stray quotation mark swallows the rows after it.
  if (csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL) != 0)
    return failure("libcsv cannot start");
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, separator);
  // It grows a cell by this much at a time, which makes a huge cell slow at the default.
  csv_set_blk_size(&parser, std::max<std::size_t>(text.size() / 16, 128));

  CsvReading reading{visit};
  const auto refusal = [&](std::string_view cause) {
    return invalid(fmt::format("line {}: {}", reading.row.line, cause));
  };
  // libcsv counts no lines, so it is given one at a time.
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (!std::exchange(reading.is_within_row, true)) reading.row.line = number;
    const std::size_t taken = csv_parse(&parser, line.data(), line.size(), CsvReading::take_cell,
                                        CsvReading::take_row, &reading);
    if (reading.has_ended) return done;
    if (taken < line.size())
      return refusal("a quotation mark is out of place; double it, and put the cell in quotes");
    if (text.empty() &&
        csv_fini(&parser, CsvReading::take_cell, CsvReading::take_row, &reading) != 0)
      return refusal("a quotation mark is never closed");
    if (reading.row.cells.size() > CsvRow::cell_limit)
      return refusal(fmt::format("it has more than {} cells", CsvRow::cell_limit));
  }
  return done;
}

}  // namespace ibmedic
