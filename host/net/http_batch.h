#pragma once

#include <functional>
#include <span>

#include "host/net/http_request.h"

namespace ibmedic {

using TakeResponse = std::function<void(std::size_t index, Result<HttpResponse> response)>;

// Sends the requests at once from the calling thread, and hands over one outcome for each as it
// comes. Their timeouts all count from this call. Those that find no free socket wait for one, in
// order. If the answers under way hold more than 32 MiB together, the largest is given up.
void send_requests(std::span<const HttpRequest> requests, const TakeResponse& take);

}  // namespace ibmedic
