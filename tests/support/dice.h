#pragma once

#include <random>
#include <string>

namespace ibmedic {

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
