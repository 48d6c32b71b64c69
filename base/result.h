#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

namespace ibmedic {

enum class Cause { absent, denied, invalid, timed_out, failed };

constexpr std::string_view name_of(Cause cause) {
  switch (cause) {
    case Cause::absent: return "absent";
    case Cause::denied: return "permission_denied";
    case Cause::invalid: return "invalid";
    case Cause::timed_out: return "timed_out";
    case Cause::failed: return "failed";
  }
  return {};
}

struct Error {
  Cause cause = Cause::absent;
  std::string message;

  // The same error, with the file or step in which it arose put in front.
  Error within(std::string_view context) const {
    return {cause, std::string(context) + ": " + message};
  }
  bool operator==(const Error&) const = default;
};

inline Error invalid(std::string message) { return {Cause::invalid, std::move(message)}; }
inline Error failure(std::string message) { return {Cause::failed, std::move(message)}; }

// The project's one way to fail: a value, or the reason that there is none. A Result that was
// never assigned is absent. Exceptions from libraries are caught where the library is called.
template <class T>
class Result {
 public:
  Result() = default;
  Result(Error error) : content_(std::move(error)) {}
  Result(T value) : content_(std::move(value)) {}

  explicit operator bool() const { return content_.index() == 1; }
  bool absent() const { return !*this && error().cause == Cause::absent; }
  bool failed() const { return !*this && error().cause != Cause::absent; }

  const T& operator*() const { return std::get<1>(content_); }
  T& operator*() { return std::get<1>(content_); }
  const T* operator->() const { return &**this; }
  T* operator->() { return &**this; }
  const Error& error() const { return std::get<0>(content_); }

  T value_or(T fallback) const { return *this ? **this : std::move(fallback); }

  // Gives an empty value in place of an error. Use it for lists and text, where showing nothing is
  // the right outcome of an error.
  const T& or_empty() const& {
    static const T empty{};
    return *this ? **this : empty;
  }
  T or_empty() && { return *this ? std::move(**this) : T{}; }

  template <class Other>
  bool is(const Other& other) const {
    return *this && **this == other;
  }

  // Passes the value to a step that can fail too, or passes the error on.
  template <class Step>
  std::invoke_result_t<Step, const T&> then(Step step) const {
    if (!*this) return error();
    return step(**this);
  }

  bool operator==(const Result&) const = default;

 private:
  std::variant<Error, T> content_;
};

// The result of a step that yields no value.
using Outcome = Result<std::monostate>;
inline constexpr std::monostate done{};

}  // namespace ibmedic
