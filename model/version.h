#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace ibmedic {

// A driver, firmware or agent version, such as "24.10-1.1.4.0" or "23.10-2.1.3-site3".
class Version {
 public:
  // Also takes the forms that ofed_info prints: "MLNX_OFED_LINUX-5.8-3.0.7.0:".
  static Result<Version> parse(std::string_view text);

  const std::string& text() const { return text_; }
  const std::vector<std::uint64_t>& numbers() const { return numbers_; }

  // A total order: a missing number counts as zero, and a suffix is left aside.
  std::strong_ordering order(const Version& other) const;

  // Compares only the numbers that both have. A module carries its bundle's version cut short,
  // so 5.8-3.0.7 and 5.8-3.0.7.0 are one release.
  bool same_release(const Version& other) const;

 private:
  std::string text_;
  std::vector<std::uint64_t> numbers_;
};

// "24.10-1.1.4.0", "24.10" for any release of that branch, or ">= 24.10".
class VersionRule {
 public:
  static Result<VersionRule> parse(std::string_view text);

  bool allows(const Version& version) const;
  std::string text() const;

 private:
  Version version_;
  bool at_least_ = false;
};

}  // namespace ibmedic
