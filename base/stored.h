#pragma once

#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/json.h"
#include "base/stored_writer.h"
#include "base/time.h"

// Turns plain structs into versioned JSON documents and back. A struct lists its fields once:
//
//   void describe(Fields& fields, Attempt& attempt) { fields("remedy", attempt.remedy); ... }
//
// A field that the document lacks keeps its default, so adding one needs no new format version.
// A field of the wrong type fails the whole document.
namespace ibmedic {

namespace stored {

// Counts the memory that the lists and maps of one document take. An entry that has no fields is
// two bytes of text and can be a large struct, so the size of the text is no bound.
class Room {
 public:
  Outcome take(std::size_t entries, std::size_t size_of_each);

 private:
  std::size_t taken_ = 0;
};

}  // namespace stored

class Fields {
 public:
  explicit Fields(stored::Writer& writer) : writer_(&writer) {}
  Fields(Json source, stored::Room& room) : json_(std::move(source)), room_(&room) {}

  template <class T>
  void operator()(const char* key, T& field);

  // Declares a field that the document must have. Reading fails if it is missing.
  template <class T>
  void required(const char* key, T& field) {
    if (room_ != nullptr && outcome_ && json_[key].is_null())
      outcome_ = invalid(std::string(key) + " is missing");
    (*this)(key, field);
  }

  const Outcome& outcome() const { return outcome_; }

 private:
  Json json_;
  stored::Room* room_ = nullptr;      // null while writing
  stored::Writer* writer_ = nullptr;  // null while reading
  Outcome outcome_ = done;
};

void describe(Fields& fields, Instant& instant);

namespace stored {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

// An enum is stored by its name_of(), and lists its values in `every(T)`.
template <class T>
void write(Writer& out, const T& value) {
  if constexpr (std::is_same_v<T, WallTime>) {
    out.time(value.time_since_epoch());
  } else if constexpr (std::is_same_v<T, Duration>) {
    out.time(value);
  } else if constexpr (std::is_enum_v<T>) {
    out.text(name_of(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.text(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    out.boolean(value);
  } else if constexpr (std::is_unsigned_v<T>) {
    out.count(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    out.other(value);
  } else if constexpr (is_a<T, std::optional>) {
    value ? write(out, *value) : out.other(Json());
  } else if constexpr (is_a<T, std::vector>) {
    out.begin_list();
    for (const auto& item : value) write(out, item);
    out.end_list();
  } else if constexpr (is_a<T, std::map>) {
    out.begin_object();
    for (const auto& [key, item] : value) {
      out.key(key);
      write(out, item);
    }
    out.end_object();
  } else {
    out.begin_object();
    Fields fields(out);
    describe(fields, const_cast<T&>(value));  // writing only reads the fields
    out.end_object();
  }
}

template <class T>
Json write(const T& value) {
  return to_json([&](Writer& out) { write(out, value); });
}

template <class T>
Document document_of(const T& value, int version) {
  return print_document([&](Writer& out) {
    out.begin_object();
    Fields fields(out);
    fields("version", version);
    describe(fields, const_cast<T&>(value));
    out.end_object();
  });
}

template <class T, class Source>
Outcome assign(T& target, const Result<Source>& source) {
  if (!source) return invalid(source.error().message);
  target = static_cast<T>(*source);
  return done;
}

Result<Duration> read_milliseconds(const Json& json);
Result<int> read_small_integer(const Json& json);

template <class T>
Outcome read(const Json& json, T& value, Room& room) {
  if constexpr (std::is_same_v<T, WallTime> || std::is_same_v<T, Duration>) {
    return assign(value, read_milliseconds(json));
  } else if constexpr (std::is_enum_v<T>) {
    for (const T candidate : every(T{})) {
      if (json.text().is(name_of(candidate))) return assign(value, Result<T>(candidate));
    }
    return invalid("not a known word");
  } else if constexpr (std::is_same_v<T, bool>) {
    return assign(value, json.boolean());
  } else if constexpr (std::is_same_v<T, int>) {
    return assign(value, read_small_integer(json));
  } else if constexpr (std::is_floating_point_v<T>) {
    return assign(value, json.number());
  } else if constexpr (std::is_unsigned_v<T>) {
    return assign(value, json.count());
  } else if constexpr (std::is_same_v<T, std::string>) {
    return assign(value, json.text());
  } else if constexpr (is_a<T, std::optional>) {
    return read(json, value.emplace(), room);
  } else if constexpr (is_a<T, std::vector>) {
    if (!json.is_array()) return invalid("expected a list");
    const auto items = json.items();
    if (auto fits = room.take(items.size(), sizeof(typename T::value_type)); !fits) return fits;
    value.reserve(value.size() + items.size());
    for (const Json& item : items) {
      if (auto outcome = read(item, value.emplace_back(), room); !outcome) return outcome;
    }
    return done;
  } else if constexpr (is_a<T, std::map>) {
    if (!json.is_object()) return invalid("expected an object");
    const auto members = json.members();
    if (auto fits = room.take(members.size(), sizeof(typename T::value_type)); !fits) return fits;
    for (const auto& [key, item] : members) {
      if (auto outcome = read(item, value[key], room); !outcome)
        return outcome.error().within(quote(key));
    }
    return done;
  } else {
    if (!json.is_object()) return invalid("expected an object");
    Fields fields(json, room);
    describe(fields, value);
    return fields.outcome();
  }
}

template <class T>
Outcome read(const Json& json, T& value) {
  Room room;
  return read(json, value, room);
}

// These two carry a value as JSON without a version, to another process or into a capture.
template <class T>
Result<std::string> print(const T& value) {
  return write(value).dump();
}

template <class T>
Result<T> parse(std::string_view text) {
  const auto json = Json::parse(text);
  if (!json) return json.error();
  T value;
  if (const Outcome outcome = read(*json, value); !outcome) return outcome.error();
  return value;
}

// Fails for a document without a version. One from a newer release has Cause::failed; any other
// fault has Cause::invalid.
Result<Json> open_document(std::string_view text, int newest_version);

}  // namespace stored

template <class T>
void Fields::operator()(const char* key, T& field) {
  if (room_ == nullptr) {
    if constexpr (stored::is_a<T, std::optional>) {
      if (!field) return;
    }
    writer_->key(key);
    stored::write(*writer_, field);
  } else if (const Json value = json_[key]; outcome_ && !value.is_null()) {
    if (auto outcome = stored::read(value, field, *room_); !outcome)
      outcome_ = outcome.error().within(key);
  }
}

template <class T>
std::string to_document(const T& value, int version) {
  return stored::document_of(value, version).text;
}

template <class T>
Result<T> from_document(std::string_view text, int newest_version) {
  const auto json = stored::open_document(text, newest_version);
  if (!json) return json.error();
  T value;
  if (auto outcome = stored::read(*json, value); !outcome) return outcome.error();
  return value;
}

}  // namespace ibmedic
