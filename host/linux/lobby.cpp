#include "host/net/lobby.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <span>

#include "host/linux/descriptor.h"
#include "host/process/threads.h"

namespace ibmedic {
namespace lobby {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration silence_limit = 10s;
// These three count only while others wait for the place.
constexpr Duration silence_grace = 100ms;
constexpr Duration receiving_grace = 250ms;
constexpr Duration sending_grace = 1s;
constexpr Duration crowded_tick = 20ms;

struct Visit {
  int socket = -1;
  Lobby::Stage stage = Lobby::Stage::working;
  Clock::time_point since;
  bool is_cut = false;
};
thread_local Visit* own_visit = nullptr;

// True also for what can never become a request, which the server then refuses at once.
bool is_whole_request(std::string_view bytes) {
  const auto is_control = [](unsigned char byte) {
    return byte < ' ' && byte != '\r' && byte != '\n';
  };
  return has_text(bytes, "\r\n\r\n") || has_text(bytes, "\n\n") ||
         std::any_of(bytes.begin(), bytes.end(), is_control);
}

bool is_whole_record(std::string_view bytes) {
  constexpr char handshake = 22;
  constexpr std::size_t head = 5;
  const auto byte = [&](std::size_t at) -> std::size_t {
    return static_cast<unsigned char>(bytes[at]);
  };
  return bytes[0] != handshake ||
         (bytes.size() >= head && bytes.size() >= head + (byte(3) << 8 | byte(4)));
}

bool is_probe(std::string_view request) {
  const std::string_view path = request.substr(request.find(' ') + 1);
  return path.starts_with("/-/healthy ") || path.starts_with("/-/ready ") ||
         path.starts_with("/-/healthy?") || path.starts_with("/-/ready?");
}

bool is_ready_for(int socket, short event) {
  pollfd watched{socket, event, 0};
  return ::poll(&watched, 1, 0) != 0;
}

class EpollLobby : public Lobby {
 public:
  EpollLobby(Settings settings, Descriptor events)
      : settings_(std::move(settings)), events_(std::move(events)) {}

  void admit(const std::vector<int>& listeners) override {
    for (const int listener : listeners) {
      ::fcntl(listener, F_SETFL, O_NONBLOCK);
      watch(EPOLL_CTL_ADD, listener, EPOLLIN);
    }
    std::unique_lock lock(mutex_);
    listeners_ = listeners;
    for (;;) {
      const int timeout = milliseconds_to_sleep();
      lock.unlock();
      epoll_event events[16];
      const int count = ::epoll_wait(events_.get(), events, std::size(events), timeout);
      lock.lock();
      if (is_paused_) pause(false);
      for (const epoll_event& event : std::span(events, std::max(count, 0))) {
        if (contains(listeners, event.data.fd)) {
          accept_from(event.data.fd);
        } else {
          hear(event.data.fd, (event.events & ~EPOLLIN) != 0);
        }
      }
      while (!silent_.empty() && Clock::now() - silent_.front().since >= silence_limit)
        drop_oldest_silent();
      find_threads();
    }
  }

  void work() override {
    std::unique_lock lock(mutex_);
    ++threads_;
    for (;;) {
      serve_all(lock);
      arrived_.wait(lock);
    }
  }

  void enter(Stage stage) override {
    const std::lock_guard lock(mutex_);
    own_visit->stage = stage;
    own_visit->since = Clock::now();
  }

  void stop_listening() override {
    const std::lock_guard lock(mutex_);
    for (const int listener : std::exchange(listeners_, {})) {
      watch(EPOLL_CTL_DEL, listener, 0);
      ::shutdown(listener, SHUT_RDWR);
    }
  }

 private:
  struct Silent {
    int socket = -1;
    Clock::time_point since;
  };

  bool watch(int operation, int socket, std::uint32_t wanted) const {
    epoll_event event{wanted, {.fd = socket}};
    return ::epoll_ctl(events_.get(), operation, socket, &event) == 0;
  }

  // New connections wait in the kernel for one tick.
  void pause(bool is_paused) {
    is_paused_ = is_paused;
    for (const int listener : listeners_)
      watch(EPOLL_CTL_MOD, listener, is_paused ? 0U : std::uint32_t{EPOLLIN});
  }

  std::size_t waiting() const { return probes_.size() + requests_.size(); }

  int milliseconds_to_sleep() const {
    if (is_paused_ || unprovided_for() > 0) return crowded_tick.count();
    if (silent_.empty()) return -1;
    const auto left = silent_.front().since + silence_limit - Clock::now();
    return static_cast<int>(std::max(std::chrono::ceil<Duration>(left), 0ms).count());
  }

  void drop_oldest_silent() {
    ::close(silent_.front().socket);
    silent_.pop_front();
  }

