#include "agent/config/schema.h"

#include <fmt/core.h>

#include <memory>

#include "base/path.h"

namespace ibmedic {
namespace {

Outcome read_section(const Settings& settings, const std::string& noun, const Yaml& node,
                     const std::string& path) {
  if (node.kind != Yaml::Kind::map && node.kind != Yaml::Kind::null)
    return wrong_type(node, path, "a map of keys");
  for (const Yaml& child : node.children) {
    const auto known = std::find_if(settings.begin(), settings.end(), [&](const Setting& setting) {
      return setting.key == child.key;
    });
    if (known == settings.end()) {
      Strings keys;
      for (const Setting& setting : settings) keys.push_back(setting.key);
      return bad_value({.line = child.key_line}, path, unknown_name(noun, child.key, keys).message);
    }
    if (Outcome outcome = known->read(child, path.empty() ? child.key : path + "." + child.key);
        !outcome)
      return outcome;
  }
  return done;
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

Error bad_value(const Yaml& node, const std::string& path, std::string_view cause) {
  return error_at(node.line,
                  path.empty() ? std::string(cause) : fmt::format("{}: {}", path, cause));
}

Error wrong_type(const Yaml& node, const std::string& path, std::string_view wanted) {
  std::string found = node.kind == Yaml::Kind::list ? "a list" : "a map";
  if (node.kind == Yaml::Kind::null) found = "no value";
  if (node.kind == Yaml::Kind::scalar) found = quote(node.text);
  return bad_value(node, path, fmt::format("expected {}, found {}", wanted, found));
}

Error unknown_name(std::string_view noun, std::string_view name, const Strings& known) {
  return invalid(fmt::format("unknown {} {}; did you mean \"{}\"?", noun, quote(name),
                             nearest_name(name, known)));
}

Setting section(std::string key, Settings children, std::string noun) {
  // The two functions below share one copy of the children. With a copy each, every level of nested
  // sections would triple the memory of all that is under it.
  const auto settings = std::make_shared<const Settings>(children);
  Setting whole{.key = std::move(key), .children = std::move(children)};
  whole.read = [settings, noun = std::move(noun)](const Yaml& node, const std::string& path) {
    return read_section(*settings, noun, node, path);
  };
  whole.write = [settings] { return write_section(*settings); };
  return whole;
}

Codec<bool> boolean() {
  const auto parse = [](const std::string& text) -> Result<bool> {
    const std::string word = to_lower(text);
    if (word == "true" || word == "yes" || word == "on") return true;
    if (word == "false" || word == "no" || word == "off") return false;
    return invalid("expected true or false, found " + quote(text));
  };
  return scalar<bool>("true or false", parse,
                      [](bool value) { return Yaml::of_literal(value ? "true" : "false"); });
}

Codec<int> whole_number(int least, int most) {
  const auto parse = [=](const std::string& text) -> Result<int> {
    const auto number = parse_signed(text);
    if (number && *number >= least && *number <= most) return static_cast<int>(*number);
    return invalid(
        fmt::format("expected a whole number from {} to {}, found {}", least, most, quote(text)));
  };
  return scalar<int>("a whole number", parse,
                     [](int value) { return Yaml::of_literal(std::to_string(value)); });
}

Codec<double> positive_number() {
  const auto parse = [](const std::string& text) -> Result<double> {
    auto number = parse_real(text);
    if (number.value_or(0) > 0) return number;
    return invalid("expected a number above zero, found " + quote(text));
  };
  return scalar<double>("a number", parse,
                        [](double value) { return Yaml::of_literal(fmt::format("{}", value)); });
}

Codec<Duration> duration(Duration least) {
  const auto parse = [=](const std::string& text) -> Result<Duration> {
    auto length = parse_duration(text);
    if (length && *length < least) return invalid("it must be at least " + format_duration(least));
    return length;
  };
  return scalar<Duration>("a duration", parse,
                          [](Duration value) { return Yaml::of_literal(format_duration(value)); });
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
  return scalar<std::string>("a path", parse, text_unless_empty);
}

Codec<std::string> absolute_file_anywhere() {
  Codec<std::string> codec = absolute_file();
  codec.read = [parse = codec.read](const Yaml& node, const std::string& path) {
    return starts_with_drive(node.text) ? with_slashes(node.text) : parse(node, path);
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
  return scalar<std::string>("a name", parse, text_unless_empty);
}

Codec<std::string> one_of(const std::string& noun, const Strings& names) {
  const auto parse = [=](const std::string& text) -> Result<std::string> {
    if (contains(names, text)) return text;
    return unknown_name(noun, text, names);
  };
  return scalar<std::string>("a " + noun, parse, text_unless_empty);
}

}  // namespace ibmedic
