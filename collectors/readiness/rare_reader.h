#pragma once

#include "collectors/reader.h"

namespace ibmedic {

// The base of a collector whose facts change so rarely that an ordinary collection makes no system
// call for them. Its sign of change comes from what the other collectors have read anyway.
template <class T>
class RareReader : public Reader {
 public:
  RareReader(std::shared_ptr<Host> host, std::string subject, Reading<T> Snapshot::*member)
      : Reader(std::move(host), std::move(subject)), member_(member) {}

  Parts read(const Round& round) override {
    // udev and modprobe go on working after a device has appeared, so a change is read twice.
    const Duration period = round.settings->slow_period * (is_settling_ ? 1 : 10);
    is_fresh_ = refresh_.due(round, period, has_changed_);
    if (!is_fresh_) return {};
    is_settling_ = std::exchange(has_changed_, false);
    value_ = load(round);
    return {};
  }

  bool store(Snapshot& snapshot) override {
    const std::uint64_t sign = sign_of(snapshot);
    if (std::exchange(sign_, sign).value_or(sign) != sign) has_changed_ = true;
    snapshot.*member_ = value_;
    if (has_changed_ && !is_fresh_ && value_) outdate(*(snapshot.*member_));
    return !value_.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.*member_ = error;
  }

 private:
  virtual Reading<T> load(const Round& round) = 0;
  // Takes out what would raise a false finding until the next collection has read it again.
  virtual void outdate(T& /*value*/) const {}

  static std::uint64_t sign_of(const Snapshot& snapshot) {
    std::uint64_t sign = snapshot.driver.or_empty().modules.or_empty().size();
    for (const Device& device : snapshot.devices.or_empty())
      sign = sign * 1'000'003 + device.registration + stable_hash(device.name);
    return sign;
  }

  Reading<T> Snapshot::*member_;
  Reading<T> value_;
  Refresh refresh_;
  std::optional<std::uint64_t> sign_;
  bool has_changed_ = false;
  bool is_settling_ = false;
  bool is_fresh_ = false;
};

}  // namespace ibmedic
