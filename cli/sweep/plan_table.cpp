// A table with one cable in each row, as a spreadsheet saves it.
#include <fmt/core.h>

#include <set>

#include "base/spelling.h"
#include "cli/sweep/names.h"
#include "cli/sweep/plan_columns.h"
#include "cli/sweep/plan_formats.h"
#include "host/csv.h"

namespace ibmedic::sweep {
namespace {

constexpr std::size_t rows_before_header = 100;

std::string tidy_cell(std::string_view cell) {
  const std::string plain = with_plain_dashes(trim(cell).substr(0, 2 * label_limit));
  Strings words;
  for (const std::string_view word : split_words(plain)) words.emplace_back(word);
  return join(words, " ");
}

// Takes "12", "12.0", "P12" and "Port 12".
std::optional<unsigned> parse_port_number(std::string_view cell) {
  const std::string lower = to_lower(cell);
  std::string_view text = lower;
  if (text.starts_with('p')) text = trim(text.substr(text.starts_with("port") ? 4 : 1));
  const auto point = text.find_first_of(".,");
  if (point != std::string_view::npos) {
    // "1.000" could be a thousand, and "1.3" a cage.
    if (const std::string_view rest = text.substr(point + 1); rest != "0" && rest != "00")
      return std::nullopt;
  }
  const std::uint64_t number = parse_decimal(text.substr(0, point)).value_or(0);
  if (number < 1 || number > highest_port) return std::nullopt;
  return static_cast<unsigned>(number);
}

// The cell has a number, or an adapter as in "mlx5_0" or "mlx5_0/P1".
Outcome take_port_cell(const std::string& cell, PlannedEnd& end) {
  if (cell.empty()) return done;
  if (const auto number = parse_port_number(cell)) {
    end.port = *number;
    return done;
  }
  const auto mark = cell.find_first_of("/: ");
  const std::string device = cell.substr(0, mark);
  const auto number = mark == std::string::npos ? 0U : parse_port_number(cell.substr(mark + 1));
  const char first = to_lower(cell).front();
  if (number && first >= 'a' && first <= 'z' && device.size() > 3 && end.device.empty() &&
      std::any_of(device.begin(), device.end(), is_digit)) {
    end.device = printable(device);
    end.port = *number;
    return done;
  }
  if (is_digit(cell.front()) && has_text(cell, "/"))
    return invalid(quote(cell) +
                   " looks like a cage's label or a date; give the port's number as "
                   "ibnetdiscover shows it");
  return invalid(quote(cell) + " is neither a port from 1 to 254 nor an adapter, such as mlx5_0");
}

class TableReading {
 public:
  // The result is absent if the text has no header with that separator. It has a message if
  // the text is not even CSV then.
  static Result<CablePlan> read(std::string_view text, char separator, bool has_header) {
    TableReading reading(has_header);
    const Outcome parsed = for_each_csv_row(text, separator, [&](const CsvRow& row) {
      reading.outcome_ = reading.take(row);
      if (reading.outcome_.failed())
        reading.outcome_ = error_at(row.line, reading.outcome_.error().message);
      return static_cast<bool>(reading.outcome_);
    });
    if (!reading.outcome_) return reading.outcome_.error();
    if (!reading.columns_) return Error{Cause::absent, parsed ? "" : parsed.error().message};
    if (!parsed) return parsed.error();
    if (reading.one_ended_ > 0) {
      reading.plan_.notes.push_back(fmt::format(
          "The plan has {} with only one end, which is not judged. The first is line {}.",
          count_of(reading.one_ended_, "row"), reading.first_one_ended_));
    }
    return std::move(reading.plan_);
  }

 private:
  explicit TableReading(bool has_header) : has_header_(has_header) {}

  Outcome take(const CsvRow& row) {
    Strings cells;
    for (const std::string& cell : row.cells) cells.push_back(tidy_cell(cell));
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.empty() || cells == header_) return done;
    if (!columns_) {
      if (++rows_seen_ > rows_before_header) return Error{};
      if (has_header_) return take_header(std::move(cells));
    }
    if (cells.front().starts_with('#')) return done;
    if (!columns_ && !begin_without_header(cells))
      return cells.size() < 3 ? Outcome(done) : Error{};
    // A separator within a name would shift the cells after it.
    if (cells.size() > width_)
      return invalid(
          fmt::format("it has {} cells, and the table {} columns", cells.size(), width_));
    return take_cable(cells, row.line);
  }

