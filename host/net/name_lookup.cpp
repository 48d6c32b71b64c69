#include "host/net/name_lookup.h"

#include <openssl/bio.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <deque>
#include <mutex>

#include "host/net/socket.h"
#include "host/process/threads.h"

namespace ibmedic {
namespace {

constexpr int most_threads = 128;

bool is_numeric(const std::string& host) {
  ASN1_OCTET_STRING* const bytes = a2i_IPADDRESS(host.c_str());
  const bool is_valid = bytes != nullptr;
  ASN1_OCTET_STRING_free(bytes);
  return is_valid;
}

Result<ServerAddresses> look_up(const std::string& host, const std::string& port) {
  BIO_ADDRINFO* found = nullptr;
  if (BIO_lookup(host.c_str(), port.c_str(), BIO_LOOKUP_CLIENT, any_address_family, stream_socket,
                 &found) != 1)
    return failure("its name cannot be looked up");
  const auto release = [](void* list) { BIO_ADDRINFO_free(static_cast<BIO_ADDRINFO*>(list)); };
  return ServerAddresses{host, {static_cast<void*>(found), release}};
}

}  // namespace

struct NameLookup::Queue {
  using Task = std::packaged_task<Result<ServerAddresses>()>;

  std::mutex mutex;
  std::deque<Task> waiting;
  int threads = 0;

  void work() {
    std::unique_lock lock(mutex);
    while (!waiting.empty()) {
      Task task = std::move(waiting.front());
      waiting.pop_front();
      lock.unlock();
      task();
      OPENSSL_thread_stop();  // A static OpenSSL on Windows does not notice that a thread ends.
      lock.lock();
    }
    --threads;
  }
};

NameLookup::NameLookup() : queue_(std::make_shared<Queue>()) {}

NameLookup::~NameLookup() {
  const std::lock_guard lock(queue_->mutex);
  queue_->waiting.clear();
}

NameLookup::Answer NameLookup::start(const std::string& server) {
  Answer& answer = answers_[server];
  if (answer.valid()) return answer;
  const auto settle = [&answer](Result<ServerAddresses> result) {
    std::promise<Result<ServerAddresses>> promise;
    promise.set_value(std::move(result));
    return answer = promise.get_future();
  };
  const auto colon = server.rfind(':');
  if (colon == std::string::npos || colon == 0) return settle(failure("it names no host"));
  const std::string port = server.substr(colon + 1);
  std::string host = server.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (is_numeric(host)) return settle(look_up(host, port));

  const std::lock_guard lock(queue_->mutex);
  if (queue_->threads < most_threads) {
    const Outcome started = start_thread([queue = queue_] { queue->work(); });
    if (started) ++queue_->threads;
    if (queue_->threads == 0) return settle(started.error());
  }
  return answer = queue_->waiting.emplace_back([host, port] { return look_up(host, port); })
                      .get_future();
}

}  // namespace ibmedic
