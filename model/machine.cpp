#include "model/machine.h"

#include "base/stored.h"

namespace ibmedic {

void describe(Fields& fields, Machine& machine) {
  fields("hardware", machine.hardware);
  fields("system", machine.system);
}

}  // namespace ibmedic
