#pragma once

#include <future>
#include <map>
#include <memory>
#include <string>

#include "base/result.h"

namespace ibmedic {

struct ServerAddresses {
  std::string host;            // without its port and brackets
  std::shared_ptr<void> list;  // OpenSSL's BIO_ADDRINFO
};

// Looking up a name cannot be interrupted, so it is done by a few threads that can be left behind.
class NameLookup {
 public:
  using Answer = std::shared_future<Result<ServerAddresses>>;

  NameLookup();
  NameLookup(const NameLookup&) = delete;
  NameLookup& operator=(const NameLookup&) = delete;
  ~NameLookup();

  // Takes "host:port" or "[address]:port". The answer for a numeric address is ready at once.
  Answer start(const std::string& server);

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
  std::map<std::string, Answer> answers_;
};

}  // namespace ibmedic
