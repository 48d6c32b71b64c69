#include "cluster/slurm/marks.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

constexpr std::string_view fault_prefix = "ibmedic fault: ";
constexpr std::string_view repair_prefix = "ibmedic repair: ";
constexpr std::string_view failed_prefix = "ibmedic failed: ";
constexpr std::string_view before_appended = " : ";

constexpr std::string_view stage_words(RepairMark stage) {
  return stage == RepairMark::draining    ? "draining"
         : stage == RepairMark::rebooting ? "waiting for a reboot"
                                          : "repairing";
}

// The text must come back from Slurm as it was written, and scontrol drops a final quotation mark.
std::string storable_reason(std::string_view prefix, std::string_view words, std::size_t limit) {
  std::string text(trim(printable(std::string(prefix).append(words), limit)));
  std::replace(text.begin(), text.end(), '"', '\'');
  for (std::size_t at = text.find(" :"); at != std::string::npos; at = text.find(" :"))
    text.erase(at, 1);
  return text.size() > prefix.size() && text.starts_with(prefix) ? text : std::string(prefix) + "?";
}

// Whether the state says that Slurm is about to do something to the node, or has given up on it.
bool is_claiming_state(std::string_view word) {
  return word.starts_with("REBOOT") || word.starts_with("POWER") || word.starts_with("MAINT") ||
         word == "FAIL" || word == "INVALID_REG" || word == "FUTURE";
}

}  // namespace

std::optional<std::string_view> find_comment_word(std::string_view comment,
                                                  std::string_view start) {
  for (const std::string_view word : split_words(comment)) {
    if (word.starts_with(start)) return word.substr(start.size());
  }
  return std::nullopt;
}

std::string without_comment_word(std::string_view comment, std::string_view start) {
  std::string text(comment);
  while (const auto rest = find_comment_word(text, start)) {
    const std::size_t from = rest->data() - text.data() - start.size();
    text.erase(from > 0 ? from - 1 : 0, start.size() + rest->size() + 1);
  }
  return text;
}

std::string with_comment_word(std::string_view comment, std::string_view start,
                              std::string_view rest) {
  if (find_comment_word(comment, start) == rest) return std::string(comment);
  const std::string others = without_comment_word(comment, start);
  return fmt::format("{}{}{}{}", others, others.empty() ? "" : " ", start, rest);
}

bool SlurmReason::has_appended_cause() const {
  const auto parts = split(appended, ':');
  return std::any_of(parts.begin(), parts.end(), [](std::string_view part) {
    part = trim(part);
    return !part.empty() && !part.starts_with("reboot ") && part != "Not responding";
  });
}

SlurmReason parse_slurm_reason(const SlurmNode& node) {
  using Author = SlurmReason::Author;
  const std::string_view whole = node.reason;
  if (whole.empty()) return {node.is("DRAIN") ? Author::other : Author::nobody};
  if (whole.starts_with(nhc_reason)) return {Author::nhc};

  const std::string_view text = whole.substr(0, whole.find(before_appended));
  SlurmReason reason{.author = Author::ibmedic, .own_text = std::string(text)};
  reason.appended = whole.substr(std::min(whole.size(), text.size() + before_appended.size()));
  if (text.starts_with(fault_prefix)) {
    reason.marks.fault = text.substr(fault_prefix.size());
  } else if (text.starts_with(failed_prefix)) {
    reason.marks.repair = RepairMark::failed;
  } else if (text.starts_with(repair_prefix)) {
    reason.marks.repair = RepairMark::repairing;
    for (const RepairMark stage : {RepairMark::draining, RepairMark::rebooting}) {
      if (text.substr(repair_prefix.size()).starts_with(stage_words(stage)))
        reason.marks.repair = stage;
    }
    reason.deadline = text.substr(text.rfind(' ') + 1);
  } else {
    return {Author::other};
  }
  if (!node.is_out()) reason.marks = {};
  return reason;
}

std::string fault_reason(std::string_view summary) {
  return storable_reason(fault_prefix, summary, 200);
}

std::string failed_reason(std::string_view failure) {
  return storable_reason(failed_prefix, failure.empty() ? "see `ibmedic heal history`" : failure,
                         400);
}

std::string repair_reason(RepairMark stage, std::string_view deadline) {
  return fmt::format("{}{} until {}", repair_prefix, stage_words(stage), deadline);
}

std::optional<std::string> slot_deadline(const SlurmNode& node, const SlurmReason& reason) {
  if (!node.is_powered()) return std::nullopt;
  if (needs_slot(reason.marks.repair)) return reason.deadline;
  return std::optional<std::string>(find_comment_word(node.comment, slurm_word::slot));
}

// Times in this notation sort as text.
bool has_deadline_passed(std::string_view deadline, WallTime now) {
  const std::string text = format_time(now);
  return deadline.size() != text.size() || !all_digits(deadline.substr(0, 4)) || deadline < text;
}

std::string other_owner_of(const SlurmNode& node, const SlurmReason& reason) {
  // An administrator cannot set DOWN without replacing the reason. So under a repair it comes from
  // the reboot or the reload, and the node must still be verified.
  const bool is_under_repair =
      reason.marks.repair == RepairMark::repairing || reason.marks.repair == RepairMark::rebooting;
  if (reason.author == SlurmReason::Author::other || reason.has_appended_cause())
    return "the node is drained for another reason: " + printable(node.reason, 1024);
  if (std::any_of(node.state.begin(), node.state.end(), is_claiming_state) ||
      (node.is("DOWN") && !is_under_repair))
    return "Slurm has the node in the state " + printable(join(node.state, "+"));
  return {};
}

}  // namespace ibmedic
