#include "exporter/metrics/exposition.h"

#include <fmt/core.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <charconv>
#include <cmath>
#include <cstring>
#include <set>

#include "base/text.h"

namespace ibmedic {
namespace {

// Packs label values into one string, each after its size.
void pack(Labels values, std::string& packed) {
  for (const std::string_view value : values) {
    const auto size = static_cast<std::uint32_t>(value.size());
    packed.append(reinterpret_cast<const char*>(&size), sizeof size).append(value);
  }
}

std::string_view unpack_next(std::string_view& packed) {
  std::uint32_t size = 0;
  std::memcpy(&size, packed.data(), sizeof size);
  const std::string_view value = packed.substr(sizeof size, size);
  packed.remove_prefix(sizeof size + size);
  return value;
}

// Takes the values off the front of `packed`, if they stand there.
bool skip_same(Labels values, std::string_view& packed) {
  std::string_view rest = packed;
  for (const std::string_view value : values) {
    if (rest.empty() || unpack_next(rest) != value) return false;
  }
  packed = rest;
  return true;
}

bool is_joined_from(std::string_view whole, Labels pieces) {
  for (const std::string_view piece : pieces) {
    if (!whole.starts_with(piece)) return false;
    whole.remove_prefix(piece.size());
  }
  return whole.empty();
}

std::string joined_from(Labels pieces) {
  std::string whole;
  for (const std::string_view piece : pieces) whole += piece;
  return whole;
}

// Writes a number as prometheus-cpp does, with 16 digits at most.
void append_number(double value, std::string& text) {
  const auto whole = static_cast<std::int64_t>(value >= 0 && value < 1e16 ? value : 0);
  if (static_cast<double>(whole) == value) {
    char digits[16];
    text.append(digits, std::to_chars(digits, std::end(digits), whole).ptr);
  } else if (std::isinf(value)) {
    text += value < 0 ? "-Inf" : "+Inf";
  } else {
    text += fmt::format("{:.16g}", value);
  }
}

}  // namespace

struct Exposition::Slot {
  struct Series {
    double value = 0;
    bool is_written = false;
    // Where the value stands in `text`.
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
  };

  Description description;
  // These three are the last scrape's, and a scrape overwrites them only where it differs.
  std::string labels;  // of all its series, packed
  std::vector<Series> series;
  std::string text;

  std::size_t added = 0;
  std::string_view labels_to_come;
  bool has_new_labels = false;
  bool has_new_values = false;
  std::set<std::string> marked;

  void begin_scrape() {
    added = 0;
    labels_to_come = labels;
    marked.clear();
  }

  void add(Labels values, double value) {
    if (added == series.size() || !skip_same(values, labels_to_come)) {
      drop_the_rest();
      pack(values, labels);
      series.emplace_back();
    }
    Series& next = series[added++];
    if (next.value == value && next.is_written) return;
    next.value = value;
    next.is_written = false;
    has_new_values = true;
  }

  void drop_the_rest() {
    labels.resize(labels.size() - std::exchange(labels_to_come, {}).size());
    series.resize(added);
    has_new_labels = true;
  }

  void end_scrape(std::string& spare) {
    if (added < series.size()) drop_the_rest();
    if (has_new_labels) make_text();
    if (has_new_labels || has_new_values) write_values(spare);
    has_new_labels = has_new_values = false;
  }

  // prometheus-cpp writes the family with zeros for its values.
  void make_text() {
    text.clear();
    if (series.empty()) return;
    std::vector<prometheus::MetricFamily> alone{{description.name, description.help,
                                                 description.type == MetricType::counter
                                                     ? prometheus::MetricType::Counter
                                                     : prometheus::MetricType::Gauge}};
    alone[0].metric.resize(series.size());
    std::string_view rest = labels;
    for (prometheus::ClientMetric& metric : alone[0].metric) {
      for (const std::string_view name : description.labels)
        metric.label.push_back({std::string(name), std::string(unpack_next(rest))});
    }
    text = prometheus::TextSerializer().Serialize(alone);

    auto next = series.begin();
    for (const std::string_view line : split(trim(text), '\n')) {
      if (line.starts_with('#') || next == series.end()) continue;
      const auto start = static_cast<std::uint32_t>(line.data() - text.data());
      next->is_written = false;
      next->begin = start + static_cast<std::uint32_t>(line.rfind(' ') + 1);
      next++->end = start + static_cast<std::uint32_t>(line.size());
    }
  }

  void write_values(std::string& fresh) {
    fresh.clear();
    std::size_t copied = 0;
    for (Series& each : series) {
      if (each.is_written) {
        const auto shift = static_cast<std::uint32_t>(fresh.size() - copied);
        each.begin += shift;
        each.end += shift;
        continue;
      }
      fresh.append(text, copied, each.begin - copied);
      copied = each.end;
      each.begin = static_cast<std::uint32_t>(fresh.size());
      append_number(each.value, fresh);
      each.end = static_cast<std::uint32_t>(fresh.size());
      each.is_written = true;
    }
    text = fresh.append(text, copied);
  }
};

Exposition::Exposition() = default;
Exposition::~Exposition() = default;

Exposition::Family Exposition::pieced_family(Labels name, MetricType type, Labels labels,
                                             Labels help) {
  if (declared_ == slots_.size()) slots_.emplace_back();
  std::unique_ptr<Slot>& slot = slots_[declared_++];
  if (!slot || !is_joined_from(slot->description.name, name))
    slot = std::make_unique<Slot>(Slot{{joined_from(name), type, labels, joined_from(help)}});
  slot->begin_scrape();
  return Family(*slot);
}

void Exposition::Family::add(Labels values, double value) {
  if (values.size() == slot_->description.labels.size()) slot_->add(values, value);
}

void Exposition::Family::mark(Labels values) {
  std::string packed;
  pack(values, packed);
  if (slot_->marked.insert(std::move(packed)).second) add(values, 1);
}

std::vector<Exposition::Description> Exposition::describe() const {
  std::vector<Description> descriptions;
  for (std::size_t index = 0; index < declared_; ++index)
    descriptions.push_back(slots_[index]->description);
  return descriptions;
}

std::string Exposition::finish() {
  slots_.resize(std::exchange(declared_, 0));
  std::string text;
  std::size_t size = 0;
  for (const auto& slot : slots_) {
    slot->end_scrape(text);
    size += slot->text.size();
  }
  text.clear();
  text.reserve(size);
  for (const auto& slot : slots_) text += slot->text;
  return text;
}

}  // namespace ibmedic