  Outcome take_header(Strings cells) {
    const auto columns = columns_of_header(cells);
    if (!columns) return columns.absent() ? Outcome(done) : columns.error();
    columns_ = *columns;
    header_ = std::move(cells);
    width_ = CsvRow::cell_limit;
    return done;
  }

  // Without a header, a row must be a name, a port, a name and a port.
  bool begin_without_header(const Strings& cells) {
    PlannedEnd one;
    PlannedEnd other;
    if (cells.size() != 4 || parse_port_number(cells[0]) || parse_port_number(cells[2]) ||
        !take_port_cell(cells[1], one) || !take_port_cell(cells[3], other) ||
        (one.port == 0 && other.port == 0))
      return false;
    columns_ = CableColumns{.ends = {{{0, 1}, {2, 3}}}};
    width_ = cells.size();
    return true;
  }

  static const std::string& cell_at(const Strings& cells, const CableColumns::Column& column) {
    static const std::string none;
    return column && *column < cells.size() ? cells[*column] : none;
  }

  // The result is absent if the row has nothing for that end.
  static Result<PlannedEnd> end_in(const Strings& cells, const CableColumns::End& columns) {
    const std::string& name = cell_at(cells, columns.name);
    const std::string& port = cell_at(cells, columns.port);
    const std::string& guid = cell_at(cells, columns.guid);
    PlannedEnd end{.device = printable(cell_at(cells, columns.device))};
    if (name.empty() && guid.empty()) {
      if (port.empty() && end.device.empty()) return {};
      return invalid("a port has no name beside it; repeat the name in every row");
    }
    end.guid = parse_guid(guid.empty() ? name : guid).value_or("");
    if (!guid.empty() && end.guid.empty())
      return invalid(quote(guid) + " is not a GUID, such as 0x0002c90300a1b2c3");
    if (!parse_guid(name)) end.name = printable(name);
    if (const Outcome taken = take_port_cell(port, end); !taken) return taken.error();
    return end;
  }

  Outcome take_cable(const Strings& cells, std::size_t line) {
    const auto one = end_in(cells, columns_->ends[0]);
    const auto other = end_in(cells, columns_->ends[1]);
    if (one.absent() || other.absent()) {
      if (one.absent() && other.absent()) return done;
      if (one_ended_++ == 0) first_one_ended_ = line;
      return done;
    }
    if (!one || !other) return (one ? other : one).error();
    const std::string& rate = cell_at(cells, columns_->rate);
    const auto gbps = rate.empty() ? Result(0.0) : parse_typed_rate(rate);
    if (!gbps) return gbps.error();
    const Outcome added = add_cable(plan_, {*one, *other, *gbps});
    if (added) plan_.cables.back().line = line;
    return added;
  }

  const bool has_header_;
  CablePlan plan_{.is_typed = true};
  Outcome outcome_ = done;
  std::optional<CableColumns> columns_;
  Strings header_;
  std::size_t width_ = 0;
  std::size_t rows_seen_ = 0;
  std::size_t one_ended_ = 0;
  std::size_t first_one_ended_ = 0;
};

}  // namespace

Result<CablePlan> parse_cable_table(std::string_view text) {
  std::set<std::string> causes;
  for (const bool has_header : {true, false}) {
    for (const char separator : {',', ';', '\t', '|'}) {
      auto plan = TableReading::read(text, separator, has_header);
      if (!plan.absent()) return plan;
      if (has_header) causes.insert(plan.error().message);
    }
  }
  if (!causes.contains("")) return invalid(*causes.begin());
  return invalid(
      "it is neither the output of ibnetdiscover or of `sweep --format json`, nor a CSV with a "
      "header such as: from,from port,to,to port");
}

}  // namespace ibmedic::sweep
