#pragma once

#include <functional>
#include <memory>

#include "exporter/http/web_config.h"

struct ssl_ctx_st;

namespace ibmedic {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

Result<TlsContext> make_tls_context(const TlsConfig& config);

// Makes the context for the listening socket. It hands each new connection to the context that
// `current` returns at that moment, so certificates can change without a restart. `current` must
// outlive it.
TlsContext make_switching_context(std::function<TlsContext()>& current);

}  // namespace ibmedic
