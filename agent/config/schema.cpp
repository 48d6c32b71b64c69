#include "agent/config/schema.h"

#include <fmt/core.h>

#include <memory>

#include "base/path.h"

namespace ibmedic {
namespace {

void find_homes(const Settings& settings, const std::string& path, const std::string& bare_key,
                Strings& homes) {
  for (const Setting& setting : settings) {
    if (bare_name(setting.key) == bare_key) homes.push_back(path.empty() ? "the top level" : path);
    find_homes(setting.children, path.empty() ? setting.key : path + "." + setting.key, bare_key,
               homes);
  }
}

Error unknown_key(const Yaml& child, const Place& place, const std::string& noun,
                  const Strings& keys) {
  std::string cause = unknown_name(noun, child.key, keys).message;
  Strings homes;
  if (place.notes != nullptr) find_homes(*place.notes->all_keys, "", bare_name(child.key), homes);
  // A key that is known elsewhere has most likely been indented wrongly.
  if (!homes.empty() && homes.size() <= 3 && did_you_mean(child.key, keys).empty())
    cause =
        fmt::format("unknown {} {}; it belongs in {}", noun, quote(child.key), join(homes, " or "));
  if (child.kind == Yaml::Kind::null && !child.key.empty() && is_digit(child.key[0]))
    cause = "inside { }, the comma before " + quote(child.key) +
            " ends the value; put the value in quotes";
  return bad_value({.line = child.key_line}, place, cause);
}

// Docker Compose and GitLab have taught people to keep their anchors under such keys.
bool only_holds_anchors(const Yaml& child, const Strings& keys) {
  return child.key.starts_with("x-") || child.key.starts_with('.') || child.key.starts_with('_') ||
         (child.is_referred_to && did_you_mean(child.key, keys).empty());
}

Outcome read_section(const Settings& settings, const std::string& noun, const Yaml& node,
                     const Place& place) {
  Strings keys;
  for (const Setting& setting : settings) keys.push_back(setting.key);
  if (node.kind == Yaml::Kind::list) return wrong_type(node, place, "a map of keys");
  if (node.kind == Yaml::Kind::scalar) {
    constexpr std::size_t most_named = 4;
    keys.resize(std::min(keys.size(), most_named));
    return wrong_type(node, place, "a map of keys such as " + join(keys, ", "));
  }
  if (!place.path.empty()) place.warn_if_empty(node);
  std::map<std::size_t, int> lines;
  for (const Yaml& child : node.children) {
    const bool is_exact = contains(keys, child.key);
    if (!is_exact && place.notes == nullptr) return unknown_key(child, place, noun, keys);
    const auto index = find_spelling(child.key, keys);
    const bool is_hidden = child.key.starts_with('.') || child.key.starts_with('_');
    if (place.path.empty() && (!index || is_hidden) && only_holds_anchors(child, keys)) continue;
    if (!index) return unknown_key(child, place, noun, keys);
    if (const auto [first, is_new] = lines.emplace(*index, child.key_line); !is_new) {
      if (child.is_merged) continue;
      return bad_value(
          {.line = child.key_line}, place,
          fmt::format("duplicate key {}; it is also on line {}", quote(child.key), first->second));
    }
    const Place inner = place.key(keys[*index]);
    if (place.notes != nullptr) place.notes->lines[inner.path] = child.key_line;
    if (Outcome outcome = settings[*index].read(child, inner); !outcome) return outcome;
  }
  return done;
}

// The items keep their columns, as those of a real list do.
std::vector<Yaml> items_in_text(const Yaml& node, Bare bare) {
  std::vector<Yaml> items;
  for (const std::string_view part :
       bare == Bare::words ? split_typed_list(node.text) : split(node.text, ',')) {
    const std::string_view item = trim(part);
    if (item.empty()) continue;
    items.push_back({.kind = Yaml::Kind::scalar,
                     .text = std::string(item),
                     .line = node.line,
                     .column = static_cast<int>(item.data() - node.text.data())});
  }
  return items;
}

Yaml write_section(const Settings& settings) {
  Yaml map{.kind = Yaml::Kind::map};
  for (const Setting& setting : settings) {
    Yaml value = setting.write();
    value.key = setting.key;
    if (value.kind != Yaml::Kind::null) map.children.push_back(std::move(value));
  }
  return map;
}

Yaml text_unless_empty(const std::string& text) {
  return text.empty() ? Yaml() : Yaml::of_text(text);
}

}  // namespace

Place Place::key(std::string_view name) const {
  return {path.empty() ? printable(name) : path + "." + printable(name), notes};
}

Place Place::item(std::size_t index) const { return {fmt::format("{}[{}]", path, index), notes}; }

void Place::warn(int line, std::string_view cause) const {
  if (notes != nullptr) notes->warnings.emplace(line, fmt::format("{}: {}", path, cause));
}

void Place::warn_if_empty(const Yaml& node) const {
  if (node.kind == Yaml::Kind::null) warn(node.line, "it has no value, so it sets nothing");
}

Error bad_value(const Yaml& node, const Place& place, std::string_view cause) {
  return error_at(node.line, place.path.empty() ? std::string(cause)
                                                : fmt::format("{}: {}", place.path, cause));
}

Error wrong_type(const Yaml& node, const Place& place, std::string_view wanted) {
  std::string found = node.kind == Yaml::Kind::list ? "a list" : "a map";
  if (node.kind == Yaml::Kind::null) found = "no value";
  if (node.kind == Yaml::Kind::scalar) found = quote(node.text);
  if (lacks_space_after_colon(node.text)) found += "; a colon needs a space after it";
  return bad_value(node, place, fmt::format("expected {}, found {}", wanted, found));
}

Result<std::vector<Yaml>> items_of(const Yaml& node, const Place& place, Bare bare) {
  place.warn_if_empty(node);
  if (node.kind == Yaml::Kind::list || node.kind == Yaml::Kind::null) {
    for (std::size_t index = 0; place.notes != nullptr && index < node.children.size(); ++index)
      place.notes->lines[place.item(index).path] = node.children[index].line;
    return node.children;
  }
  const Error no_list = wrong_type(node, place, "a list, such as [a, b]");
  if (place.notes == nullptr) return no_list;
  if (node.kind == Yaml::Kind::map) return std::vector{node};
  if (node.text.starts_with('-') && node.line > node.key_line)
    return bad_value(node, place, "the dash of a list's item needs a space after it");
  if (trim(node.text).empty() || (node.text.starts_with('[') && bare != Bare::one_item))
    return no_list;
  if (bare == Bare::one_word && split_words(node.text).size() > 1) return no_list;
  if (bare == Bare::one_word || bare == Bare::one_item) return std::vector{node};
  const auto items = items_in_text(node, bare);
  return items.empty() ? Result<std::vector<Yaml>>(no_list) : items;
}

const Yaml& item_at(const Yaml& list, std::size_t index) {
  return list.kind == Yaml::Kind::list ? list.children.at(index) : list;
}

Setting section(std::string key, Settings children, std::string noun) {
  // The two functions below share one copy of the children. With a copy each, every level of nested
  // sections would triple the memory of all that is under it.
  const auto settings = std::make_shared<const Settings>(children);
  Setting whole{
      .key = std::move(key), .shape = {Shape::Kind::section}, .children = std::move(children)};
  whole.read = [settings, noun = std::move(noun)](const Yaml& node, const Place& place) {
    return read_section(*settings, noun, node, place);
  };
  whole.write = [settings] { return write_section(*settings); };
  return whole;
}

Codec<bool> boolean() {
  return scalar<bool>("true or false", parse_typed_boolean,
                      [](bool value) { return Yaml::of_literal(value ? "true" : "false"); },
                      {Shape::Kind::boolean});
}

Codec<int> whole_number(int least, int most) {
  const auto parse = [=](const std::string& text) -> Result<int> {
    const auto number = parse_typed_integer(text);
    if (number && *number >= least && *number <= most) return static_cast<int>(*number);
    if (!number && text.find_first_of(".,") != std::string::npos) return number.error();
    return invalid(
        fmt::format("expected a whole number from {} to {}, found {}", least, most, quote(text)));
  };
  return scalar<int>("a whole number", parse,
                     [](int value) { return Yaml::of_literal(std::to_string(value)); },
                     {.kind = Shape::Kind::whole_number, .least = least, .most = most});
}

Codec<double> positive_number() {
  const auto parse = [](const std::string& text) -> Result<double> {
    auto number = parse_typed_real(text);
    if (number.value_or(1) > 0) return number;
    return invalid("expected a number above zero, found " + quote(text));
  };
  return scalar<double>("a number", parse,
                        [](double value) { return Yaml::of_literal(fmt::format("{}", value)); },
                        {Shape::Kind::number});
}

Codec<Duration> duration(Duration least) {
  const auto parse = [=](const std::string& text) -> Result<Duration> {
    auto length = parse_typed_duration(text);
    if (length && *length < least) return invalid("it must be at least " + format_duration(least));
    return length;
  };
  return scalar<Duration>("a duration", parse,
                          [](Duration value) { return Yaml::of_literal(format_duration(value)); },
                          {Shape::Kind::duration});
}

Codec<std::string> plain_text() {
  return scalar<std::string>(
      "text", [](const std::string& text) { return text; }, Yaml::of_text);
}

Codec<std::string> absolute_file() {
  const auto parse = [](const std::string& text) -> Result<std::string> {
    if (text.starts_with('/')) return text;
    return invalid(quote(text) + " is not an absolute path");
  };
  return scalar<std::string>("a path", parse, text_unless_empty, {Shape::Kind::path});
}

Codec<std::string> absolute_file_anywhere() {
  Codec<std::string> codec = absolute_file();
  codec.read = [parse = codec.read](const Yaml& node, const Place& place) {
    return starts_with_drive(node.text) ? with_slashes(node.text) : parse(node, place);
  };
  return codec;
}

bool is_plain_name(std::string_view text) {
  const bool plain = to_lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") ==
                     std::string::npos;
  return plain && !text.empty() && text.size() <= label_limit && text[0] != '.' && text[0] != '-';
}

Codec<std::string> plain_name() {
  const auto parse = [](const std::string& text) -> Result<std::string> {
    if (is_plain_name(text)) return text;
    return invalid(quote(text) + R"( is not a name: use letters, digits, "_", "-" and ".")");
  };
  return scalar<std::string>("a name", parse, text_unless_empty, {Shape::Kind::name});
}

Codec<std::string> one_of(const std::string& noun, const Strings& names) {
  const auto parse = [=](const std::string& text) -> Result<std::string> {
    if (const auto index = find_spelling(text, names)) return names[*index];
    return unknown_name(noun, text, names);
  };
  return scalar<std::string>("a " + noun, parse, text_unless_empty,
                             {.kind = Shape::Kind::choice, .names = names});
}

}  // namespace ibmedic
