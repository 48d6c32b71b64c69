#include "host/net/stream.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <thread>

#include "host/linux/descriptor.h"
#include "host/net/socket.h"

namespace ibmedic {
namespace {

constexpr int stream_type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr int on = 1;
constexpr Duration longest_send = 10s;

bool is_ready(const Descriptor& socket, SocketEvent event, Duration deadline) {
  return wait_for_socket(socket.get(), event, deadline - system_now().steady);
}

class SocketStream : public LineStream {
 public:
  explicit SocketStream(Descriptor socket) : socket_(std::move(socket)) {
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }

  Outcome send(std::string_view line) override {
    const std::string text = std::string(line) + "\n";
    const Duration deadline = system_now().steady + longest_send;
    for (std::string_view rest = text; !rest.empty();) {
      if (!is_ready(socket_, SocketEvent::writable, deadline))
        return Error{Cause::timed_out, "the other end does not read"};
      const ssize_t size = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (size < 0 && errno != EAGAIN && errno != EINTR) return failure("the other end has gone");
      if (size > 0) rest.remove_prefix(static_cast<std::size_t>(size));
    }
    return done;
  }

  Result<std::string> receive(Duration timeout) override {
    const Duration deadline = system_now().steady + timeout;
    while (!has_text(pending_, "\n")) {
      if (pending_.size() > attribute_limit) return invalid("the other end sent too long a line");
      if (!is_ready(socket_, SocketEvent::readable, deadline))
        return Error{Cause::timed_out, "the other end is silent"};
      char bytes[1024];
      const ssize_t size = ::recv(socket_.get(), bytes, sizeof bytes, 0);
      if (size <= 0) return failure("the other end has gone");
      pending_.append(bytes, size);
    }
    std::string line = pending_.substr(0, pending_.find('\n'));
    pending_.erase(0, line.size() + 1);
    return line;
  }

 private:
  Descriptor socket_;
  std::string pending_;
};

SharedStream stream_of(Descriptor socket) {
  return std::make_shared<SocketStream>(std::move(socket));
}

Result<std::shared_ptr<addrinfo>> resolve(const HttpAddress& address) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int code = ::getaddrinfo(address.host.empty() ? nullptr : address.host.c_str(),
                                 std::to_string(address.port).c_str(), &hints, &found);
  if (code != 0) return failure(address.host + ": " + ::gai_strerror(code));
  return std::shared_ptr<addrinfo>(found, ::freeaddrinfo);
}

pollfd poll_entry(int socket, SocketEvent event) {
  return {socket, static_cast<short>(event == SocketEvent::readable ? POLLIN : POLLOUT), 0};
}

int poll_timeout(Duration patience) {
  return static_cast<int>(std::clamp<Duration>(patience, 0ms, 24h).count());
}

// Returns the errno value, which is 0 once the socket is connected.
int connect_socket(const Descriptor& socket, const addrinfo& target, Duration deadline) {
  if (::connect(socket.get(), target.ai_addr, target.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  int number = ETIMEDOUT;
  socklen_t size = sizeof number;
  if (is_ready(socket, SocketEvent::writable, deadline))
    ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &number, &size);
  return number;
}

std::string dotted_form(const sockaddr* address) {
  char text[INET_ADDRSTRLEN]{};
  ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, text, sizeof text);
  return text;
}

class SocketListener : public StreamListener {
 public:
  SocketListener(Descriptor socket, int port) : socket_(std::move(socket)), port_(port) {}

  int port() const override { return port_; }

  Result<SharedStream> accept(Duration patience) override {
    if (!wait_for_socket(socket_.get(), SocketEvent::readable, patience))
      return Error{Cause::timed_out, "no peer came within " + format_duration(patience)};
    Descriptor socket(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) return system_error("accept");
    return stream_of(std::move(socket));
  }

 private:
  Descriptor socket_;
  int port_;
};

}  // namespace

const int any_address_family = AF_UNSPEC;
const int stream_socket = SOCK_STREAM;

bool wait_for_socket(int socket, SocketEvent event, Duration patience) {
  pollfd wanted = poll_entry(socket, event);
  return ::poll(&wanted, 1, poll_timeout(patience)) > 0;
}

