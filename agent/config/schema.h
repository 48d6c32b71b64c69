#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/config/yaml.h"
#include "base/spelling.h"

// A config key is described once. That description reads it, prints it, documents it, and gives its
// part of the JSON Schema.
namespace ibmedic {

struct Setting;
using Settings = std::vector<Setting>;

// What is learnt while a file is read, besides its values.
struct ReadingNotes {
  const Settings* all_keys = nullptr;
  std::multimap<int, std::string> warnings;  // by line
  std::map<std::string, int> lines;          // by each key's full name
};

// Where in a file a value stands.
struct Place {
  // A file that is read without notes has another program's format, and its keys and lists must be
  // written as that program wants them.
  Place(std::string full_name, ReadingNotes* taken) : path(std::move(full_name)), notes(taken) {}
  Place(const char* full_name) : path(full_name) {}

  Place key(std::string_view name) const;
  Place item(std::size_t index) const;
  void warn(int line, std::string_view cause) const;
  // A template that has failed leaves such keys, and must not switch an expectation off in silence.
  void warn_if_empty(const Yaml& node) const;

  std::string path;
  ReadingNotes* notes = nullptr;
};

// The kind of a value, as far as a JSON Schema can check it.
struct Shape {
  enum class Kind {
    section,
    record,  // Its keys are the children of the setting that holds it.
    list,
    map,
    text,
    name,
    path,
    boolean,
    whole_number,
    number,
    rate,
    duration,
    version,
    partition_key,
    pci_address,
    choice,
  };
  Kind kind = Kind::text;
  std::vector<Shape> item;  // of a list or a map
  Strings names;            // of a choice, or the keys that a record must have
  int least = 0;
  int most = 0;
  bool may_be_a_name = false;  // A name alone stands for a record that has only that.
};

struct Setting {
  std::string key;
  std::string type;
  std::string help;
  std::function<Outcome(const Yaml& node, const Place& place)> read;
  std::function<Yaml()> write;  // returns a null node if the key is not set
  Shape shape;
  Settings children;
};

// How values of one type are read and written.
template <class T>
struct Codec {
  std::string type;
  std::function<Result<T>(const Yaml& node, const Place& place)> read;
  std::function<Yaml(const T&)> write;
  Shape shape;
};

Error wrong_type(const Yaml& node, const Place& place, std::string_view wanted);
Error bad_value(const Yaml& node, const Place& place, std::string_view cause);

// `noun` is what the section's keys are called in an error.
Setting section(std::string key, Settings children, std::string noun = "key");

template <class T>
Setting setting(std::string key, T& field, const Codec<T>& codec, std::string help) {
  const auto read = [&field, parse = codec.read](const Yaml& node, const Place& place) -> Outcome {
    auto value = parse(node, place);
    if (!value) return value.error();
    field = std::move(*value);
    return done;
  };
  const auto write = [&field, print = codec.write] { return print(field); };
  return {std::move(key), codec.type, std::move(help), read, write, codec.shape};
}

template <class T>
Setting setting(std::string key, std::optional<T>& field, const Codec<T>& codec, std::string help) {
  const Codec<std::optional<T>> optional{
      codec.type,
      [parse = codec.read](const Yaml& node, const Place& place) {
        return parse(node, place).then([](const T& value) {
          return Result<std::optional<T>>(value);
        });
      },
      [write = codec.write](const std::optional<T>& value) {
        return value ? write(*value) : Yaml();
      },
      codec.shape};
  return setting<std::optional<T>>(std::move(key), field, optional, std::move(help));
}

template <class T, class Parse, class Write>
Codec<T> scalar(const std::string& type, Parse parse, Write write, Shape shape = {}) {
  const auto read = [type, parse](const Yaml& node, const Place& place) -> Result<T> {
    if (node.kind != Yaml::Kind::scalar) return wrong_type(node, place, type);
    Result<T> value = parse(node.text);
    if (!value) return bad_value(node, place, value.error().message);
    return value;
  };
  return {type, read, write, std::move(shape)};
}

// What a text means that stands where a list is expected.
enum class Bare {
  words,     // Commas and spaces divide it, since no item has either.
  commas,    // Commas divide it.
  one_item,  // It is a list of one, whatever it holds.
  one_word,  // It is a list of one. With a space it might be meant as more, and is refused.
};
Result<std::vector<Yaml>> items_of(const Yaml& node, const Place& place, Bare bare);

template <class T>
Codec<std::vector<T>> list_of(const Codec<T>& item, Bare bare = Bare::words) {
  const auto read = [parse = item.read, bare](const Yaml& node,
                                              const Place& place) -> Result<std::vector<T>> {
    const auto items = items_of(node, place, bare);
    if (!items) return items.error();
    std::vector<T> values;
    for (const Yaml& child : *items) {
      auto value = parse(child, place.item(values.size()));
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
  return {"a list, each " + item.type, read, write, {Shape::Kind::list, {item.shape}}};
}

// A map whose keys the operator chooses.
template <class T>
Codec<std::map<std::string, T>> map_of(const Codec<T>& item) {
  using Map = std::map<std::string, T>;
  const auto read = [parse = item.read](const Yaml& node, const Place& place) -> Result<Map> {
    if (node.kind != Yaml::Kind::map && node.kind != Yaml::Kind::null)
      return wrong_type(node, place, "a map");
    place.warn_if_empty(node);
    Map values;
    for (const Yaml& child : node.children) {
      auto value = parse(child, place.key(child.key));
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
  return {"a map, each value " + item.type, read, write, {Shape::Kind::map, {item.shape}}};
}

// Reads a YAML map into a struct. `finish` runs after all keys are read, to check them together.
template <class T>
Codec<T> record(Settings (*keys)(T&), Outcome (*finish)(T&) = nullptr) {
  const auto read = [=](const Yaml& node, const Place& place) -> Result<T> {
    T value;
    if (const Outcome outcome = section("", keys(value)).read(node, place); !outcome)
      return outcome.error();
    if (const Outcome outcome = finish != nullptr ? finish(value) : done; !outcome)
      return bad_value(node, place, outcome.error().message);
    return value;
  };
  const auto write = [keys](T value) { return section("", keys(value)).write(); };
  return {"a map", read, write, {Shape::Kind::record}};
}

// Returns the item of a list that was read, or the node itself where it stood for the whole list.
const Yaml& item_at(const Yaml& list, std::size_t index);

Codec<bool> boolean();
Codec<int> whole_number(int least, int most = 1'000'000);
Codec<double> positive_number();
Codec<Duration> duration(Duration least = 0ms);
Codec<std::string> plain_text();
Codec<std::string> absolute_file();
// Accepts both Linux and Windows paths, since a capture's config may be replayed on the other
// system.
Codec<std::string> absolute_file_anywhere();
// A plain name has only letters, digits, "_", "-" and ".", so it is safe in a path and in a label.
bool is_plain_name(std::string_view text);
Codec<std::string> plain_name();
Codec<std::string> one_of(const std::string& noun, const Strings& names);

template <class Enum>
Codec<Enum> choice(const std::string& noun) {
  Strings names;
  for (const Enum value : every(Enum{})) names.emplace_back(name_of(value));
  const auto parse = [=](const std::string& text) -> Result<Enum> {
    if (const auto index = find_spelling(text, names)) return every(Enum{}).at(*index);
    return unknown_name(noun, text, names);
  };
  return scalar<Enum>("one of " + join(names, ", "), parse,
                      [](Enum value) { return Yaml::of_text(std::string(name_of(value))); },
                      {.kind = Shape::Kind::choice, .names = names});
}

}  // namespace ibmedic
