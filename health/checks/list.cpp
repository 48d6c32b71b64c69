#include "health/checks/list.h"

namespace ibmedic {

void not_judged(const Node& /*node*/, Verdict& /*verdict*/) {}

#define CHECK_ROW(id, on_linux, on_windows, ...) Judge on_linux, on_windows;
#include "health/checks/list.def"
#undef CHECK_ROW

namespace check_rows {

using enum CheckId;
using enum Severity;

constexpr Explanation anywhere(CheckId cause, Severity at_least = warning) {
  return {cause, at_least, false};
}

constexpr Explanation on_subject(CheckId cause, Severity at_least = warning) {
  return {cause, at_least, true};
}

constexpr Check rows[] = {
#define CHECK_ROW(name, linux_judge, windows_judge, ...) \
  {.key = (name),                                        \
   .id = #name,                                          \
   .on_linux = (linux_judge),                            \
   .on_windows = (windows_judge),                        \
   __VA_ARGS__},
#include "health/checks/list.def"
#undef CHECK_ROW
};

constexpr bool causes_come_first() {
  for (const Check& check : rows) {
    for (const Explanation& explanation : check.explained_by) {
      if (explanation.cause >= check.key) return false;
    }
  }
  return true;
}
static_assert(causes_come_first(), "A cause must stand before the checks that it explains.");

}  // namespace check_rows

std::span<const Check> all_checks() { return check_rows::rows; }

Strings check_ids() {
  Strings ids;
  for (const Check& check : all_checks()) ids.emplace_back(check.id);
  return ids;
}

std::string_view name_of(CheckId check) { return all_checks()[static_cast<std::size_t>(check)].id; }

const Check& traits_of(std::string_view id) {
  static constexpr Check without_traits;
  for (const Check& check : all_checks()) {
    if (check.id == id) return check;
  }
  return without_traits;
}

}  // namespace ibmedic
