#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace ibmedic {

template <class Key, class Value, class... Unused>
class MemberMap;

// A JSON value. It wraps nlohmann-json so that one file alone pays for that header, and so that
// no access throws: a missing member is null, and a value of the wrong type is an error.
// Copies share their content until one of them is changed.
class Json {
 public:
  using Member = std::pair<std::string, Json>;
  static constexpr int depth_limit = 32;

  Json() = default;
  Json(bool value);
  Json(double value);
  Json(std::int64_t value);
  Json(std::uint64_t value);
  Json(int value) : Json(static_cast<std::int64_t>(value)) {}
  Json(unsigned value) : Json(static_cast<std::uint64_t>(value)) {}
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}
  Json(const Strings& values);

  template <class T>
  Json(const Result<T>& value) : Json(value ? Json(*value) : Json()) {}

  static Json object(std::initializer_list<Member> members = {});
  static Json array();

  template <class Range, class Convert>
  static Json array_of(const Range& range, Convert convert) {
    Json list = array();
    for (const auto& item : range) list.push(convert(item));
    return list;
  }

  // An error gives the line and the cause, and never quotes the text, which may hold a secret.
  static Result<Json> parse(std::string_view text);
  std::string dump(int indent = -1) const;

  void set(const std::string& key, const Json& value);
  void push(const Json& value);

  Json operator[](std::string_view key) const;
  Json member_in_any_case(std::string_view key) const;
  std::vector<Json> items() const;
  std::vector<Member> members() const;

  bool is_null() const;
  bool is_array() const;
  bool is_object() const;

  // Each of these gives an absent result for null, and Cause::invalid for a value of another type.
  Result<std::string> text() const;
  Result<std::int64_t> integer() const;
  Result<std::uint64_t> count() const;
  Result<double> number() const;
  Result<bool> boolean() const;

 private:
  using Value = nlohmann::basic_json<MemberMap>;
  explicit Json(std::shared_ptr<Value> value) : value_(std::move(value)) {}
  const Value& value() const;
  Value& own_value();
  Json part(const Value& inner) const;

  std::shared_ptr<Value> value_;
};

}  // namespace ibmedic
