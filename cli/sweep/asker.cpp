#include "cli/sweep/asker.h"

#include <deque>

#include "host/rdma/mad_pipeline.h"

namespace ibmedic::sweep {
namespace {

bool is_worth_another_try(const Result<std::string>& answer) {
  return !answer && (answer.error().cause == Cause::timed_out || answer.error() == mad_busy());
}

}  // namespace

Result<std::string> Asker::within_deadline(Result<std::string> answer, bool was_shortened) {
  if (answer || answer.error().cause != Cause::timed_out || !was_shortened) return answer;
  has_run_out_ = true;
  return too_late();
}

Result<std::string> Asker::get(const MadQuery& query, Duration timeout) {
  const Duration left = pace_.time_left();
  if (left <= 0ms) return within_deadline(Error{Cause::timed_out}, true);
  ++progress_.queries;
  return within_deadline(port_.get(query, std::min(timeout, left)), left < timeout);
}

Result<std::string> Asker::ask(const MadQuery& query, int tries) {
  for (int tried = 1;; ++tried) {
    auto answer = get(query, pace_.fabric.timeout);
    if (tried >= tries || !is_worth_another_try(answer)) return answer;
  }
}

void Asker::ask_each(std::size_t count, const QueryOf& query_of, const Take& take, int tries) {
  auto* pipeline = dynamic_cast<MadPipeline*>(&port_);
  struct Flight {
    std::size_t index = 0;
    MadQuery query;
    int tried = 0;
    bool is_shortened = false;
    Result<MadPipeline::Ticket> ticket;
  };
  std::deque<Flight> flights;
  const auto send = [&](std::size_t index, const MadQuery& query, int tried) {
    const Duration left = pipeline == nullptr ? 0ms : pace_.time_left();
    if (left <= 0ms) return take(index, ask(query, tries - tried));
    ++progress_.queries;
    flights.push_back({index, query, tried + 1, left < pace_.fabric.timeout,
                       pipeline->send(query, std::min(pace_.fabric.timeout, left))});
  };
  for (std::size_t next = 0; next < count || !flights.empty();) {
    if (next < count && flights.size() < pace_.in_flight) {
      if (const auto query = query_of(next)) send(next, *query, 0);
      ++next;
      continue;
    }
    const Flight flight = std::move(flights.front());
    flights.pop_front();
    auto answer =
        within_deadline(flight.ticket ? pipeline->await(*flight.ticket) : flight.ticket.error(),
                        flight.is_shortened);
    if (flight.tried < tries && is_worth_another_try(answer)) {
      send(flight.index, flight.query, flight.tried);
    } else {
      take(flight.index, std::move(answer));
    }
  }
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
