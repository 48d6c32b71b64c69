#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/config/yaml.h"
#include "base/text.h"
#include "base/time.h"

// A config key is described once, and that description reads it, prints it and documents it.
namespace ibmedic {

struct Setting {
  std::string key;
  std::string type;
  std::string help;
  // `path` is the key's full name, for errors.
  std::function<Outcome(const Yaml& node, const std::string& path)> read;
  std::function<Yaml()> write;  // returns a null node if the key is not set
  std::vector<Setting> children;
};
using Settings = std::vector<Setting>;

// How values of one type are read and written.
template <class T>
struct Codec {
  std::string type;
  std::function<Result<T>(const Yaml& node, const std::string& path)> read;
  std::function<Yaml(const T&)> write;
};

Error wrong_type(const Yaml& node, const std::string& path, std::string_view wanted);
Error bad_value(const Yaml& node, const std::string& path, std::string_view cause);
Error unknown_name(std::string_view noun, std::string_view name, const Strings& known);

// `noun` is what the section's keys are called in an error.
Setting section(std::string key, Settings children, std::string noun = "key");

template <class T>
Setting setting(std::string key, T& field, const Codec<T>& codec, std::string help) {
  const auto read = [&field, parse = codec.read](const Yaml& node,
                                                 const std::string& path) -> Outcome {
    auto value = parse(node, path);
    if (!value) return value.error();
    field = std::move(*value);
    return done;
  };
  return {std::move(key), codec.type, std::move(help), read,
          [&field, write = codec.write] { return write(field); }};
}

template <class T>
Setting setting(std::string key, std::optional<T>& field, const Codec<T>& codec, std::string help) {
  const Codec<std::optional<T>> optional{
      codec.type,
      [parse = codec.read](const Yaml& node, const std::string& path) {
        return parse(node, path).then([](const T& value) {
          return Result<std::optional<T>>(value);
        });
      },
      [write = codec.write](const std::optional<T>& value) {
        return value ? write(*value) : Yaml();
      }};
  return setting<std::optional<T>>(std::move(key), field, optional, std::move(help));
}

template <class T, class Parse, class Write>
Codec<T> scalar(const std::string& type, Parse parse, Write write) {
  const auto read = [type, parse](const Yaml& node, const std::string& path) -> Result<T> {
    if (node.kind != Yaml::Kind::scalar) return wrong_type(node, path, type);
    Result<T> value = parse(node.text);
    if (!value) return bad_value(node, path, value.error().message);
    return value;
  };
  return {type, read, write};
}

template <class T>
Codec<std::vector<T>> list_of(const Codec<T>& item) {
  const auto read = [parse = item.read](const Yaml& node,
                                        const std::string& path) -> Result<std::vector<T>> {
    if (node.kind != Yaml::Kind::list && node.kind != Yaml::Kind::null)
      return wrong_type(node, path, "a list, such as [a, b]");
    std::vector<T> values;
    for (const Yaml& child : node.children) {
      auto value = parse(child, path + "[" + std::to_string(values.size()) + "]");
      if (!value) return value.error();
      values.push_back(std::move(*value));
    }
    return values;
  };
  const auto write = [each = item.write](const std::vector<T>& values) {
    Yaml list{.kind = Yaml::Kind::list};
    for (const T& value : values) list.children.push_back(each(value));
    return list;
  };
  return {"a list, each " + item.type, read, write};
}

// A map whose keys the operator chooses.
template <class T>
Codec<std::map<std::string, T>> map_of(const Codec<T>& item) {
  using Map = std::map<std::string, T>;
  const auto read = [parse = item.read](const Yaml& node, const std::string& path) -> Result<Map> {
    if (node.kind != Yaml::Kind::map && node.kind != Yaml::Kind::null)
      return wrong_type(node, path, "a map");
    Map values;
    for (const Yaml& child : node.children) {
      auto value = parse(child, path + "." + printable(child.key));
      if (!value) return value.error();
      values.emplace(child.key, std::move(*value));
    }
    return values;
  };
  const auto write = [each = item.write](const Map& values) {
    Yaml map{.kind = Yaml::Kind::map};
    for (const auto& [key, value] : values) map.children.emplace_back(each(value)).key = key;
    return map;
  };
  return {"a map, each value " + item.type, read, write};
}

// Reads a YAML map into a struct. `finish` runs after all keys are read, to check them together.
template <class T>
Codec<T> record(Settings (*keys)(T&), Outcome (*finish)(T&) = nullptr) {
  const auto read = [=](const Yaml& node, const std::string& path) -> Result<T> {
    T value;
    if (const Outcome outcome = section("", keys(value)).read(node, path); !outcome)
      return outcome.error();
    if (const Outcome outcome = finish != nullptr ? finish(value) : done; !outcome)
      return bad_value(node, path, outcome.error().message);
    return value;
  };
  return {"a map", read, [keys](T value) { return section("", keys(value)).write(); }};
}

Codec<bool> boolean();
Codec<int> whole_number(int least, int most = 1'000'000);
Codec<double> positive_number();
Codec<Duration> duration(Duration least = 0ms);
Codec<std::string> plain_text();
Codec<std::string> absolute_file();
// Accepts both Linux and Windows paths, since a capture's config may be replayed on the other
// system.
Codec<std::string> absolute_file_anywhere();
// Accepts only letters, digits, "_", "-" and ".", so the name is safe in a path and in a label.
bool is_plain_name(std::string_view text);
Codec<std::string> plain_name();
Codec<std::string> one_of(const std::string& noun, const Strings& names);

template <class Enum>
Codec<Enum> choice(const std::string& noun) {
  Strings names;
  for (const Enum value : every(Enum{})) names.emplace_back(name_of(value));
  const auto parse = [=](const std::string& text) -> Result<Enum> {
    for (const Enum value : every(Enum{})) {
      if (name_of(value) == text) return value;
    }
    return unknown_name(noun, text, names);
  };
  return scalar<Enum>("one of " + join(names, ", "), parse,
                      [](Enum value) { return Yaml::of_text(std::string(name_of(value))); });
}

}  // namespace ibmedic
