#pragma once

#include <memory>
#include <string>

#include "base/result.h"

struct ssl_ctx_st;

namespace ibmedic {

// The server must have a certificate for its name or address, from an authority in `ca_file`.
struct TlsSettings {
  std::string ca_file;
  std::string cert_file;  // The client's certificate, if it has one.
  std::string key_file;
  std::string server_name;  // If it is set, the certificate must be for this name instead.
};

// Any number of connections can share one, so that the files are read once.
struct TlsClient {
  std::shared_ptr<ssl_ctx_st> context;
  std::string server_name;
};

Result<TlsClient> make_tls_client(const TlsSettings& settings);

// Call before any other use of OpenSSL as a client.
void prepare_openssl();

// Gives the header of basic authentication, as "Name: value".
std::string basic_authorization(const std::string& user, const std::string& password);

}  // namespace ibmedic
