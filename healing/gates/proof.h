#pragma once

#include <string>

#include "base/result.h"

// The two ways in which a gate may take a file's absence. Neither hides any other error.
namespace ibmedic {

// For what every Linux node has. If it is absent, the node cannot be seen.
template <class T>
Result<T> required(Result<T> reading, const std::string& path) {
  if (reading.absent()) return failure(path + " is missing");
  return reading;
}

// For what exists only while a module is loaded or a process lives, so that its absence is proof.
template <class T>
Result<T> empty_if_absent(Result<T> reading) {
  if (reading.absent()) return T{};
  return reading;
}

}  // namespace ibmedic
