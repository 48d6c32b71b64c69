// How `check --from` and `fleet` reach a running exporter.
#pragma once

#include <optional>
#include <string>

#include "cli/flags.h"
#include "host/net/http_request.h"

namespace ibmedic {

struct ExporterAddress {
  enum class Scheme { unsaid, http, https };

  std::string host;  // An IPv6 address has its brackets.
  int port = 0;
  Scheme scheme = Scheme::unsaid;

  // Takes "host", "host:port", "[::1]:port", or ":port" for this machine, each also as a URL.
  static Result<ExporterAddress> parse(std::string_view text, int usual_port);
  std::string text() const { return host + ":" + std::to_string(port); }
};

class ExporterAccess {
 public:
  // Parsing writes to this object, which must stay in its place until then.
  void add_flags(Flags& flags);
  bool is_set() const { return !(tls_settings_.ca_file + user_).empty(); }
  // Reads the files that the flags name.
  Outcome prepare();
  Outcome can_reach(const ExporterAddress& address) const;

  // The exporter is told to end its collection within `collection_time`, so that it answers even if
  // a card hangs.
  HttpRequest request(const ExporterAddress& address, std::string target, Duration timeout,
                      Duration collection_time, std::size_t body_limit) const;
  // An error says what to do about it. A route that the exporter lacks is Cause::absent.
  Result<std::string> body_of(Result<HttpResponse> response) const;

 private:
  TlsSettings tls_settings_;
  std::string user_;
  std::string password_file_;
  std::optional<TlsClient> tls_;
  std::string authorization_;
};

}  // namespace ibmedic
