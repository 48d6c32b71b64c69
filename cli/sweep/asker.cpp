#include "cli/sweep/asker.h"

#include <system_error>
#include <thread>

namespace ibmedic::sweep {

Result<std::string> Asker::get(const MadQuery& query, Duration timeout) {
  if (const Duration left = pace_.time_left(); left > 0ms) {
    ++progress_.queries;
    auto answer = port_.get(query, std::min(timeout, left));
    if (answer || answer.error().cause != Cause::timed_out || left >= timeout ||
        pace_.time_left() > 0ms)
      return answer;
  }
  has_run_out_ = true;
  return too_late();
}

Result<std::string> Asker::ask(const MadQuery& query, int tries) {
  for (int tried = 1;; ++tried) {
    auto answer = get(query, pace_.fabric.timeout);
    if (answer || tried >= tries ||
        (answer.error().cause != Cause::timed_out && answer.error() != mad_busy()))
      return answer;
  }
}

void Asker::for_each(std::size_t count, const std::function<void(std::size_t)>& task) const {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) task(index);
  };
  std::vector<std::thread> others;
  try {
    while (others.size() + 1 < std::min<std::size_t>(pace_.in_flight, count))
      others.emplace_back(work);
  } catch (const std::system_error&) {
    // With fewer threads it only takes longer.
  }
  work();
  for (std::thread& other : others) other.join();
}

MadQuery query_along(const Route& route, unsigned attribute, unsigned port) {
  return {
      .target = MadQuery::Target::neighbour, .attribute = attribute, .port = port, .onward = route};
}

MadQuery query_to(const Subnet& subnet, PortId id, unsigned attribute, unsigned port) {
  if (id == subnet.start) return {MadQuery::Target::own_port, attribute, port};
  return query_along(subnet.address_of(id).route, attribute, port);
}

}  // namespace ibmedic::sweep
