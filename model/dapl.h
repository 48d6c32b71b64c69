#pragma once

#include <string>

#include "model/reading.h"

namespace ibmedic {

// The record of dat.conf that the DAT library would use for one provider name.
struct DaplProvider {
  std::string file;
  int line = 0;  // 0: no line has that name
  // Why the library drops the line. The rest is empty then.
  std::string dropped_because;
  std::string library;  // with its variables expanded
  Reading<bool> library_exists;
  // The first two words of the adapter's parameters.
  std::string adapter;
  std::string port;
  Reading<unsigned> interface_index;  // where `adapter` names a network interface
};

}  // namespace ibmedic
