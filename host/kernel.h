#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

// What only the running kernel can tell. Collectors call these through Host::ask_kernel(), so
// every answer is text that a capture can hold.
namespace ibmedic {

// Returns one line, "<interface index> <address>/<prefix length>", for each address.
Result<std::string> read_network_addresses();

// Returns one line, "<table> <network> <prefix length> <interface>", for each next hop of each
// route that delivers, in every table of IPv4 and IPv6. The interface is left out if the kernel
// gives only the number of a next hop.
Result<std::string> read_network_routes();

// "datagram" or "connected". Absent unless this network namespace has an IPoIB interface with that
// index and that name.
Result<std::string> read_ipoib_mode(unsigned index, const std::string& name);

class KernelLog {
 public:
  virtual ~KernelLog() = default;
  // Returns one line, "<milliseconds since boot> <text>", for each wanted record since the last
  // call. The first call goes as far back as the log does. Records that user space wrote are left
  // out.
  virtual Result<std::string> read_new(const std::function<bool(std::string_view)>& wanted) = 0;
};
// Nothing is opened until the first read.
std::unique_ptr<KernelLog> make_kernel_log();

}  // namespace ibmedic
