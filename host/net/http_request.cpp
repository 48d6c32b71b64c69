#include "host/net/http_request.h"

#include "host/net/http_batch.h"

namespace ibmedic {

Result<HttpResponse> send_request(const HttpRequest& request) {
  Result<HttpResponse> outcome;
  send_requests({&request, 1}, [&](std::size_t /*index*/, Result<HttpResponse> response) {
    outcome = std::move(response);
  });
  return outcome;
}

}  // namespace ibmedic
