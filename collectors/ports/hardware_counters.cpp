#include "collectors/ports/hardware_counters.h"

#include <fmt/core.h>

#include "collectors/kernel_query.h"
#include "host/rdma/netlink.h"

namespace ibmedic {

HardwareCounters::HardwareCounters(Attributes& port_directory, std::string device, unsigned port)
    : files_(port_directory.files()),
      device_(std::move(device)),
      port_(port),
      directory_(port_directory, "hw_counters"),
      settings_(port_directory, "hw_counters", {"lifespan"}) {}

Reading<Counts> HardwareCounters::ask_netlink() {
  if (!index_) {
    const Counts indexes = read_rdma_indexes().or_empty();
    const auto found = indexes.find(device_);
    if (found == indexes.end()) return {};
    index_ = found->second;
  }
  auto counts = read_rdma_statistics(device_, *index_, port_);
  if (!counts) index_.reset();
  return counts;
}

void HardwareCounters::update(const Round& round, Reading<Counters>& counters) {
  if (!round.settings->runs("rdma_netlink") || (!retry_.due(round, 5min) && !answers_))
    return directory_.update(round, counters);
  const auto counts =
      ask_rdma(files_.host(), round, fmt::format("statistics {}:{}", device_, port_),
               [&] { return ask_netlink(); });
  answers_ = !counts.or_empty().empty() && counts->size() <= CounterDirectory::file_limit;
  if (!answers_) return directory_.update(round, counters);
  settings_.update(round, counters);
  if (!counters) counters = Counters();
  for (const auto& [name, value] : *counts) counters->values.push_back({name, value});
}

}  // namespace ibmedic
