#pragma once

#include <string>
#include <vector>

#include "base/text.h"

// A node's record, from the text of scontrol and sinfo. libslurm works only with its own release of
// Slurm, and `--json` needs a plugin that many sites do not build.
namespace ibmedic {

struct SlurmNode {
  std::string name;
  Strings state;       // the base state and the flags, such as IDLE and DRAIN
  std::string reason;  // without the user and the time that scontrol adds
  std::string comment;
  bool has_jobs = true;

  // Only scontrol gives these.
  Strings partitions;
  std::string suspend_time;     // only recent releases show it for a node
  bool has_next_state = false;  // Slurm will lift the drain itself, after a reboot
  bool booted_since_reason = false;

  bool is(std::string_view flag) const { return contains(state, flag); }
  bool is_out() const { return is("DRAIN") || is("DOWN"); }
  bool is_rebooting() const;
  bool is_powered() const;
};

// Both expect times as SLURM_TIME_FORMAT=%s gives them.
std::vector<SlurmNode> parse_slurm_nodes(std::string_view scontrol_text);
Result<SlurmNode> parse_sinfo_node(std::string_view text);

// A reason or a comment may hold any printable character, so a control character ends each field.
// The first field only takes up the warnings that may come before the record.
constexpr std::string_view sinfo_format =
    "--Format=Nodes:0\x1f,NodeList:0\x1f,StateComplete:0\x1f,CPUsState:0\x1f,Reason:0\x1f,"
    "Comment:0\x1f";

// Returns the value of the first word of the form KEY=VALUE. `key` includes the equals sign.
std::string_view slurm_value(std::string_view line, std::string_view key);

}  // namespace ibmedic
