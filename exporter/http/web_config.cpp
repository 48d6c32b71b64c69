#include "exporter/http/web_config.h"

#include "agent/config/config.h"
#include "agent/config/schema.h"
#include "host/own_files.h"
#include "host/platform.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

// The error must not quote the value, which may be the password itself.
Codec<std::string> bcrypt_hash() {
  const auto parse = [](const std::string& text) -> Result<std::string> {
    if (!own_platform().checks_passwords)
      return invalid("this build has no bcrypt; ask for client certificates instead");
    const bool is_bcrypt = text.size() == 60 && text.starts_with("$2") &&
                           has_text("aby", text.substr(2, 1)) && text[3] == '$' &&
                           all_digits(text.substr(4, 2)) && text[6] == '$';
    return is_bcrypt ? Result(text)
                     : invalid("it is no bcrypt hash; `htpasswd -nBC 10 \"\"` makes one");
  };
  return scalar<std::string>("a bcrypt hash", parse, Yaml::of_text);
}

class Loader {
 public:
  explicit Loader(const std::string& file) : folder_(absolute_path(file)) {
    folder_.erase(folder_.rfind('/') + 1);
    config_.files = {file};
  }

  Result<WebConfig> read(const Yaml& document) {
    TlsConfig& tls = config_.tls;
    const auto version = one_of("TLS version", {"TLS12", "TLS13"});
    const auto auth_type =
        one_of("client_auth_type",
               {"NoClientCert", "RequestClientCert", "RequireAnyClientCert", "RequireClientCert",
                "VerifyClientCertIfGiven", "RequireAndVerifyClientCert"});
    Settings headers;
    std::map<std::string, std::string> values;
    for (const char* name : {"Content-Security-Policy", "X-Frame-Options", "X-Content-Type-Options",
                             "X-XSS-Protection", "Strict-Transport-Security"})
      headers.push_back(setting(name, values[name], plain_text(), ""));
    // The key is accepted and has no effect, since the server never offers HTTP/2.
    bool http2 = false;
    const Setting whole = section(
        "",
        {section(
             "tls_server_config",
             {setting("cert", tls.certificate, plain_text(), ""),
              setting("cert_file", tls.certificate, file(), ""),
              setting("key", tls.key, plain_text(), ""), setting("key_file", tls.key, file(), ""),
              setting("client_ca", tls.client_ca, plain_text(), ""),
              setting("client_ca_file", tls.client_ca, file(), ""),
              setting("client_auth_type", tls.client_auth_type, auth_type, ""),
              setting("client_allowed_sans", tls.client_allowed_sans, list_of(plain_text()), ""),
              setting("min_version", tls.min_version, version, ""),
              setting("max_version", tls.max_version, version, ""),
              setting("cipher_suites", tls.cipher_suites, list_of(plain_name()), ""),
              setting("prefer_server_cipher_suites", tls.prefer_server_cipher_suites, boolean(),
                      ""),
              setting("curve_preferences", tls.curve_preferences,
                      list_of(one_of("curve", {"CurveP256", "CurveP384", "CurveP521", "X25519"})),
                      "")}),
         section("http_server_config",
                 {setting("http2", http2, boolean(), ""), section("headers", headers, "header")}),
         setting("basic_auth_users", config_.users, map_of(bcrypt_hash()), ""),
         section("rate_limit", {setting("interval", config_.rate_interval, duration(), ""),
                                setting("burst", config_.rate_burst, whole_number(0), "")})});
    if (const Outcome outcome = whole.read(document, ""); !outcome) return outcome.error();
    for (const auto& [name, value] : values) {
      if (!value.empty()) config_.headers.emplace_back(name, printable(value, 4096));
    }
    for (const Yaml& part : document.children) {
      if (part.key != "tls_server_config" || part.children.empty()) continue;
      if (const char* flaw = flaw_of(tls, part))
        return error_at(part.key_line, std::string("tls_server_config: ") + flaw);
    }
    return config_;
  }

 private:
  Codec<std::string> file() {
    const auto parse = [this](const std::string& name) {
      config_.files.push_back(is_absolute_path(name) ? name : folder_ + name);
      return read_own_file(config_.files.back(), config_limit);
    };
    return scalar<std::string>("a path", parse, Yaml::of_text);
  }

  // Finds a combination of keys that would leave the server more open than its operator thinks.
  static const char* flaw_of(const TlsConfig& tls, const Yaml& section) {
    Strings keys;
    for (const Yaml& child : section.children) keys.push_back(child.key);
    if (std::any_of(keys.begin(), keys.end(),
                    [&](const std::string& key) { return contains(keys, key + "_file"); }))
      return "something is given both inline and as a file";
    if (tls.certificate.empty() || tls.key.empty()) return "it needs both a certificate and a key";
    if (tls.verifies_clients() && tls.client_ca.empty())
      return "this client_auth_type needs a client CA";
    if (!tls.verifies_clients() && !tls.client_ca.empty())
      return "a client CA needs a client_auth_type that verifies";
    if (!tls.client_allowed_sans.empty() && tls.client_auth_type != "RequireAndVerifyClientCert")
      return "client_allowed_sans needs the client_auth_type RequireAndVerifyClientCert";
    return tls.min_version > tls.max_version ? "min_version is above max_version" : nullptr;
  }

  std::string folder_;
  WebConfig config_;
};

}  // namespace

Result<WebConfig> load_web_config(const std::string& file) {
  const auto bytes = read_own_file(file, config_limit);
  if (!bytes) return bytes.error();
  auto config =
      parse_yaml(*bytes).then([&](const Yaml& document) { return Loader(file).read(document); });
  return config ? config : invalid(file + ":" + printable(config.error().message, 1024));
}

}  // namespace ibmedic
