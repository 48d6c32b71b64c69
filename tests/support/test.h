#pragma once

#include <catch2/catch.hpp>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "support/dice.h"

namespace ibmedic {

using Catch::Contains;

// The error's text, or "no error".
template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

}  // namespace ibmedic
