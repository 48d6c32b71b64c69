#include "base/spelling.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

bool is_name_separator(char letter) { return has_text("-_. ", std::string_view(&letter, 1)); }

// Whether `part` begins the name or one of its words, as "rate" does in "rate_gbps".
bool begins_a_word_of(std::string_view name, std::string_view part) {
  for (std::size_t at = 0; part.size() > 2 && at < name.size(); ++at) {
    if ((at == 0 || is_name_separator(name[at - 1])) && name.substr(at).starts_with(part))
      return true;
  }
  return false;
}

bool is_close_name(const std::string& typed, const std::string& candidate) {
  const std::string one = bare_name(typed);
  const std::string other = bare_name(candidate);
  const std::size_t slips = std::clamp<std::size_t>(std::min(one.size(), other.size()) / 3, 1, 3);
  const auto without_dashes = [](const std::string& name) {
    return to_lower(name.substr(std::min(name.find_first_not_of('-'), name.size())));
  };
  return (one.size() > 1 && edit_distance(one, other) <= slips) ||
         begins_a_word_of(without_dashes(candidate), without_dashes(typed)) ||
         (other.size() > 3 && begins_a_word_of(without_dashes(typed), without_dashes(candidate)));
}

}  // namespace

std::string with_plain_dashes(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> changes[] = {
      {"\u2010", "-"}, {"\u2011", "-"}, {"\u2012", "-"}, {"\u2013", "-"}, {"\u2014", "-"},
      {"\u2015", "-"}, {"\u2212", "-"}, {"\uff0d", "-"}, {"\u00ad", ""},  {"\u200b", ""},
      {"\u2060", ""},  {"\ufeff", ""},  {"\u00a0", " "}, {"\u2009", " "}, {"\u202f", " "}};
  std::string plain;
  while (!text.empty()) {
    const auto* change =
        std::find_if(std::begin(changes), std::end(changes),
                     [&](const auto& pair) { return text.starts_with(pair.first); });
    const bool is_kept = change == std::end(changes);
    plain += is_kept ? text.substr(0, 1) : change->second;
    text.remove_prefix(is_kept ? 1 : change->first.size());
  }
  return plain;
}

std::string bare_name(std::string_view text) {
  std::string bare = to_lower(with_plain_dashes(trim(text)));
  std::erase_if(bare, is_name_separator);
  return bare;
}

std::span<const Synonym> synonyms() {
  // A tool that reads YAML 1.1, such as Helm or Ansible, writes `off` out as `false`.
  static constexpr Synonym words[] = {{"false", "off"},         {"no", "off"},
                                      {"none", "off"},          {"disabled", "off"},
                                      {"enforcing", "enforce"}, {"false", "none"},
                                      {"off", "none"},          {"k8s", "kubernetes"},
                                      {"kube", "kubernetes"},   {"warn", "warning"},
                                      {"warning", "warn"},      {"crit", "critical"},
                                      {"information", "info"},  {"informational", "info"},
                                      {"err", "error"},         {"ib", "InfiniBand"},
                                      {"eth", "Ethernet"},      {"roce", "Ethernet"},
                                      {"ud", "datagram"},       {"cm", "connected"},
                                      {"ofed", "vendor"},       {"mofed", "vendor"},
                                      {"mlnx_ofed", "vendor"},  {"doca", "vendor"},
                                      {"doca_ofed", "vendor"},  {"in_tree", "inbox"},
                                      {"nd", "network_direct"}, {"flavour", "flavor"},
                                      {"txt", "text"},          {"yml", "yaml"}};
  return words;
}

std::optional<std::size_t> find_spelling(std::string_view text, const Strings& names) {
  if (const auto exact = std::find(names.begin(), names.end(), text); exact != names.end())
    return exact - names.begin();
  const std::string bare = bare_name(text);
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (bare_name(names[index]) == bare) return index;
  }
  for (const auto& [word, name] : synonyms()) {
    if (bare_name(word) == bare && contains(names, name)) return find_spelling(name, names);
  }
  return std::nullopt;
}

std::string did_you_mean(std::string_view name, const Strings& candidates) {
  const std::string typed(name.substr(0, label_limit));
  Strings close = candidates;
  std::erase_if(close, [&](const std::string& known) { return !is_close_name(typed, known); });
  return close.empty() ? "" : "; did you mean " + quote(nearest_name(typed, close)) + "?";
}

Error unknown_name(std::string_view noun, std::string_view name, const Strings& known) {
  constexpr std::size_t most_listed = 20;
  std::string help = did_you_mean(name, known);
  if (help.empty() && !known.empty() && known.size() <= most_listed)
    help = "; expected one of " + join(known, ", ");
  return invalid(fmt::format("unknown {} {}{}", noun, quote(name), help));
}

std::vector<std::string_view> split_typed_list(std::string_view text) {
  std::vector<std::string_view> words;
  for (const std::string_view part : split(text, ',')) {
    for (const std::string_view word : split_words(part)) words.push_back(word);
  }
  return words;
}

Result<bool> parse_typed_boolean(std::string_view text) {
  constexpr std::string_view yes[] = {"true", "yes", "on", "y", "1", "enable", "enabled"};
  constexpr std::string_view no[] = {"false", "no", "off", "n", "0", "disable", "disabled"};
  const std::string word = to_lower(trim(text));
  if (contains(yes, word) || contains(no, word)) return contains(yes, word);
  return invalid("expected true or false, found " + quote(text));
}

}  // namespace ibmedic
