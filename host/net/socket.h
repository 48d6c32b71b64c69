#pragma once

#include <span>

#include "base/time.h"

namespace ibmedic {

// AF_UNSPEC and SOCK_STREAM, for code that includes no system's headers.
extern const int any_address_family;
extern const int stream_socket;

enum class SocketEvent { readable, writable };

// Returns true if the event, or an error on the connection, came in time. It is for Linux alone.
bool wait_for_socket(int socket, SocketEvent event, Duration patience);

struct SocketWait {
  int socket = -1;
  SocketEvent event = SocketEvent::readable;
  bool is_ready = false;
};

// Waits until one of them is ready, and marks all that are. There must be at least one.
// OpenSSL's own BIO_wait() takes one socket, and none with a descriptor above 1023.
void wait_for_sockets(std::span<SocketWait> sockets, Duration patience);

// Raises this process's limit of open files if it can, and returns how many of the wanted sockets
// it may have open at once. That is at least one.
std::size_t make_room_for_sockets(std::size_t wanted);

}  // namespace ibmedic
