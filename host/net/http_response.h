#pragma once

#include <string_view>

#include "host/net/https_client.h"

namespace ibmedic {

// A whole answer to HTTP/1.0, which has no chunks. A header that cannot be read counts as not sent.
Result<HttpsResponse> parse_http_response(std::string_view text);

}  // namespace ibmedic
