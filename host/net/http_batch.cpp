#include "host/net/http_batch.h"

#include <fmt/core.h>

#include <list>
#include <thread>

#include "host/host.h"
#include "host/net/http_exchange.h"

namespace ibmedic {
namespace {

class HttpBatch {
 public:
  HttpBatch(std::span<const HttpRequest> requests, const TakeResponse& take)
      : requests_(requests), take_(take), room_(make_room_for_sockets(requests.size())) {
    for (std::size_t index = 0; index < requests.size(); ++index)
      calls_.push_back({index, names_.start(requests[index].server)});
  }

  void run() {
    while (!calls_.empty()) {
      serve(wait(start_what_can()));
      drop_largest();
      for (Call& call : calls_) {
        if (!call.is_over && time_left(call) <= 0ms) end(call, why_late(call));
      }
      calls_.remove_if([](const Call& call) { return call.is_over; });
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  // While the answers under way hold more than `crowded_bytes`, they are read one after the other.
  // If they stall and pass `most_bytes`, the largest is given up.
  static constexpr std::size_t crowded_bytes = 8 * mebibyte;
  static constexpr std::size_t most_bytes = 32 * mebibyte;
  // What had come by the deadline is still read, for this long at most.
  static constexpr Duration grace = 1s;
  // Calls start a few at a time, so that on a slow processor the first ones finish in time.
  static constexpr int starts_in_a_round = 16;
  static constexpr Duration lookup_poll = 2ms;

  struct Call {
    std::size_t index = 0;
    NameLookup::Answer addresses;
    std::unique_ptr<HttpExchange> exchange;
    bool is_over = false;

    bool has_addresses() const { return addresses.wait_for(0s) == std::future_status::ready; }
    std::size_t bytes_held() const { return exchange ? exchange->bytes_held() : 0; }
  };

  Duration time_left(const Call& call) const {
    return requests_[call.index].timeout - std::chrono::floor<Duration>(Clock::now() - began_);
  }

  Error why_late(const Call& call) const {
    std::string why = "no answer within " + format_duration(requests_[call.index].timeout);
    if (!call.has_addresses()) {
      why += " from the name server";
    } else if (!call.exchange && room_ < requests_.size()) {
      why += fmt::format(": it was not asked, since only {} sockets may be open", room_);
    } else if (!call.exchange && requests_.size() > 1) {
      why += ": it was not asked, since this machine was too slow for so many";
    }
    return {Cause::timed_out, why};
  }

  void end(Call& call, Result<HttpResponse> outcome) {
    held_ -= call.bytes_held();
    call.exchange.reset();
    call.is_over = true;
    take_(call.index, std::move(outcome));
  }

  void advance(Call& call) {
    held_ -= call.bytes_held();
    auto outcome = call.exchange->advance();
    held_ += call.bytes_held();
    if (outcome) end(call, std::move(*outcome));
  }

  // Returns how long there is nothing else to do than to wait for the sockets.
  Duration start_what_can() {
    std::size_t open = std::count_if(calls_.begin(), calls_.end(),
                                     [](const Call& call) { return call.exchange != nullptr; });
    Duration patience = 1h;
    int starts = 0;
    for (Call& call : calls_) {
      if (!call.exchange && !call.has_addresses()) {
        patience = std::min(patience, lookup_poll);
      } else if (!call.exchange && !call.addresses.get()) {
        end(call, call.addresses.get().error());
      } else if (!call.exchange && open < room_) {
        if (++starts > starts_in_a_round) return 0ms;
        call.exchange =
            std::make_unique<HttpExchange>(requests_[call.index], *call.addresses.get());
        ++open;
        advance(call);
      }
      patience = std::min(patience, call.is_over ? 0ms : time_left(call));
    }
    return patience;
  }

  // Returns the calls whose sockets are ready.
  std::vector<Call*> wait(Duration patience) {
    std::vector<Call*> open;
    std::vector<SocketWait> sockets;
    for (Call& call : calls_) {
      if (!call.exchange) continue;
      open.push_back(&call);
      sockets.push_back(call.exchange->awaited());
    }
    sockets.empty() ? std::this_thread::sleep_for(patience) : wait_for_sockets(sockets, patience);
    std::vector<Call*> ready;
    for (std::size_t at = 0; at < open.size(); ++at) {
      if (sockets[at].is_ready) ready.push_back(open[at]);
    }
    return ready;
  }

  // New answers come first, since most are small and end in their first turn.
  void serve(const std::vector<Call*>& ready) {
    Call* largest = nullptr;
    for (Call* call : ready) {
      if (time_left(*call) <= -grace) continue;
      if (held_ < crowded_bytes || (call->bytes_held() == 0 && held_ < most_bytes / 2)) {
        advance(*call);
      } else if (largest == nullptr || call->bytes_held() > largest->bytes_held()) {
        largest = call;
      }
    }
    if (largest != nullptr) advance(*largest);
  }

  void drop_largest() {
    while (held_ > most_bytes) {
      const auto is_smaller = [](const Call& one, const Call& other) {
        return one.bytes_held() < other.bytes_held();
      };
      end(*std::max_element(calls_.begin(), calls_.end(), is_smaller),
          invalid(fmt::format("the answers under way were over {} MiB, and this was the largest",
                              most_bytes / mebibyte)));
    }
  }

  const Clock::time_point began_ = Clock::now();
  std::span<const HttpRequest> requests_;
  const TakeResponse& take_;
  const std::size_t room_;
  NameLookup names_;
  std::list<Call> calls_;
  std::size_t held_ = 0;
};

}  // namespace

void send_requests(std::span<const HttpRequest> requests, const TakeResponse& take) {
  prepare_openssl();
  HttpBatch(requests, take).run();
}

}  // namespace ibmedic
