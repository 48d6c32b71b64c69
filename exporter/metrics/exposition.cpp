#include "exporter/metrics/exposition.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <sstream>

namespace ibmedic {

Exposition::Exposition() = default;
Exposition::~Exposition() = default;

Exposition::Family Exposition::family(std::string_view name, MetricType type, Labels labels,
                                      std::string_view help) {
  families_.push_back({std::string(name), std::string(help),
                       type == MetricType::counter ? prometheus::MetricType::Counter
                                                   : prometheus::MetricType::Gauge});
  labels_.emplace_back(labels);
  return {*this, families_.size() - 1};
}

void Exposition::Family::add(Labels values, double value) {
  auto& series = owner_->families_[index_].metric;
  if (series.empty()) series.reserve(8);
  prometheus::ClientMetric& metric = series.emplace_back();
  metric.counter.value = metric.gauge.value = value;
  metric.label.reserve(values.size());
  for (const std::string_view text : values) {
    metric.label.push_back(
        {std::string(owner_->labels_[index_].at(metric.label.size())), std::string(text)});
  }
}

void Exposition::Family::mark(Labels values) {
  const auto same_value = [](std::string_view text, const auto& label) {
    return label.value == text;
  };
  for (const prometheus::ClientMetric& metric : owner_->families_[index_].metric) {
    if (std::equal(values.begin(), values.end(), metric.label.begin(), same_value)) return;
  }
  add(values, 1);
}

std::vector<Exposition::Description> Exposition::describe() const {
  std::vector<Description> descriptions;
  for (const prometheus::MetricFamily& family : families_) {
    const auto type =
        family.type == prometheus::MetricType::Counter ? MetricType::counter : MetricType::gauge;
    descriptions.push_back({family.name, type, labels_[descriptions.size()], family.help});
  }
  return descriptions;
}

std::string Exposition::finish() {
  std::erase_if(families_,
                [](const prometheus::MetricFamily& family) { return family.metric.empty(); });
  std::ostringstream text;
  prometheus::TextSerializer().Serialize(text, families_);
  return std::move(text).str();
}

}  // namespace ibmedic
