#pragma once

#include <functional>
#include <memory>

#include "exporter/http/web_config.h"

struct ssl_ctx_st;

namespace ibmedic {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

Result<TlsContext> make_tls_context(const TlsConfig& config);

// One for the listening socket, which hands each connection to the context of that moment.
// `current` must outlive it.
TlsContext make_switching_context(std::function<TlsContext()>& current);

}  // namespace ibmedic
