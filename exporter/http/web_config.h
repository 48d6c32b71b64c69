#pragma once

#include <map>
#include <string>

#include "base/text.h"
#include "base/time.h"
#include "exporter/http/message.h"

// The --web.config.file of Prometheus's exporter-toolkit.
namespace ibmedic {

struct TlsConfig {
  // Each is in PEM, whether it was given inline or as a file.
  std::string certificate;
  std::string key;
  std::string client_ca;
  std::string client_auth_type = "NoClientCert";
  Strings client_allowed_sans;
  std::string min_version = "TLS12";
  std::string max_version = "TLS13";
  Strings cipher_suites;
  bool prefer_server_cipher_suites = true;
  Strings curve_preferences;

  bool is_on() const { return !certificate.empty(); }
  bool verifies_clients() const { return has_text(client_auth_type, "Verify"); }
  bool requires_clients() const { return client_auth_type.starts_with("Require"); }
};

struct WebConfig {
  TlsConfig tls;
  std::map<std::string, std::string> users;  // to their bcrypt hashes
  Pairs headers;
  Duration rate_interval{};  // zero: no limit
  int rate_burst = 0;
  Strings files;  // all that it was read from
};

Result<WebConfig> load_web_config(const std::string& file);

}  // namespace ibmedic
