#include "host/net/tls_client.h"

#include <openssl/evp.h>
#include <openssl/ssl.h>

namespace ibmedic {

// OpenSSL must not tear itself down at exit, since a lookup that was left behind may still use it.
void prepare_openssl() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

Result<TlsClient> make_tls_client(const TlsSettings& settings) {
  prepare_openssl();
  const TlsClient client{{SSL_CTX_new(TLS_client_method()), SSL_CTX_free}, settings.server_name};
  SSL_CTX* const context = client.context.get();
  if (context == nullptr) return failure("OpenSSL cannot start");
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // OpenSSL would otherwise ask the terminal for the passphrase of a key.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_load_verify_locations(context, settings.ca_file.c_str(), nullptr) != 1)
    return failure(settings.ca_file + " holds no certificate");
  if (settings.cert_file.empty()) return client;
  if (SSL_CTX_use_certificate_chain_file(context, settings.cert_file.c_str()) != 1)
    return failure(settings.cert_file + " holds no certificate");
  if (SSL_CTX_use_PrivateKey_file(context, settings.key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return failure(settings.key_file + " holds no key for " + settings.cert_file +
                   ", or the key has a passphrase");
  }
  return client;
}

std::string basic_authorization(const std::string& user, const std::string& password) {
  const std::string plain = user + ":" + password;
  std::string encoded(plain.size() / 3 * 4 + 5, '\0');
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(plain.data()),
                                 static_cast<int>(plain.size())));
  return "Authorization: Basic " + encoded;
}

}  // namespace ibmedic
