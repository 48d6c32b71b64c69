// Versions as people type them. Version::parse() stops at the first odd character, which is right
// for what a node reports, but would make a typed 28_43_1014 allow all of 28.
#include <fmt/core.h>

#include "agent/config/sections.h"

namespace ibmedic {
namespace {

constexpr std::string_view version_digits = "0123456789";

void drop_version_prefix(std::string_view& text, std::initializer_list<std::string_view> prefixes) {
  const std::string lower = to_lower(text);
  for (const std::string_view prefix : prefixes) {
    if (!lower.starts_with(prefix)) continue;
    text = trim(text.substr(prefix.size()));
    return;
  }
}

// Returns the length of the run of marks that stands between two numbers, or 0.
std::size_t version_gap(std::string_view text, bool has_had_a_dot) {
  // After a dot, a "+" or a "~" begins the name of a build.
  const std::string_view marks = has_had_a_dot ? ".-_,;:/ " : ".-_,;:/ +~'`|\\";
  const auto end = std::find_if(text.begin(), text.end(), [&](char letter) {
    return (letter & 0x80) == 0 && !has_text(marks, std::string_view(&letter, 1));
  });
  const std::string_view gap(text.begin(), end);
  if (end == text.end() || !is_digit(*end)) return 0;
  // "24.10,24.04" and "24.10 24.04" are two versions, and "24,04" is one.
  const bool may_divide = gap.find_first_of(".-_") == std::string_view::npos;
  const bool is_next_dotted = has_text(text.substr(gap.size()), ".");
  return may_divide && has_had_a_dot && is_next_dotted && (gap[0] & 0x80) == 0 ? 0 : gap.size();
}

struct TypedVersion {
  std::string numbers;  // with the rule's ">= ", and a plain mark between each two
  std::string rest;
};

TypedVersion respelt_version(std::string_view typed) {
  const std::string plain = with_plain_dashes(typed);
  std::string_view text = trim(plain);
  const std::size_t whole = text.size();
  drop_version_prefix(text, {">=", "=>", "\u2265"});
  TypedVersion version{text.size() < whole ? ">= " : ""};
  if (version.numbers.empty()) drop_version_prefix(text, {"==", "="});
  drop_version_prefix(text, {"mlnx_ofed_linux-", "mlnx_ofed-", "mlnx_ofed ", "ofed-internal-",
                             "ofed-", "ofed ", "version", "v.", "v"});
  while (!text.empty() && is_digit(text[0])) {
    const std::string_view digits = text.substr(0, text.find_first_not_of(version_digits));
    version.numbers += digits;
    text.remove_prefix(digits.size());
    const std::size_t gap = version_gap(text, has_text(version.numbers, "."));
    if (gap == 0) break;
    version.numbers += has_text(text.substr(0, gap), "-") ? '-' : '.';
    text.remove_prefix(gap);
  }
  version.rest = text;
  return version;
}

// Two endings need no warning. A wildcard, as in 24.10.*, means what 24.10 does anyway, and a word
// after a whole version names a build.
bool is_harmless_ending(const TypedVersion& version) {
  const std::string_view rest = version.rest;
  if (rest.find_first_not_of(".-*xX:") == std::string_view::npos) return true;
  const auto marks = std::count_if(version.numbers.begin(), version.numbers.end(),
                                   [](char letter) { return letter == '.' || letter == '-'; });
  const std::string_view word = rest.substr(has_text("-+~_.", rest.substr(0, 1)) ? 1 : 0);
  return marks >= 2 && !word.empty() && is_plain_name(word.substr(0, 1));
}

// Mends 24.O4 and 28.43.l014. A letter beside another belongs to a word, as in 1.el9.
std::string with_digits_for_lookalikes(const std::string& typed) {
  const std::string padded = " " + to_lower(typed) + " ";
  const auto is_letter = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  std::string mended = typed;
  for (std::size_t at = typed.find_first_of(version_digits); at < typed.size(); ++at) {
    const char before = padded[at];
    const char after = padded[at + 2];
    if (is_letter(before) || is_letter(after) || !(is_digit(before) || is_digit(after))) continue;
    if (typed[at] == 'O' || typed[at] == 'o') mended[at] = '0';
    if (typed[at] == 'I' || typed[at] == 'l') mended[at] = '1';
  }
  return mended;
}

// YAML takes [24,04] for two items, of which the first would accept all of 24.
std::vector<Yaml> with_split_versions_joined(const std::vector<Yaml>& items, const Place& place) {
  std::vector<Yaml> joined;
  for (const Yaml& item : items) {
    Yaml* last = joined.empty() ? nullptr : &joined.back();
    const bool continues = last != nullptr && !last->text.empty() && !has_text(last->text, ".") &&
                           !item.text.empty() && is_digit(item.text[0]) &&
                           item.line == last->line &&
                           item.column == last->column + static_cast<int>(last->text.size()) + 1;
    if (!continues) {
      joined.push_back(item);
      continue;
    }
    if (!has_text(last->text, ","))
      place.warn(item.line,
                 "numbers with only a comma between them are read as one version; use dots in a "
                 "version, and a comma and a space between two");
    last->text += "," + item.text;
  }
  return joined;
}

}  // namespace

Codec<VersionRule> version_rule() {
  const auto read = [](const Yaml& node, const Place& place) -> Result<VersionRule> {
    if (node.kind != Yaml::Kind::scalar) return wrong_type(node, place, "a version");
    const std::string mended = with_digits_for_lookalikes(node.text);
    const TypedVersion typed = respelt_version(mended);
    auto rule = VersionRule::parse(typed.numbers + typed.rest);
    if (!rule) {
      return bad_value(
          node, place,
          quote(node.text) + " is not a version; write it as 24.10-1.1.4.0 or \">= 24.10\"");
    }
    if (mended != node.text) {
      place.warn(node.line, fmt::format("{} has a letter where a digit belongs, and is read as {}",
                                        quote(node.text), quote(typed.numbers)));
    }
    if (!is_harmless_ending(typed)) {
      place.warn(node.line, fmt::format("{} is read as {}, and {} is left aside", quote(node.text),
                                        quote(typed.numbers), quote(typed.rest)));
    }
    return rule;
  };
  const auto write = [](const VersionRule& rule) { return Yaml::of_text(rule.text()); };
  return {"a version", read, write, {Shape::Kind::version}};
}

Codec<std::vector<VersionRule>> version_rules() {
  auto codec = list_of(version_rule());
  codec.read = [parse = codec.read](const Yaml& node, const Place& place) {
    return items_of(node, place, Bare::commas).then([&](const std::vector<Yaml>& items) {
      return parse({.kind = Yaml::Kind::list, .children = with_split_versions_joined(items, place)},
                   place);
    });
  };
  return codec;
}

}  // namespace ibmedic
