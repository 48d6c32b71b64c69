#include "base/json.h"

#include <fmt/core.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "base/member_map.h"

namespace ibmedic {
namespace {

Error error_at(std::string_view text, std::size_t offset, std::string_view cause) {
  const auto before = text.substr(0, offset);
  return invalid(
      fmt::format("line {}: {}", 1 + std::count(before.begin(), before.end(), '\n'), cause));
}

// nlohmann-json has no limits. It recurses to copy or print a value, so deep nesting would overflow
// the stack, and a value takes up to a hundred times the memory of its text. This counts brackets
// and commas before the parser sees the text.
Outcome check_limits(std::string_view text) {
  constexpr std::size_t value_limit = 1'000'000;
  int depth = 0;
  std::size_t values = 1;
  bool in_string = false;
  bool has_just_opened = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (in_string) {
      if (letter == '\\') ++at;
      in_string = letter != '"';
      continue;
    }
    if (letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t') continue;
    const bool closes = letter == ']' || letter == '}';
    if ((letter == ',' || (has_just_opened && !closes)) && ++values > value_limit)
      return error_at(text, at, fmt::format("more than the limit of {} values", value_limit));
    in_string = letter == '"';
    has_just_opened = letter == '[' || letter == '{';
    if (closes) --depth;
    if (has_just_opened && ++depth > Json::depth_limit)
      return error_at(text, at, fmt::format("nested deeper than {} levels", Json::depth_limit));
  }
  return done;
}

template <class T>
Result<T> typed(const nlohmann::basic_json<MemberMap>& value, bool fits, std::string_view wanted) {
  if (fits) return value.get<T>();
  return Error{value.is_null() ? Cause::absent : Cause::invalid,
               fmt::format("expected {}, found {}", wanted, value.type_name())};
}

}  // namespace

Json::Json(bool value) : value_(std::make_shared<Value>(value)) {}
Json::Json(double value) : value_(std::make_shared<Value>(value)) {}
Json::Json(std::int64_t value) : value_(std::make_shared<Value>(value)) {}
Json::Json(std::uint64_t value) : value_(std::make_shared<Value>(value)) {}
Json::Json(std::string_view value) : value_(std::make_shared<Value>(std::string(value))) {}
Json::Json(const Strings& values) : value_(std::make_shared<Value>(values)) {}

Json Json::object(std::initializer_list<Member> members) {
  Json json(std::make_shared<Value>(Value::object()));
  for (const auto& [key, value] : members) json.set(key, value);
  return json;
}

Json Json::array() { return Json(std::make_shared<Value>(Value::array())); }

Result<Json> Json::parse(std::string_view text) {
  if (auto within = check_limits(text); !within) return within.error();
  try {
    return Json(std::make_shared<Value>(Value::parse(text)));
  } catch (const Value::parse_error& error) {
    if (trim(text).empty()) return invalid("line 1: the file is empty");
    const bool cut = error.byte > text.size();
    return error_at(text, error.byte - 1, cut ? "the JSON is cut short" : "not valid JSON");
  } catch (const Value::exception&) {
    return invalid("a number in the JSON is out of range");
  }
}

std::string Json::dump(int indent) const {
  return value().dump(indent, ' ', false, Value::error_handler_t::replace);
}

const Json::Value& Json::value() const {
  static const Value null;
  return value_ ? *value_ : null;
}

Json::Value& Json::own_value() {
  if (value_.use_count() != 1) value_ = std::make_shared<Value>(value());
  return *value_;
}

Json Json::part(const Value& inner) const {
  // The cast is safe, because own_value() copies shared content before anything changes it.
  return Json(std::shared_ptr<Value>(value_, const_cast<Value*>(&inner)));
}

void Json::set(const std::string& key, const Json& value) { own_value()[key] = value.value(); }
void Json::push(const Json& value) { own_value().push_back(value.value()); }

Json Json::operator[](std::string_view key) const {
  const auto found = value().find(std::string(key));
  return found == value().end() ? Json() : part(*found);
}

Json Json::member_in_any_case(std::string_view key) const {
  const std::string wanted = to_lower(key);
  for (auto& [name, member] : members()) {
    if (to_lower(name) == wanted) return std::move(member);
  }
  return {};
}

std::vector<Json> Json::items() const {
  std::vector<Json> list;
  if (!is_array()) return list;
  for (const Value& item : value()) list.push_back(part(item));
  return list;
}

std::vector<Json::Member> Json::members() const {
  std::vector<Member> list;
  if (!is_object()) return list;
  for (const auto& [key, member] : value().get_ref<const Value::object_t&>()) {
    list.emplace_back(key, part(member));
  }
  return list;
}

bool Json::is_null() const { return value().is_null(); }
bool Json::is_array() const { return value().is_array(); }
bool Json::is_object() const { return value().is_object(); }

Result<std::string> Json::text() const {
  return typed<std::string>(value(), value().is_string(), "text");
}

Result<std::int64_t> Json::integer() const {
  const bool too_large = value().is_number_unsigned() &&
                         value().get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max();
  return typed<std::int64_t>(value(), value().is_number_integer() && !too_large, "an integer");
}

Result<std::uint64_t> Json::count() const {
  return typed<std::uint64_t>(value(), value().is_number_unsigned() || integer().value_or(-1) >= 0,
                              "a count");
}

Result<double> Json::number() const {
  return typed<double>(value(), value().is_number(), "a number");
}

Result<bool> Json::boolean() const {
  return typed<bool>(value(), value().is_boolean(), "true or false");
}

}  // namespace ibmedic
