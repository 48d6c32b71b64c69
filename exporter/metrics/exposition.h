#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace ibmedic {

enum class MetricType { gauge, counter };
using Labels = std::initializer_list<std::string_view>;

// The metric families of a scrape. Each scrape declares and fills them anew, so a series whose
// device has vanished is gone too. If this object is used again, it keeps each family's text for as
// long as the labels stay the same, and puts in only the values that have changed.
class Exposition {
  struct Slot;

 public:
  class Family {
   public:
    // Adds a series. It takes one value for each label name, in their order.
    void add(Labels values, double value);

    // A value that is not known gives no series.
    template <class T>
    void add(Labels values, const Result<T>& value) {
      if (value) add(values, static_cast<double>(*value));
    }
    template <class T>
    void add(Labels values, const std::optional<T>& value) {
      if (value) add(values, static_cast<double>(*value));
    }

    // Adds a series with the value 1, unless it has been marked already.
    void mark(Labels values);

   private:
    friend class Exposition;
    explicit Family(Slot& slot) : slot_(&slot) {}

    Slot* slot_;
  };

  struct Description {
    std::string name;
    MetricType type;
    std::vector<std::string_view> labels;
    std::string help;
  };

  Exposition();
  ~Exposition();

  // The label names must outlive this object. A family must have the same type, labels and help in
  // every scrape.
  Family family(std::string_view name, MetricType type, Labels labels, std::string_view help) {
    return pieced_family({name}, type, labels, {help});
  }
  // The same, for a name and a help that are given in pieces. They are joined only for a new
  // family.
  Family pieced_family(Labels name, MetricType type, Labels labels, Labels help);
  Family gauge(std::string_view name, Labels labels, std::string_view help) {
    return family(name, MetricType::gauge, labels, help);
  }
  Family counter(std::string_view name, Labels labels, std::string_view help) {
    return family(name, MetricType::counter, labels, help);
  }

  // Every family that was declared, with or without series.
  std::vector<Description> describe() const;

  // Returns the scrape in Prometheus's text format, after which the next scrape may begin.
  std::string finish();

 private:
  std::vector<std::unique_ptr<Slot>> slots_;  // in the order of their declaration
  std::size_t declared_ = 0;
};

}  // namespace ibmedic
