#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "health/node.h"

namespace ibmedic {

// Collects what one check has to say. A check that calls none of these does not apply to this node.
class Verdict {
 public:
  struct Report {
    std::string subject;
    std::string observed;
    std::string expected;
    std::string message;
    std::string advice;
    Severity at_most = Severity::critical;
    // The fault may clear by itself while the node boots, so it is only info until the boot grace
    // is over.
    bool comes_with_boot = false;
  };

  void applies() { applies_ = true; }
  void report(Report finding);
  // The check lacks some of its evidence.
  void unknown(std::string_view reason);
  // This is like unknown(), but for evidence without which the whole node cannot be called healthy.
  void blind(std::string_view reason);
  // The subject is seen to be well, whatever the check cannot see of others.
  void sound(const std::string& subject) { sound_subjects_.push_back(subject); }
  // Tells a person something that is no fault.
  void note(std::string text) { notes_.push_back(std::move(text)); }

  // Gives the most that a finding on a subject can be.
  using Limit = std::function<Severity(const std::string& subject)>;
  // Returns the findings as they would be with no limit.
  std::vector<Finding> add_to(Assessment& assessment, std::string_view check, Severity severity,
                              bool in_boot_grace, const Limit& limit = {}) const;

 private:
  bool applies_ = false;
  bool blind_ = false;
  std::string unknown_because_;
  std::vector<Report> reports_;
  Strings notes_;
  Strings sound_subjects_;
};

// The reason to give for a reading that a check needs and does not have.
std::string why_missing(const Error& error, std::string_view what);

// Runs every enabled check. The history must have been advanced with this snapshot first.
Assessment assess(const Snapshot& snapshot, const History& history, const HealthSettings& settings,
                  RepairStatus repair = {});

}  // namespace ibmedic
