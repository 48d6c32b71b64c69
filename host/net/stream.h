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

// Tries once. An error's text is only the cause, and does not name the address.
Result<SharedStream> connect_stream_once(const HttpAddress& address, Duration patience);

// Listens for as long as it lives.
class StreamListener {
 public:
  virtual ~StreamListener() = default;
  virtual int port() const = 0;
  // The error has Cause::timed_out if nobody came.
  virtual Result<SharedStream> accept(Duration patience) = 0;
};
// With an empty host it listens on every address.
Result<std::unique_ptr<StreamListener>> listen_for_streams(const HttpAddress& address);

// Gives the host's IPv4 address, in dotted form.
Result<std::string> resolve_host(const std::string& name);
// Whether an interface of this machine has that dotted address. All of 127.0.0.0/8 counts.
bool is_own_address(const std::string& address);

// Accepts one connection, and then stops listening. With an empty host it listens on every address.
Result<SharedStream> accept_stream(const HttpAddress& address, Duration patience,
                                   const std::function<void(int port)>& on_listening);

}  // namespace ibmedic
