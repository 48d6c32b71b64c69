#include "exporter/http/guard.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "host/host.h"
#include "host/log.h"
#include "host/own_files.h"
#include "host/platform.h"

namespace ibmedic {
namespace {

constexpr std::size_t digests_kept = 100;
// Each holds a thread of the server, and enough must be left for users who are known.
constexpr int most_to_be_hashed = 16;

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  bytes.resize(std::max<long>(size - std::count(text.begin(), text.end(), '='), 0));
  return bytes;
}

std::string digest_of(const std::string& text) {
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  EVP_Digest(text.data(), text.size(), digest, &size, EVP_sha256(), nullptr);
  return {digest, digest + size};
}

bool matches(const std::string& password, const std::string& hash) {
  const std::string computed = hash_password_like(password, hash);
  return computed.size() == hash.size() &&
         CRYPTO_memcmp(computed.data(), hash.data(), hash.size()) == 0;
}

}  // namespace

Result<std::shared_ptr<const WebGuard::Loaded>> WebGuard::load(const std::string& file) {
  const auto config = file.empty() ? WebConfig() : load_web_config(file);
  if (!config) return config.error();
  const auto tls = config->tls.is_on() ? make_tls_context(config->tls) : TlsContext();
  if (!tls) return tls.error().within(file + ": tls_server_config");
  return std::make_shared<const Loaded>(Loaded{*config, *tls});
}

Result<std::unique_ptr<WebGuard>> WebGuard::open(const std::string& file, Duration patience) {
  const auto loaded = load(file);
  if (!loaded) return loaded.error();
  auto guard = std::make_unique<WebGuard>();
  guard->file_ = file;
  guard->patience_ = patience;
  guard->loaded_ = *loaded;
  guard->current_context_ = [self = guard.get()] { return self->current()->tls; };
  if ((*loaded)->tls) guard->listening_context_ = make_switching_context(guard->current_context_);
  return guard;
}

std::shared_ptr<const WebGuard::Loaded> WebGuard::current() {
  following_.run(patience_);
  const std::lock_guard lock(mutex_);
  return loaded_;
}

// Nothing else changes `loaded_`, so it is read here without the lock.
void WebGuard::follow_files() {
  std::vector<std::uint64_t> stamps;
  for (const std::string& file : loaded_->config.files) stamps.push_back(file_stamp(file));
  const Duration now = system_now().steady;
  const bool changed = std::exchange(stamps_, stamps) != stamps;
  // A refused config is tried again from time to time even if no file has changed, because the
  // fault may be in a file that only the new config names and that is not watched yet.
  if (!changed && (!retry_at_ || now < *retry_at_)) return;

  auto loaded = load(file_);
  if (loaded && static_cast<bool>((*loaded)->tls) != static_cast<bool>(loaded_->tls))
    loaded = invalid("to switch TLS on or off takes a restart");
  // An editor may empty the file before it writes it. That moment must not open the server to
  // everyone.
  if (loaded && (*loaded)->config.users.empty() && !loaded_->config.users.empty())
    loaded = invalid("to remove the last user takes a restart");
  if (!loaded && changed)
    log::error("the web config is refused, and the old one stays in force",
               {{"error", loaded.error().message}});
  retry_at_ = loaded ? std::nullopt : std::optional(now + 5s);
  log::flush_file(patience_);
  const std::lock_guard lock(mutex_);
  if (loaded) loaded_ = *loaded;
}

bool WebGuard::is_within_rate(const WebConfig& config) {
  if (config.rate_interval == 0ms) return true;
  const std::lock_guard lock(mutex_);
  const Duration now = system_now().steady;
  const Duration horizon = std::max(rate_horizon_, now) + config.rate_interval;
  if ((horizon - now - 1ms) / config.rate_interval >= std::max(config.rate_burst, 1)) return false;
  rate_horizon_ = horizon;
  return true;
}

std::optional<WebGuard::Admission> WebGuard::recall(const std::string& digest) {
  const std::lock_guard lock(mutex_);
  if (accepted_.contains(digest)) return Admission::granted;
  if (rejected_.contains(digest)) return Admission::denied;
  return std::nullopt;
}

// CivetWeb has only digest authentication, while Prometheus sends basic authentication.
WebGuard::Admission WebGuard::admit(const WebConfig& config, const std::string& header) {
  if (config.users.empty()) return Admission::granted;
  if (to_lower(header.substr(0, 6)) != "basic ") return Admission::denied;
  const std::string credentials = from_base64(trim(std::string_view(header).substr(6)));
  const auto colon = credentials.find(':');
  if (colon == std::string::npos || contains(credentials, '\0')) return Admission::denied;
  // An unknown user's password is checked against another user's hash, so that the time of the
  // answer does not reveal which names exist.
  const auto user = config.users.find(credentials.substr(0, colon));
  const bool is_known = user != config.users.end();
  const std::string& hash = (is_known ? user : config.users.begin())->second;
  const std::string digest = digest_of((is_known ? "+" : "-") + hash + credentials);
  if (const auto known = recall(digest)) return *known;
  if (++to_be_hashed_ > most_to_be_hashed) {
    --to_be_hashed_;
    return Admission::busy;
  }

  // Only one password is hashed at a time, so that a flood of wrong ones takes one core at most.
  const std::lock_guard one_at_a_time(hashing_);
  --to_be_hashed_;
  if (const auto known = recall(digest)) return *known;
  const bool is_right = matches(credentials.substr(colon + 1), hash) && is_known;
  const std::lock_guard lock(mutex_);
  std::set<std::string>& digests = is_right ? accepted_ : rejected_;
  if (digests.size() >= digests_kept) digests.clear();
  digests.insert(digest);
  return is_right ? Admission::granted : Admission::denied;
}

Response WebGuard::answer(const Request& request,
                          const std::function<Response(const Request&)>& route) {
  if (file_.empty()) return route(request);
  const auto loaded = current();
  const WebConfig& config = loaded->config;
  Admission admission = Admission::granted;
  if (!request.is_probe())
    admission =
        is_within_rate(config) ? admit(config, request.header("authorization")) : Admission::busy;
  Response response;
  if (admission == Admission::busy) {
    response = {429, "Too many requests.\n"};
  } else if (admission == Admission::denied) {
    response = {.status = 401,
                .body = "Unauthorized.\n",
                .headers = {{"WWW-Authenticate", "Basic realm=\"ibmedic\""}}};
  } else {
    response = route(request);
  }
  response.headers.insert(response.headers.end(), config.headers.begin(), config.headers.end());
  return response;
}

}  // namespace ibmedic
