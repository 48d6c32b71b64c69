#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace prometheus {
struct MetricFamily;
}

namespace ibmedic {

enum class MetricType { gauge, counter };
using Labels = std::initializer_list<std::string_view>;

// The families of one scrape. It is built afresh each time, so what has vanished is not there.
class Exposition {
 public:
  class Family {
   public:
    // The values go with the label names in order.
    void add(Labels values, double value);

    // What is not known is left out.
    template <class T>
    void add(Labels values, const Result<T>& value) {
      if (value) add(values, static_cast<double>(*value));
    }
    template <class T>
    void add(Labels values, const std::optional<T>& value) {
      if (value) add(values, static_cast<double>(*value));
    }

    // A series of 1 that the data may ask for twice.
    void mark(Labels values);

   private:
    friend class Exposition;
    Family(Exposition& owner, std::size_t index) : owner_(&owner), index_(index) {}

    Exposition* owner_;
    std::size_t index_;
  };

  struct Description {
    std::string name;
    MetricType type;
    std::vector<std::string_view> labels;
    std::string help;
  };

  Exposition();
  ~Exposition();

  // Label names must outlive this object.
  Family family(std::string_view name, MetricType type, Labels labels, std::string_view help);
  Family gauge(std::string_view name, Labels labels, std::string_view help) {
    return family(name, MetricType::gauge, labels, help);
  }
  Family counter(std::string_view name, Labels labels, std::string_view help) {
    return family(name, MetricType::counter, labels, help);
  }

  // Every family that was declared, with or without series.
  std::vector<Description> describe() const;

  // Prometheus's text format. Call it last.
  std::string finish();

 private:
  std::vector<prometheus::MetricFamily> families_;
  std::vector<std::vector<std::string_view>> labels_;
};

}  // namespace ibmedic
