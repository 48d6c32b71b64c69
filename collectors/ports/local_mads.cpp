#include "collectors/ports/local_mads.h"

#include <fmt/core.h>

#include "collectors/kernel_query.h"
#include "collectors/ports/sysfs_values.h"

namespace ibmedic {

LocalMads::LocalMads(Files& files, std::string device, unsigned number)
    : files_(files), device_(std::move(device)), number_(number) {}

Outcome LocalMads::open(const Round& round) {
  if (port_) return done;
  auto claim = round.rdma->claim();
  if (!claim) return claim.error();
  auto port = files_.host().open_mad_port(device_, number_);
  if (!port) return port.error();
  claim_ = std::move(*claim);
  port_ = std::move(*port);
  return done;
}

void LocalMads::close() {
  port_.reset();
  claim_.reset();
}

void LocalMads::forget_failures() { counters_rest_ = {}; }

// A virtual port can share its LID with others, and the kernel then rejects an address that has no
// GID. Nothing in sysfs says so, so the first rejection is how it is found out.
Result<std::string> LocalMads::send(MadQuery query) {
  if (query.target != MadQuery::Target::counters_at_lid) return port_->get(query, timeout);
  // A failure forgets the GID, since a new subnet manager can give the port another prefix.
  query.gid = std::exchange(own_gid_, std::nullopt);
  auto answer = port_->get(query, timeout);
  if (!answer && !query.gid && answer.error() == mad_rejected()) {
    const auto gid = files_.parse(
        fmt::format("/sys/class/infiniband/{}/ports/{}/gids/0", device_, number_), parse_gid);
    if (!gid) return answer;
    query.gid = *gid;
    answer = port_->get(query, timeout);
  }
  if (answer) own_gid_ = query.gid;
  if (answer || !query.gid || answer.error() == mad_rejected()) return answer;
  return answer.error().within("the port demands a global route header, and with one");
}

Result<std::string> LocalMads::get(const Round& round, const MadQuery& query, Rest& rest) {
  if (round.now.steady < rest.until) return rest.error;
  if (const Outcome opened = open(round); !opened) return opened.error();
  const Duration asked_at = files_.host().now().steady;
  auto answer = send(query);
  const bool lost_at_no_cost = !answer && answer.error().cause == Cause::timed_out &&
                               files_.host().now().steady - asked_at < timeout / 2;
  if (answer) {
    rest = {};
  } else if (!lost_at_no_cost) {
    const Duration first = round.settings->fabric.interval / 2;
    rest.length = std::clamp(rest.length * 2, first, first * 2 * FabricSettings::back_off);
    rest = {answer.error(), round.now.steady + rest.length, rest.length};
  }
  return answer;
}

Reading<PortStatus> LocalMads::read_status(const Round& round) {
  if (round.now.steady < status_rest_.until) return {};
  return ask_kernel(files_.host(), fmt::format("port {}:{}", device_, number_), [&] {
    return get(round, {MadQuery::Target::own_port, attribute::port_info, number_}, status_rest_)
        .then([](const std::string& bytes) { return Result(parse_port_info(bytes, bytes)); });
  });
}

Reading<AgentCounters> LocalMads::read_counters(const Round& round, const Device& device,
                                                const Port& port) {
  if (!port.active() || port.lid.value_or(0) == 0) return {};
  const auto ask = [&](unsigned wanted) {
    return get(
        round,
        {MadQuery::Target::counters_at_lid, wanted, number_, *port.lid, default_pkey_index(port)},
        counters_rest_);
  };
  const std::string topic = fmt::format("the counters of {}:{} by MAD", device_, number_);
  auto counters = ask_kernel(files_.host(), topic, [&]() -> Result<AgentCounters> {
    if (!abilities_) {
      const auto bytes = ask(attribute::class_port_info);
      if (!bytes) return bytes.error();
      abilities_ = parse_class_port_info(*bytes);
      // mlx5_ib fills PortXmitWait, and leaves it out of the capabilities that it claims.
      abilities_->transmit_wait |= device.driver.is("mlx5_core");
    }
    return read_agent_counters(ask, *abilities_, false);
  });
  if (counters || counters.error().message.empty()) return counters;
  if (counters.absent()) files_.remark(counters.error().within(topic).message);
  return files_.noted(Reading<AgentCounters>(counters.error().within(topic)));
}

}  // namespace ibmedic
