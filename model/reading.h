#pragma once

#include "base/result.h"

namespace ibmedic {

// A fact about the node: a value, absent, or failed. Neither of the last two ever stands in for
// zero or for an earlier value.
template <class T>
using Reading = Result<T>;

}  // namespace ibmedic
