#include "exporter/metrics/exposition.h"

#include <fmt/core.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <charconv>
#include <cmath>
#include <cstring>

#include "base/text.h"

namespace ibmedic {
namespace {

// Packs label values into one string, each after its size, so that the labels of two scrapes can be
// compared in one step.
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
  Description description;
  std::string labels;  // of all its series, packed
  std::vector<double> values;

  // The form is the family's text without its values. The members after it say where each value
  // belongs, and for which labels the form was made.
  std::string form;
  std::vector<std::size_t> blanks;
  std::string labels_of_form;

  // prometheus-cpp writes the family with zeros for its values, and the zeros are then cut out.
  void make_form() {
    std::vector<prometheus::MetricFamily> alone{{description.name, description.help,
                                                 description.type == MetricType::counter
                                                     ? prometheus::MetricType::Counter
                                                     : prometheus::MetricType::Gauge}};
    alone[0].metric.resize(values.size());
    std::string_view rest = labels;
    for (prometheus::ClientMetric& metric : alone[0].metric) {
      for (const std::string_view name : description.labels)
        metric.label.push_back({std::string(name), std::string(unpack_next(rest))});
    }
    const std::string text = prometheus::TextSerializer().Serialize(alone);

    form.clear();
    form.reserve(text.size());
    blanks.clear();
    for (const std::string_view line : split(trim(text), '\n')) {
      const bool is_series = !line.starts_with('#');
      form += is_series ? line.substr(0, line.rfind(' ') + 1) : line;
      if (is_series) blanks.push_back(form.size());
      form += '\n';
    }
    labels_of_form = labels;
  }

  void fill_in(std::string& text) const {
    std::size_t from = 0;
    for (std::size_t index = 0; index < blanks.size(); from = blanks[index++]) {
      text.append(form, from, blanks[index] - from);
      append_number(values[index], text);
    }
    text.append(form, from);
  }
};

Exposition::Exposition() = default;
Exposition::~Exposition() = default;

Exposition::Family Exposition::family(std::string_view name, MetricType type, Labels labels,
                                      std::string_view help) {
  if (declared_ == slots_.size()) slots_.emplace_back();
  std::unique_ptr<Slot>& slot = slots_[declared_++];
  if (!slot || slot->description.name != name)
    slot = std::make_unique<Slot>(Slot{{std::string(name), type, labels, std::string(help)}});
  slot->labels.clear();
  slot->values.clear();
  return Family(*slot);
}

void Exposition::Family::add(Labels values, double value) {
  if (values.size() != slot_->description.labels.size()) return;
  pack(values, slot_->labels);
  slot_->values.push_back(value);
}

void Exposition::Family::mark(Labels values) {
  std::string_view rest = slot_->labels;
  for (std::size_t series = 0; series < slot_->values.size(); ++series) {
    bool is_same = true;
    for (const std::string_view value : values) is_same &= unpack_next(rest) == value;
    if (is_same) return;
  }
  add(values, 1);
}

std::vector<Exposition::Description> Exposition::describe() const {
  std::vector<Description> descriptions;
  for (std::size_t index = 0; index < declared_; ++index)
    descriptions.push_back(slots_[index]->description);
  return descriptions;
}

std::string Exposition::finish() {
  constexpr std::size_t usual_digits = 16;
  slots_.resize(std::exchange(declared_, 0));
  std::size_t size = 0;
  for (const auto& slot : slots_) {
    if (slot->values.empty()) continue;
    if (slot->values.size() != slot->blanks.size() || slot->labels != slot->labels_of_form)
      slot->make_form();
    size += slot->form.size() + usual_digits * slot->values.size();
  }
  std::string text;
  text.reserve(size);
  for (const auto& slot : slots_) {
    if (!slot->values.empty()) slot->fill_in(text);
  }
  return text;
}

}  // namespace ibmedic
