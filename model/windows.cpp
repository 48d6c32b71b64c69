#include "model/windows.h"

#include <fmt/core.h>

namespace ibmedic {

std::string problem_text(unsigned code) {
  constexpr std::pair<unsigned, std::string_view> meanings[] = {
      {10, "it cannot start"},
      {problem_needs_restart, "it needs a restart"},
      {problem_disabled, "it is disabled"},
      {problem_no_driver, "it has no driver"},
      {43, "it has failed"}};
  for (const auto& [known, meaning] : meanings) {
    if (known == code) return fmt::format("code {} ({})", code, meaning);
  }
  return fmt::format("code {}", code);
}

Version branch_of(const Version& version) {
  const auto& numbers = version.numbers();
  return numbers.size() <= 2 ? version
                             : *Version::parse(fmt::format("{}.{}", numbers[0], numbers[1]));
}

VersionRule branch_of(const VersionRule& rule) {
  const std::string text = rule.text();
  const std::size_t start = text.starts_with(">=") ? 2 : 0;
  return Version::parse(text.substr(start))
      .then([&](const Version& version) {
        return VersionRule::parse(text.substr(0, start) + branch_of(version).text());
      })
      .value_or(rule);
}

bool WindowsServices::has_sound_provider() const {
  const auto& all = providers.or_empty();
  return std::any_of(all.begin(), all.end(),
                     [](const NdProvider& provider) { return provider.library_exists.is(true); });
}

std::string loose_name(std::string_view name) {
  std::string loose;
  for (const char letter : to_lower(name)) {
    if (letter == '/') loose += "per";
    if (is_digit(letter) || (letter >= 'a' && letter <= 'z')) loose += letter;
  }
  return loose;
}

}  // namespace ibmedic