  void accept_from(int listener) {
    if (silent_.size() + waiting() + visits_.size() >= settings_.connections) {
      if (silent_.empty() || Clock::now() - silent_.front().since < silence_grace) {
        cut_slow_clients(1);
        return pause(true);
      }
      drop_oldest_silent();
    }
    const int socket = ::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
      if (errno != EAGAIN && errno != ECONNABORTED) pause(true);
    } else if (const Heard heard = listen_to(socket, false); heard != Heard::too_little) {
      pass_on(socket, heard);
    } else if (watch(EPOLL_CTL_ADD, socket, EPOLLIN | EPOLLRDHUP | EPOLLET)) {
      silent_.push_back({socket, Clock::now()});
    } else {
      ::close(socket);
    }
  }

  enum class Heard { too_little, probe, request, end };

  // The bytes stay in the socket for the server to read.
  Heard listen_to(int socket, bool has_ended) {
    const ssize_t size = ::recv(socket, peeked_.data(), peeked_.size(), MSG_PEEK);
    if (size <= 0) return size < 0 && errno == EAGAIN ? Heard::too_little : Heard::end;
    const std::string_view bytes(peeked_.data(), size);
    if (!has_ended && bytes.size() < peeked_.size() &&
        !(settings_.is_tls ? is_whole_record(bytes) : is_whole_request(bytes)))
      return Heard::too_little;
    return settings_.is_tls || is_probe(bytes) ? Heard::probe : Heard::request;
  }

  void hear(int socket, bool has_ended) {
    const auto found = std::find_if(silent_.begin(), silent_.end(),
                                    [&](const Silent& each) { return each.socket == socket; });
    if (found == silent_.end()) return;
    const Heard heard = listen_to(socket, has_ended);
    if (heard == Heard::too_little) return;
    silent_.erase(found);
    watch(EPOLL_CTL_DEL, socket, 0);
    pass_on(socket, heard);
  }

  void pass_on(int socket, Heard heard) {
    if (heard == Heard::end) {
      ::close(socket);
      return;
    }
    (heard == Heard::probe ? probes_ : requests_).push_back(socket);
    arrived_.notify_one();
  }

  std::size_t servable() const {
    const std::size_t taken = std::min(visits_.size(), most_threads_without_probes);
    return probes_.size() + std::min(requests_.size(), most_threads_without_probes - taken);
  }

  std::size_t unprovided_for() const {
    return waiting() - std::min(servable(), threads_ - visits_.size());
  }

  // At the system's limit of threads, those that there are do all the work.
  void find_threads() {
    while (threads_ - visits_.size() < servable() && threads_ < most_threads) {
      const auto help = [this] {
        std::unique_lock lock(mutex_);
        serve_all(lock);
        --threads_;
      };
      if (!start_thread(help)) break;
      ++threads_;
    }
    cut_slow_clients(unprovided_for());
  }

  void cut_slow_clients(std::size_t wanted) {
    auto cut = static_cast<std::size_t>(
        std::count_if(visits_.begin(), visits_.end(), std::mem_fn(&Visit::is_cut)));
    for (Visit& visit : visits_) {
      if (cut >= wanted) return;
      if (visit.is_cut || visit.stage == Stage::working) continue;
      const bool is_receiving = visit.stage == Stage::receiving;
      // If the socket is ready, it is the thread that is slow and not its client.
      if (Clock::now() - visit.since < (is_receiving ? receiving_grace : sending_grace) ||
          is_ready_for(visit.socket, is_receiving ? POLLIN : POLLOUT))
        continue;
      ::shutdown(visit.socket, SHUT_RDWR);
      visit.is_cut = true;
      ++cut;
    }
  }

  void serve_all(std::unique_lock<std::mutex>& lock) {
    while (servable() > 0) {
      std::deque<int>& queue = probes_.empty() ? requests_ : probes_;
      const int socket = queue.front();
      queue.pop_front();
      const auto visit = visits_.insert(
          visits_.end(),
          {socket, settings_.is_tls ? Stage::receiving : Stage::working, Clock::now()});
      own_visit = &*visit;
      lock.unlock();
      settings_.serve(socket);
      lock.lock();
      visits_.erase(visit);
    }
  }

  const Settings settings_;
  const Descriptor events_;

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::string peeked_ = std::string(settings_.request_size_limit, '\0');
  std::vector<int> listeners_;
  bool is_paused_ = false;
  // A connection is in one of these four, each with the oldest first.
  std::deque<Silent> silent_;
  std::deque<int> probes_;  // and what may be one
  std::deque<int> requests_;
  std::list<Visit> visits_;
  std::size_t threads_ = 0;
};

}  // namespace
}  // namespace lobby

Result<std::unique_ptr<Lobby>> Lobby::open(Settings settings) {
  Descriptor events(::epoll_create1(EPOLL_CLOEXEC));
  if (!events) return system_error("epoll_create");
  return {std::make_unique<lobby::EpollLobby>(std::move(settings), std::move(events))};
}

}  // namespace ibmedic
