#include "cli/exporter_access.h"

#include <fmt/core.h>

#include "host/host.h"
#include "host/own_files.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

constexpr const char* password_variable = "IBMEDIC_PASSWORD";

bool is_host_of_exporter(std::string_view host) {
  const std::string lower = to_lower(host);
  if (!host.starts_with('['))
    return lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") == std::string::npos;
  return std::count(host.begin(), host.end(), ':') >= 2 && host.ends_with(']') &&
         lower.find_first_not_of("0123456789abcdef:.", 1) == host.size() - 1;
}

// There is no flag for the password itself, since every user can see a command line.
Result<std::string> read_password(const std::string& file) {
  if (file.empty()) {
    const auto password = environment_variable(password_variable);
    if (password) return password;
    return invalid(fmt::format("--user needs --password-file, or {}", password_variable));
  }
  const auto bytes = read_own_file(file, attribute_limit);
  if (!bytes) return bytes.error().within("--password-file");
  std::string password = decode_text(*bytes);
  password.erase(password.find_last_not_of('\n') + 1);
  if (password.empty() || has_text(password, "\n"))
    return invalid("--password-file: " + file + " must hold one line, the password");
  return password;
}

}  // namespace

Result<ExporterAddress> ExporterAddress::parse(std::string_view text, int usual_port) {
  const Error wrong = invalid(quote(text) + " is not an address, such as node1 or 10.0.0.1:10315");
  ExporterAddress address{.port = usual_port};
  for (const auto& [prefix, scheme] : {std::pair<std::string_view, Scheme>("http://", Scheme::http),
                                       {"https://", Scheme::https}}) {
    if (to_lower(text.substr(0, prefix.size())) != prefix) continue;
    text.remove_prefix(prefix.size());
    address.scheme = scheme;
  }
  // A target is often copied from Prometheus or a browser.
  if (text.ends_with("/metrics")) text.remove_suffix(7);
  if (text.ends_with('/')) text.remove_suffix(1);
  if (text.empty()) return wrong;
  if (const auto colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    const std::uint64_t port = parse_decimal(text.substr(colon + 1)).value_or(0);
    if (port == 0 || port > 65535) return wrong;
    address.port = static_cast<int>(port);
    text = text.substr(0, colon);
  }
  if (!is_host_of_exporter(text)) return wrong;
  address.host = text.empty() ? "127.0.0.1" : text;
  return address;
}

void ExporterAccess::add_flags(Flags& flags) {
  const std::string heading = std::exchange(flags.heading, "Reaching an exporter");
  flags.add_text("--tls.ca-file", "FILE", tls_settings_.ca_file,
                 "Speak TLS, and trust exporters that this authority has signed");
  flags.add_text("--tls.cert-file", "FILE", tls_settings_.cert_file,
                 "Show this certificate to an exporter that asks for one");
  flags.add_text("--tls.key-file", "FILE", tls_settings_.key_file,
                 "That certificate's key, if it is in another file");
  flags.add_text("--tls.server-name", "NAME", tls_settings_.server_name,
                 "The name in an exporter's certificate, if it is not that of its host");
  flags.add_text("--user", "NAME", user_, "Log in as this user");
  flags.add_text(
      "--password-file", "FILE", password_file_,
      fmt::format("The user's password; otherwise it is taken from {}", password_variable));
  flags.heading = heading;
}

Outcome ExporterAccess::prepare() {
  TlsSettings tls = tls_settings_;
  if (tls.ca_file.empty() && !(tls.cert_file + tls.key_file + tls.server_name).empty())
    return invalid("TLS needs --tls.ca-file");
  if (tls.cert_file.empty() && !tls.key_file.empty())
    return invalid("--tls.key-file needs --tls.cert-file");
  if (user_.empty() && !password_file_.empty()) return invalid("--password-file needs --user");
  if (has_text(user_, ":")) return invalid("--user takes a name alone, without a password");
  if (!tls.ca_file.empty()) {
    if (tls.key_file.empty()) tls.key_file = tls.cert_file;
    // OpenSSL does not tell a file that cannot be read from one that holds something else.
    for (const std::string& file : {tls.ca_file, tls.cert_file, tls.key_file}) {
      if (file.empty()) continue;
      if (const auto read = read_own_file(file, 4 * mebibyte); !read) return read.error();
    }
    auto client = make_tls_client(tls);
    if (!client) return client.error();
    tls_ = std::move(*client);
  }
  if (user_.empty()) return done;
  const auto password = read_password(password_file_);
  if (!password) return password.error();
  authorization_ = basic_authorization(user_, *password);
  return done;
}

Outcome ExporterAccess::can_reach(const ExporterAddress& address) const {
  using enum ExporterAddress::Scheme;
  if (address.scheme == https && !tls_)
    return invalid("https://" + address.text() + " needs --tls.ca-file");
  // A password that was meant to go by TLS must not go in the clear.
  if (address.scheme == http && tls_)
    return invalid("http://" + address.text() + " excludes --tls.ca-file");
  return done;
}

HttpRequest ExporterAccess::request(const ExporterAddress& address, std::string target,
                                    Duration timeout, Duration collection_time,
                                    std::size_t body_limit) const {
  Strings headers{
      fmt::format("X-Prometheus-Scrape-Timeout-Seconds: {:.3f}", to_seconds(collection_time))};
  if (!authorization_.empty()) headers.push_back(authorization_);
  return {.server = address.text(),
          .tls = tls_,
          .target = std::move(target),
          .headers = std::move(headers),
          .timeout = timeout,
          .body_limit = body_limit};
}

Result<std::string> ExporterAccess::body_of(Result<HttpResponse> response) const {
  if (!response) {
    // A server that waits for TLS hangs up on a plain request, or answers with an alert.
    const std::string& message = response.error().message;
    const bool may_want_tls = !tls_ && has_text(message, "HTTP");
    return Error{response.error().cause,
                 message + (may_want_tls ? "; if it speaks TLS, give --tls.ca-file" : "")};
  }
  if (response->status == 200) return std::move(response->body);
  const std::string said = fmt::format("the answer has the status {}", response->status);
  if (response->status == 404) return Error{Cause::absent, said + "; is this ibmedic's port?"};
  if (response->status != 401) return failure(said);
  return Error{Cause::denied, said + (user_.empty() ? "; give --user and --password-file"
                                                    : "; the user or the password is wrong")};
}

}  // namespace ibmedic
