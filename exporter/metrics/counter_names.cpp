#include "exporter/metrics/counter_names.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

std::string sanitized(std::string_view file) {
  std::string stem = to_lower(file.substr(0, label_limit));
  std::replace_if(
      stem.begin(), stem.end(),
      [](char letter) { return !is_digit(letter) && (letter < 'a' || letter > 'z'); }, '_');
  return stem;
}

}  // namespace

std::string metric_stem(const std::string& file, const Counters& directory) {
  std::string stem = sanitized(file);
  if (stem == file) return stem;
  const auto clashes = [&](const std::string& other) {
    return std::min(other.size(), label_limit) == stem.size() && other != file &&
           sanitized(other) == stem;
  };
  const bool clash =
      std::any_of(directory.unreadable.begin(), directory.unreadable.end(), clashes) ||
      std::any_of(directory.values.begin(), directory.values.end(),
                  [&](const Counter& other) { return clashes(other.name.text()); });
  return clash ? fmt::format("{}_{:08x}", stem, stable_hash(file)) : stem;
}

bool is_gauge_file(std::string_view file) {
  // These are bnxt_re's names for resources in use and for their high-water marks.
  return (file.starts_with("active_") || file.starts_with("watermark_")) &&
         !file.ends_with("_total");
}

}  // namespace ibmedic
