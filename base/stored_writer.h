#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "base/time.h"

namespace ibmedic::stored {

// No stored time lies further from zero. That leaves room for sums and differences.
constexpr std::int64_t most_milliseconds = std::int64_t{1} << 47;

// Takes the parts of a value in the order in which they stand in its JSON.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual void begin_object() = 0;
  virtual void key(std::string_view name) = 0;
  virtual void end_object() = 0;
  virtual void begin_list() = 0;
  virtual void end_list() = 0;

  virtual void text(std::string_view value) = 0;
  virtual void boolean(bool value) = 0;
  virtual void count(std::uint64_t value) = 0;
  virtual void time(Duration value) = 0;
  virtual void other(const Json& value) = 0;  // which is neither an object nor a list
};

using Writing = std::function<void(Writer&)>;

Json to_json(const Writing& writing);

struct Document {
  std::string text;
  // A hash of all but its counts, its booleans and the times that are in range. Those cannot keep a
  // document from being read, so of two with one outline either both can be read or neither.
  std::uint64_t outline = 0;
};

// Writes straight to text, which costs a fraction of building a Json and printing that.
Document print_document(const Writing& writing);

}  // namespace ibmedic::stored
