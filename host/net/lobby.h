#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/result.h"

namespace ibmedic {

// Stands between an HTTP server's listening sockets and its threads. A connection gets a thread
// only once its request has come, or with TLS its first record, so a silent client holds none.
// Threads are added under load, and end with it. Only Linux has it.
class Lobby {
 public:
  static constexpr std::size_t most_connections = 128;
  static constexpr std::size_t most_threads = 64;
  // The other threads are kept for the probes /-/healthy and /-/ready. Under TLS only a serving
  // thread can see the path, so there the server must keep that reserve itself.
  static constexpr std::size_t most_threads_without_probes = 32;

  struct Settings {
    bool is_tls = false;
    std::size_t connections = most_connections;
    std::size_t request_size_limit = 0;
    // Answers on the socket, and closes it.
    std::function<void(int socket)> serve;
  };

  // What a serving thread does. While it waits for a slow client and others wait for a thread, the
  // connection is cut.
  enum class Stage { receiving, working, sending };

  // It must never be destroyed once a thread has entered it.
  static Result<std::unique_ptr<Lobby>> open(Settings settings);
  virtual ~Lobby() = default;

  // These two never return. One thread admits, and any number work.
  virtual void admit(const std::vector<int>& listeners) = 0;
  virtual void work() = 0;

  // A serving thread calls it, with Stage::working before it closes the socket.
  virtual void enter(Stage stage) = 0;
  // Frees the ports, even if a thread that hangs in the kernel keeps the process from ending.
  virtual void stop_listening() = 0;
};

}  // namespace ibmedic
