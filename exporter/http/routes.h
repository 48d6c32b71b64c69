#pragma once

#include <atomic>
#include <mutex>

#include "agent/agent.h"
#include "agent/timeline/timeline.h"
#include "exporter/http/message.h"
#include "exporter/metrics/exposition.h"

namespace ibmedic {

// No route starts or changes a remedy.
class Routes {
 public:
  explicit Routes(Agent& agent) : agent_(agent), timeline_(agent.options()) {}

  Response answer(const Request& request);

 private:
  std::shared_ptr<const Report> report_for(const Request& request);
  Response metrics(const Request& request);
  Response events(const Request& request);
  Response page(const Request& request);
  Response reload(const Request& request);

  Agent& agent_;
  TimelineReader timeline_;
  // One request at a time holds a copy of the timeline, which bounds the memory.
  std::mutex reading_timeline_;
  std::atomic<int> scrapes_{0};
  std::mutex rendering_;
  Exposition exposition_;
};

// How long a collection may take, so that the answer still reaches a scraper with this timeout.
Duration collection_timeout(const std::string& scrape_timeout_header, Duration longest);

}  // namespace ibmedic