void wait_for_sockets(std::span<SocketWait> sockets, Duration patience) {
  std::vector<pollfd> wanted;
  for (const SocketWait& each : sockets) wanted.push_back(poll_entry(each.socket, each.event));
  ::poll(wanted.data(), wanted.size(), poll_timeout(patience));
  for (std::size_t at = 0; at < sockets.size(); ++at)
    sockets[at].is_ready = wanted[at].revents != 0;
}

std::size_t make_room_for_sockets(std::size_t wanted) {
  // A thread that looks up a name needs a descriptor too.
  constexpr rlim_t others = 192;
  rlimit limit{};
  // One request changes no limit, since the hooks that a process starts would inherit it.
  if (wanted <= 1 || ::getrlimit(RLIMIT_NOFILE, &limit) != 0) return 1;
  if (const rlimit raised{std::min<rlim_t>(wanted + others, limit.rlim_max), limit.rlim_max};
      raised.rlim_cur > limit.rlim_cur && ::setrlimit(RLIMIT_NOFILE, &raised) == 0)
    limit = raised;
  return std::clamp<rlim_t>(limit.rlim_cur - std::min(others, limit.rlim_cur / 2), 1, wanted);
}

bool is_ipv6_usable() { return static_cast<bool>(Descriptor(::socket(AF_INET6, stream_type, 0))); }

Result<std::pair<SharedStream, SharedStream>> make_stream_pair() {
  int ends[2];
  if (::socketpair(AF_UNIX, stream_type, 0, ends) < 0) return system_error("socketpair");
  return std::pair(stream_of(Descriptor(ends[0])), stream_of(Descriptor(ends[1])));
}

Result<SharedStream> connect_stream(const HttpAddress& address, Duration patience) {
  const Duration deadline = system_now().steady + patience;
  const auto target = resolve(address);
  if (!target) return target.error();
  for (;; std::this_thread::sleep_for(200ms)) {
    Descriptor socket(::socket(AF_INET, stream_type, 0));
    const int number = connect_socket(socket, **target, deadline);
    if (number == 0) return stream_of(std::move(socket));
    if (number != ECONNREFUSED || system_now().steady >= deadline)
      return system_error("cannot reach " + address.text(), number);
  }
}

Result<SharedStream> connect_stream_once(const HttpAddress& address, Duration patience) {
  const auto target = resolve(address);
  if (!target) return target.error();
  Descriptor socket(::socket(AF_INET, stream_type, 0));
  if (!socket) return system_error("socket");
  const int number = connect_socket(socket, **target, system_now().steady + patience);
  if (number != 0) return system_error("connect", number);
  return stream_of(std::move(socket));
}

Result<std::unique_ptr<StreamListener>> listen_for_streams(const HttpAddress& address) {
  const auto own = resolve(address);
  if (!own) return own.error();
  Descriptor listener(::socket(AF_INET, stream_type, 0));
  sockaddr_in bound{};
  socklen_t size = sizeof bound;
  constexpr int backlog = 1024;
  if (::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
      ::bind(listener.get(), (*own)->ai_addr, (*own)->ai_addrlen) < 0 ||
      ::listen(listener.get(), backlog) < 0 ||
      ::getsockname(listener.get(), reinterpret_cast<sockaddr*>(&bound), &size) < 0)
    return system_error("cannot listen on " + address.text());
  return std::unique_ptr<StreamListener>(
      std::make_unique<SocketListener>(std::move(listener), ntohs(bound.sin_port)));
}

Result<SharedStream> accept_stream(const HttpAddress& address, Duration patience,
                                   const std::function<void(int port)>& on_listening) {
  const auto listener = listen_for_streams(address);
  if (!listener) return listener.error();
  on_listening((*listener)->port());
  return (*listener)->accept(patience);
}

Result<std::string> resolve_host(const std::string& name) {
  const auto found = resolve({name, 0});
  if (!found) return found.error();
  return dotted_form((*found)->ai_addr);
}

bool is_own_address(const std::string& address) {
  if (address.starts_with("127.")) return true;
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, ::freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr != nullptr && each->ifa_addr->sa_family == AF_INET &&
        dotted_form(each->ifa_addr) == address)
      return true;
  }
  return false;
}

}  // namespace ibmedic
