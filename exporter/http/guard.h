#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <set>

#include "exporter/http/tls.h"
#include "host/process/threads.h"

namespace ibmedic {

// Applies the web config, and reloads it when its files change. A change that is wrong or half
// written leaves the last good config in force. Any number of threads may use it at once.
class WebGuard {
 public:
  // With no file, everything is let through. No request waits longer than the patience for a
  // look at the files.
  static Result<std::unique_ptr<WebGuard>> open(const std::string& file, Duration patience = 1s);

  // Returns null when the server speaks plain HTTP.
  ssl_ctx_st* listening_context() const { return listening_context_.get(); }

  Response answer(const Request& request, const std::function<Response(const Request&)>& route);

 private:
  struct Loaded {
    WebConfig config;
    TlsContext tls;
  };

  enum class Admission { granted, denied, busy };

  static Result<std::shared_ptr<const Loaded>> load(const std::string& file);
  std::shared_ptr<const Loaded> current();
  void follow_files();
  bool is_within_rate(const WebConfig& config);
  Admission admit(const WebConfig& config, const std::string& header);
  std::optional<Admission> recall(const std::string& digest);

  std::string file_;
  Duration patience_{};
  std::function<TlsContext()> current_context_;
  TlsContext listening_context_;

  // Only follow_files() touches these.
  std::vector<std::uint64_t> stamps_;
  std::optional<Duration> retry_at_;

  std::mutex mutex_;
  std::shared_ptr<const Loaded> loaded_;
  Duration rate_horizon_{};
  std::set<std::string> accepted_;  // digests, since bcrypt is slow on purpose
  std::set<std::string> rejected_;
  std::mutex hashing_;
  std::atomic<int> to_be_hashed_ = 0;
  Errand following_{[this] { follow_files(); }};
};

}  // namespace ibmedic
