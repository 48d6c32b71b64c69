#pragma once

#include <mutex>
#include <optional>
#include <set>

#include "exporter/http/tls.h"

namespace ibmedic {

// Applies the web config, and reloads it when its files change. A change that is wrong or half
// written leaves the last good config in force. Any number of threads may use it at once.
class WebGuard {
 public:
  // With no file, everything is let through.
  static Result<std::unique_ptr<WebGuard>> open(const std::string& file);

  // Returns null when the server speaks plain HTTP.
  ssl_ctx_st* listening_context() const { return listening_context_.get(); }

  Response answer(const Request& request, const std::function<Response(const Request&)>& route);

 private:
  struct Loaded {
    WebConfig config;
    TlsContext tls;
  };

  static Result<std::shared_ptr<const Loaded>> load(const std::string& file);
  std::shared_ptr<const Loaded> current();
  bool is_within_rate(const WebConfig& config);
  bool is_authorised(const WebConfig& config, const std::string& header);

  std::string file_;
  std::function<TlsContext()> current_context_;
  TlsContext listening_context_;

  std::mutex mutex_;
  std::shared_ptr<const Loaded> loaded_;
  std::vector<std::uint64_t> stamps_;
  std::optional<Duration> retry_at_;
  Duration rate_horizon_{};
  std::set<std::string> accepted_;  // digests, since bcrypt is slow on purpose
  std::mutex hashing_;
};

}  // namespace ibmedic
