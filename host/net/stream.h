#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "host/net/http_client.h"

namespace ibmedic {

// A connection that carries lines of text, of 4 KiB at most.
class LineStream {
 public:
  virtual ~LineStream() = default;
  virtual Outcome send(std::string_view line) = 0;
  virtual Result<std::string> receive(Duration timeout) = 0;
};
using SharedStream = std::shared_ptr<LineStream>;

// Returns false on a kernel that has IPv6 switched off.
bool is_ipv6_usable();

// Makes a connection that has both its ends in this process.
Result<std::pair<SharedStream, SharedStream>> make_stream_pair();

// Keeps trying until `patience` is over, since the other end may not be listening yet.
Result<SharedStream> connect_stream(const HttpAddress& address, Duration patience);

// Accepts one connection, and then stops listening. With an empty host it listens on every address.
Result<SharedStream> accept_stream(const HttpAddress& address, Duration patience,
                                   const std::function<void(int port)>& on_listening);

}  // namespace ibmedic
