#pragma once

#include <catch2/catch.hpp>
#include <random>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

using Catch::Contains;

// The error's text, or "no error".
template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

// Seeded, so that a property test meets the same cases in every run.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }
  bool one_in(std::uint64_t count) { return below(count) == 0; }
  std::string bytes(std::size_t longest);
  // The text with a few bytes changed, dropped, doubled or added.
  std::string damaged(std::string text);

 private:
  std::mt19937_64 engine_;
};

}  // namespace ibmedic
