#pragma once

#include "base/time.h"

namespace ibmedic {

enum class SocketEvent { readable, writable };

// Returns true if the event, or an error on the connection, came in time. OpenSSL's own BIO_wait()
// cannot wait on a descriptor above 1023, and `serve` holds more files than that on a large node.
bool wait_for_socket(int socket, SocketEvent event, Duration patience);

}  // namespace ibmedic
