#include "host/rdma/verbs.h"

#include "base/stored.h"

namespace ibmedic {

void describe(Fields& fields, RcAddress& address) {
  fields("lid", address.lid);
  fields("subnet", address.subnet);
  fields("interface", address.interface_id);
  fields("needs_grh", address.needs_grh);
  fields("mtu_code", address.mtu_code);
  fields("queue_pair", address.queue_pair);
  fields("memory", address.memory);
  fields("key", address.key);
}

}  // namespace ibmedic
