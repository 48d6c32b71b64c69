#include "model/version.h"

#include "base/text.h"

namespace ibmedic {
namespace {

// A driver module's version has only the first five numbers of its bundle's version.
constexpr std::size_t module_numbers = 5;

}  // namespace

Result<Version> Version::parse(std::string_view text) {
  std::string_view rest = trim(text);
  for (const std::string_view prefix : {"MLNX_OFED_LINUX-", "OFED-internal-", "OFED-"}) {
    if (rest.starts_with(prefix)) rest.remove_prefix(prefix.size());
  }
  if (rest.ends_with(':')) rest.remove_suffix(1);

  Version version;
  version.text_ = printable(rest);
  // Any other text would be parsed as a different version after it has been stored and read back.
  const bool is_one_word = version.text_ == rest && !has_text(rest, " ") && !rest.ends_with(':');
  while (!rest.empty() && is_digit(rest[0])) {
    const auto digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    const auto number = parse_decimal(digits);
    if (!number) return number.error();
    version.numbers_.push_back(*number);
    rest.remove_prefix(digits.size());
    if (!rest.starts_with('.') && !rest.starts_with('-')) break;
    rest.remove_prefix(1);
  }
  if (version.numbers_.empty() || !is_one_word) {
    return invalid(quote(trim(text)) + " is not a version, such as 24.10-1.1.4.0");
  }
  return version;
}

std::strong_ordering Version::order(const Version& other) const {
  const auto at = [](const Version& version, std::size_t index) {
    return index < version.numbers_.size() ? version.numbers_[index] : 0;
  };
  for (std::size_t index = 0; index < std::max(numbers_.size(), other.numbers_.size()); ++index) {
    if (at(*this, index) != at(other, index)) return at(*this, index) <=> at(other, index);
  }
  return std::strong_ordering::equal;
}

bool Version::same_release(const Version& other) const {
  const auto [mine, theirs] =
      std::mismatch(numbers_.begin(), numbers_.end(), other.numbers_.begin(), other.numbers_.end());
  return mine == numbers_.end() || theirs == other.numbers_.end();
}

Result<VersionRule> VersionRule::parse(std::string_view text) {
  VersionRule rule;
  text = trim(text);
  rule.at_least_ = text.starts_with(">=");
  auto version = Version::parse(text.substr(rule.at_least_ ? 2 : 0));
  if (!version) {
    return invalid(quote(text) + " is not a version; write it as 24.10-1.1.4.0 or \">= 24.10\"");
  }
  rule.version_ = std::move(*version);
  return rule;
}

bool VersionRule::allows(const Version& version) const {
  // The inbox driver's "5.0-0" is not a shortened 5.0-0.3.7.0, though it is a prefix of it.
  const std::size_t needed = std::min(version_.numbers().size(), module_numbers);
  if (version.same_release(version_) && version.numbers().size() >= needed) return true;
  return at_least_ ? std::is_gteq(version.order(version_)) : std::is_eq(version.order(version_));
}

std::string VersionRule::text() const { return (at_least_ ? ">= " : "") + version_.text(); }

}  // namespace ibmedic
