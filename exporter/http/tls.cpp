#include "exporter/http/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace ibmedic {
namespace {

// The settings that OpenSSL does not carry over when a connection is switched to another context.
// They are kept with the context, and applied to each connection separately.
struct Extras {
  Strings allowed_sans;
  std::string ciphers;
  std::string groups;
  bool verifies = false;
};

void free_extras(void* /*context*/, void* extras, CRYPTO_EX_DATA* /*all*/, int /*index*/,
                 long /*number*/, void* /*pointer*/) {
  delete static_cast<Extras*>(extras);
}

int extras_index() {
  static const int index = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, free_extras);
  return index;
}

Extras& extras_of(SSL_CTX* context) {
  return *static_cast<Extras*>(SSL_CTX_get_ex_data(context, extras_index()));
}

std::unique_ptr<BIO, int (*)(BIO*)> reader_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

// Returns no certificates at all if one of them is damaged, as in a file that is half written.
std::vector<std::shared_ptr<X509>> certificates_in(const std::string& text) {
  std::vector<std::shared_ptr<X509>> certificates;
  const auto reader = reader_of(text);
  while (X509* certificate = PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr))
    certificates.emplace_back(certificate, X509_free);
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) certificates.clear();
  ERR_clear_error();
  return certificates;
}

bool has_name(X509* certificate, const std::string& wanted) {
  const std::unique_ptr<GENERAL_NAMES, void (*)(GENERAL_NAMES*)> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int index = 0; index < sk_GENERAL_NAME_num(names.get()); ++index) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), index);
    if ((name->type == GEN_DNS || name->type == GEN_EMAIL || name->type == GEN_URI) &&
        wanted ==
            std::string_view(reinterpret_cast<const char*>(ASN1_STRING_get0_data(name->d.ia5)),
                             ASN1_STRING_length(name->d.ia5)))
      return true;
  }
  return X509_check_ip_asc(certificate, wanted.c_str(), 0) == 1;
}

int judge_client(int is_valid, X509_STORE_CTX* chain) {
  const auto* session =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx()));
  const Extras& extras = extras_of(SSL_get_SSL_CTX(session));
  if (!extras.verifies) return 1;
  const Strings& allowed = extras.allowed_sans;
  return is_valid == 1 &&
         (allowed.empty() ||
          std::any_of(allowed.begin(), allowed.end(), [&](const std::string& name) {
            return has_name(X509_STORE_CTX_get0_cert(chain), name);
          }));
}

Outcome use_certificates(SSL_CTX* context, const TlsConfig& config) {
  const auto chain = certificates_in(config.certificate);
  if (chain.empty() || SSL_CTX_use_certificate(context, chain[0].get()) != 1)
    return invalid("the certificate cannot be used");
  for (std::size_t index = 1; index < chain.size(); ++index)
    SSL_CTX_add1_chain_cert(context, chain[index].get());
  // The empty passphrase keeps the library from asking the terminal for one.
  char passphrase[] = "";
  const std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(reader_of(config.key).get(), nullptr, nullptr, passphrase),
      EVP_PKEY_free);
  if (!key || SSL_CTX_use_PrivateKey(context, key.get()) != 1 ||
      SSL_CTX_check_private_key(context) != 1)
    return invalid("the key cannot be read, or is not the certificate's");
  const auto authorities = certificates_in(config.client_ca);
  if (config.verifies_clients() && authorities.empty())
    return invalid("the client CA holds no certificate");
  for (const auto& authority : authorities) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get());
    SSL_CTX_add_client_CA(context, authority.get());
  }
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
  return done;
}

// The web config uses Go's names for cipher suites and curves. As in Go, the suites of TLS 1.3
// cannot be chosen.
Outcome choose_algorithms(SSL_CTX* context, const TlsConfig& config) {
  Strings ciphers;
  for (const std::string& suite : config.cipher_suites) {
    const std::string name = OPENSSL_cipher_name(suite.c_str());
    if (name == "(NONE)") return invalid("the cipher suite " + quote(suite) + " is not supported");
    if (!name.starts_with("TLS_")) ciphers.push_back(name);
  }
  Strings groups;
  for (const std::string& curve : config.curve_preferences)
    groups.push_back(curve.starts_with("CurveP") ? "P-" + curve.substr(6) : curve);
  Extras& extras = extras_of(context);
  extras.ciphers =
      config.cipher_suites.empty() ? "ECDHE+AESGCM:ECDHE+CHACHA20" : join(ciphers, ":");
  extras.groups = join(groups, ":");
  if (ciphers.empty() && !config.cipher_suites.empty() && config.min_version == "TLS12")
    return invalid("cipher_suites has none for TLS 1.2; set min_version to TLS13");
  if (!ciphers.empty() && SSL_CTX_set_cipher_list(context, extras.ciphers.c_str()) != 1)
    return invalid("none of cipher_suites can be used");
  return done;
}

int switch_context(SSL* session, int* /*alert*/, void* current) {
  const TlsContext context = (*static_cast<std::function<TlsContext()>*>(current))();
  const Extras& extras = extras_of(context.get());
  SSL_set_SSL_CTX(session, context.get());
  SSL_set_options(session, SSL_CTX_get_options(context.get()));
  SSL_set_verify(session, SSL_CTX_get_verify_mode(context.get()), judge_client);
  const bool is_set =
      SSL_set_min_proto_version(session, SSL_CTX_get_min_proto_version(context.get())) == 1 &&
      SSL_set_max_proto_version(session, SSL_CTX_get_max_proto_version(context.get())) == 1 &&
      (extras.ciphers.empty() || SSL_set_cipher_list(session, extras.ciphers.c_str()) == 1) &&
      (extras.groups.empty() || SSL_set1_groups_list(session, extras.groups.c_str()) == 1);
  return is_set ? SSL_CLIENT_HELLO_SUCCESS : SSL_CLIENT_HELLO_ERROR;
}

}  // namespace

Result<TlsContext> make_tls_context(const TlsConfig& config) {
  const TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) return failure("OpenSSL cannot be set up");
  SSL_CTX_set_ex_data(context.get(), extras_index(),
                      new Extras{.allowed_sans = config.client_allowed_sans,
                                 .verifies = config.verifies_clients()});
  SSL_CTX_set_min_proto_version(context.get(),
                                config.min_version == "TLS13" ? TLS1_3_VERSION : TLS1_2_VERSION);
  SSL_CTX_set_max_proto_version(context.get(),
                                config.max_version == "TLS13" ? TLS1_3_VERSION : TLS1_2_VERSION);
  if (config.prefer_server_cipher_suites)
    SSL_CTX_set_options(context.get(), SSL_OP_CIPHER_SERVER_PREFERENCE);
  if (config.client_auth_type != "NoClientCert")
    SSL_CTX_set_verify(
        context.get(),
        SSL_VERIFY_PEER | (config.requires_clients() ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
        judge_client);
  const Outcome outcome = use_certificates(context.get(), config).then([&](auto /*used*/) {
    return choose_algorithms(context.get(), config);
  });
  ERR_clear_error();
  if (!outcome) return outcome.error();
  return context;
}

TlsContext make_switching_context(std::function<TlsContext()>& current) {
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  // Sessions cannot be resumed, because a client could then still connect after its CA was removed.
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_client_hello_cb(context.get(), switch_context, &current);
  return context;
}

}  // namespace ibmedic
