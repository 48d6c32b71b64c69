#pragma once

#include <string>

#include "cluster/client.h"
#include "cluster/slurm/node.h"

// How ibmedic's marks are spelt in a node's Reason and Comment. Other releases read and write the
// same reasons.
namespace ibmedic {

// The words that ibmedic keeps in a Comment, beside those of the administrators.
namespace slurm_word {
// It is followed by EXPECTATION=COUNT.
constexpr std::string_view repairs = "ibmedic:";
// It is followed by the deadline, and holds the slot even if someone replaces the reason.
constexpr std::string_view slot = "ibmedic-slot=";
// The fault mark is new, and has not yet been counted against cluster.max_excluded.
constexpr std::string_view uncounted = "ibmedic-uncounted";
// A repair has replaced the reason of Node Health Check, and has not yet run its hook.
constexpr std::string_view from_nhc = "ibmedic-after-nhc";
}  // namespace slurm_word

// Returns what follows `start` in the word that begins with it.
std::optional<std::string_view> find_comment_word(std::string_view comment, std::string_view start);
// These two replace or remove the words that begin with `start`, and keep all other text as it is.
std::string with_comment_word(std::string_view comment, std::string_view start,
                              std::string_view rest = {});
std::string without_comment_word(std::string_view comment, std::string_view start);

// The reason that deploy/slurm/ibmedic.nhc causes begins so.
constexpr std::string_view nhc_reason = "NHC: check_ibmedic";

struct SlurmReason {
  enum class Author { nobody, ibmedic, nhc, other };

  Author author = Author::nobody;
  Marks marks;
  std::string deadline;
  std::string own_text;
  // What has been added to our text, without the " : " before it.
  std::string appended;

  bool is_ours() const { return author == Author::ibmedic; }
  // Whether the appended words give a cause of their own to keep the node out.
  bool has_appended_cause() const;
};
SlurmReason parse_slurm_reason(const SlurmNode& node);

std::string fault_reason(std::string_view summary);
std::string failed_reason(std::string_view failure);
std::string repair_reason(RepairMark stage, std::string_view deadline);

// The deadline of the slot that the node holds, if it holds one.
std::optional<std::string> slot_deadline(const SlurmNode& node, const SlurmReason& reason);
// A deadline that cannot be read has passed.
bool has_deadline_passed(std::string_view deadline, WallTime now);

std::string other_owner_of(const SlurmNode& node, const SlurmReason& reason);

}  // namespace ibmedic
