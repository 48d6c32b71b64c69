#include "cli/sweep/names.h"

#include <fmt/core.h>

#include <unordered_map>

namespace ibmedic::sweep {
namespace {

std::string guid_text(std::uint64_t value) {
  return fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", value >> 48, value >> 32 & 0xffff,
                     value >> 16 & 0xffff, value & 0xffff);
}

}  // namespace

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return trim(line);
}

std::optional<std::string> parse_guid(std::string_view text) {
  std::string digits = to_lower(trim(text));
  const bool has_prefix = digits.starts_with("0x");
  std::erase(digits, ':');
  const auto value = parse_hex(digits);
  if (!value || (!has_prefix && digits.size() != 16)) return std::nullopt;
  return guid_text(*value);
}

Result<NodeNames> parse_node_name_map(std::string_view text) {
  NodeNames names;
  const std::string decoded = decode_text(text);
  std::string_view unread = decoded;
  for (std::size_t number = 1; !unread.empty(); ++number) {
    const std::string_view line = take_line(unread);
    if (line.empty() || line.starts_with('#')) continue;
    const auto refusal = [&](const std::string& cause) {
      return invalid(fmt::format("line {}: {}", number, cause));
    };
    const std::string_view first = line.substr(0, line.find_first_of(" \t"));
    const auto guid = parse_guid(first);
    if (!guid) return refusal(quote(first) + " is not a GUID, such as 0x0002c90300a1b2c3");
    const std::string_view rest = trim(line.substr(first.size()));
    const bool is_quoted = rest.starts_with('"');
    const auto end = rest.find(is_quoted ? '"' : '#', is_quoted ? 1 : 0);
    if (is_quoted && end == std::string_view::npos)
      return refusal("a quotation mark is never closed");
    const std::string name =
        printable(trim(is_quoted ? rest.substr(1, end - 1) : rest.substr(0, end)));
    if (name.empty()) return refusal("the GUID has no name after it");
    if (const auto [entry, is_new] = names.try_emplace(*guid, name); entry->second != name)
      return refusal(fmt::format("{} has the name {} already", first, quote(entry->second)));
  }
  return names;
}

void name_nodes(Subnet& subnet, const NodeNames& names) {
  std::unordered_map<std::string, std::size_t> bearers;
  for (SubnetNode& node : subnet.nodes) {
    if (const auto given = names.find(node.guid); given != names.end())
      node.given_name = given->second;
    node.name = node.given_name.empty() ? plain_switch_name(node.description) : node.given_name;
    if (node.name.empty()) node.name = node.guid;
    ++bearers[node.name];
  }
  for (SubnetNode& node : subnet.nodes) {
    if (bearers[node.name] == 1) continue;
    const std::string longer =
        node.name == node.guid ? node.name : fmt::format("{} ({})", node.name, node.guid);
    node.name = longer;
    // Nodes with a duplicate GUID are numbered too.
    while (bearers[node.name] > 0) node.name = fmt::format("{} #{}", longer, ++bearers[longer]);
    bearers[node.name] = 1;
  }
}

bool is_factory_description(std::string_view description) {
  return has_text(description, "Mellanox Technologies") || has_text(description, "ConnectX") ||
         has_text(description, "Aggregation Node") || description.starts_with("QLogic ");
}

std::string_view plain_switch_name(std::string_view description) {
  constexpr std::string_view prefix = "MF0;";
  // The chips of a director switch differ only in what follows the name.
  if (!description.starts_with(prefix) ||
      std::count(description.begin(), description.end(), '/') > 1)
    return description;
  description.remove_prefix(prefix.size());
  return description.substr(0, description.find(':'));
}

AdapterName parse_adapter_name(std::string_view description) {
  const auto words = split_words(description);
  if (words.empty() || is_factory_description(description)) return {};
  const std::string_view host = words[0].substr(0, words[0].find('.'));
  if (host == "localhost" || host == "(none)") return {};
  const std::string_view rest = trim(trim(description).substr(words[0].size()));
  return {std::string(host), std::string(rest)};
}

AdapterName adapter_name_of(const SubnetNode& node) {
  if (node.is_switch) return {};
  return parse_adapter_name(node.given_name.empty() ? node.description : node.given_name);
}

}  // namespace ibmedic::sweep
