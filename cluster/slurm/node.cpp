#include "cluster/slurm/node.h"

namespace ibmedic {
namespace {

// sinfo prints the state in lower case, and old releases put a sign such as `*` after a word.
Strings state_words(std::string_view text) {
  Strings words(1);
  for (const char letter : text) {
    if (letter == '+') words.emplace_back();
    if (letter >= 'a' && letter <= 'z') words.back() += static_cast<char>(letter - 'a' + 'A');
    if ((letter >= 'A' && letter <= 'Z') || letter == '_') words.back() += letter;
  }
  return words[0].empty() ? Strings() : words;
}

bool state_shows_jobs(const SlurmNode& node) {
  return node.is("COMPLETING") || node.is("ALLOCATED") || node.is("MIXED");
}

// `text` is "REASON [USER@TIME]".
void take_reason(SlurmNode& node, std::string_view text, std::uint64_t boot_time) {
  const std::size_t stamp = text.ends_with(']') ? text.rfind(" [") : std::string_view::npos;
  node.reason = text.substr(0, stamp);
  if (stamp == std::string_view::npos) return;
  text.remove_suffix(1);
  const auto written = parse_decimal(text.substr(text.rfind('@') + 1));
  node.booted_since_reason = written && *written < boot_time;
}

}  // namespace

bool SlurmNode::is_rebooting() const {
  return is("REBOOT_REQUESTED") || is("REBOOT_ISSUED") || is("REBOOT");
}

bool SlurmNode::is_powered() const {
  return !is("POWERED_DOWN") && !is("POWERING_DOWN") && !is("POWER");
}

std::string_view slurm_value(std::string_view line, std::string_view key) {
  for (const std::string_view word : split_words(line)) {
    if (word.starts_with(key)) return word.substr(key.size());
  }
  return {};
}

std::vector<SlurmNode> parse_slurm_nodes(std::string_view scontrol_text) {
  std::vector<SlurmNode> nodes;
  std::uint64_t boot_time = 0;
  bool in_comment = false;
  for (const std::string_view whole : split(scontrol_text, '\n')) {
    const std::string_view line = trim(whole);
    const std::string_view key = line.substr(0, line.find('=') + 1);
    const std::string_view value = line.substr(key.size());
    const std::string_view word = value.substr(0, value.find(' '));
    // The further lines of a comment are not indented.
    in_comment = in_comment && !line.empty() && !whole.starts_with("   ") && key != "NodeName=";
    if (in_comment) {
      nodes.back().comment.append("\n").append(whole);
      continue;
    }
    if (whole.starts_with("NodeName=")) {
      nodes.push_back({std::string(word)});
      boot_time = 0;
    }
    // The further lines of a reason are indented more than the fields.
    if (nodes.empty() || whole.starts_with("    ")) continue;
    SlurmNode& node = nodes.back();
    if (key == "State=") node.state = state_words(word);
    if (key == "CPUAlloc=") node.has_jobs = word != "0";
    if (key == "NextState=") node.has_next_state = true;
    if (key == "BootTime=") boot_time = parse_decimal(word).value_or(0);
    if (key == "LastBusyTime=") node.suspend_time = slurm_value(line, "SuspendTime=");
    if (key == "Reason=") take_reason(node, value, boot_time);
    if (key == "Partitions=") {
      for (const std::string_view name : split(word, ',')) node.partitions.emplace_back(name);
    }
    in_comment = key == "Comment=" && value != "(null)";
    if (in_comment) node.comment = value;
  }
  for (SlurmNode& node : nodes) node.has_jobs |= state_shows_jobs(node);
  return nodes;
}

// sinfo repeats the record for each of the node's partitions.
Result<SlurmNode> parse_sinfo_node(std::string_view text) {
  const auto fields = split(text, '\x1f');
  if (fields.size() < 7 || fields.size() % 6 != 1) return invalid("sinfo gives no record");
  const auto processors = split(fields[3], '/');
  SlurmNode node{.name = std::string(trim(fields[1])),
                 .state = state_words(fields[2]),
                 .reason = std::string(fields[4] == "none" ? "" : fields[4]),
                 .comment = std::string(fields[5] == "(null)" ? "" : fields[5])};
  if (node.state.empty() || processors.size() != 4) return invalid("sinfo gives no state");
  node.has_jobs = processors[0] != "0" || state_shows_jobs(node);
  return node;
}

}  // namespace ibmedic
