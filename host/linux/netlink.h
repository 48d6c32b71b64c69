#pragma once

#include <functional>

#include "base/result.h"
#include "base/text.h"

struct nlmsghdr;

namespace ibmedic {

// Sends one request on a socket of its own and hands over each message of the answer. The socket
// is closed on return, and no wait is longer than two seconds.
Outcome ask_netlink(int bus, nlmsghdr& request, std::function<void(const nlmsghdr&)> on_message);

}  // namespace ibmedic
