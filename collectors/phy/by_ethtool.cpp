#include "collectors/phy/by_ethtool.h"

#include <fmt/core.h>

#include "collectors/phy/module_eeprom.h"

namespace ibmedic {
namespace {

CableObstacle obstacle_for(const Error& error) {
  if (error.cause == Cause::absent) return CableObstacle::unsupported;
  return error.cause == Cause::denied ? CableObstacle::no_access : CableObstacle::no_answer;
}

template <class T, class Read>
std::optional<T> ask_driver(const EthtoolTask& task, CableBackoff& backoff, CableEnd& end,
                            Read read) {
  if (!backoff.is_backing_off(task.now, task.interval)) {
    Result<T> value = read();
    if (value) {
      backoff.end();
      return std::move(*value);
    }
    backoff.begin(task.now, obstacle_for(value.error()), printable(value.error().message, 256));
  }
  if (end.reason.empty()) {
    end.obstacle = backoff.obstacle;
    end.reason = backoff.reason;
  }
  // A missing permission starts no backoff, since another process may have it, and the kernel
  // refuses without asking the card.
  if (backoff.obstacle == CableObstacle::no_access) backoff = {};
  return std::nullopt;
}

}  // namespace

std::optional<BitErrorCounts> counts_from_ethtool(const Counts& statistics) {
  const auto find = [&](const std::string& name) -> std::optional<std::uint64_t> {
    const auto found = statistics.find(name);
    if (found == statistics.end() || found->second == UINT64_MAX) return std::nullopt;
    return found->second;
  };
  BitErrorCounts counts{.bits = find("rx_bits_phy"),
                        .corrected = find("rx_corrected_bits_phy"),
                        .symbol = find("rx_pcs_symbol_err_phy"),
                        .link_downs = find("link_down_events_phy")};
  while (counts.raw.size() < lane_limit) {
    const auto errors = find(fmt::format("rx_err_lane_{}_phy", counts.raw.size()));
    if (!errors) break;
    counts.raw.push_back(*errors);
  }
  // A link that is up has always received bits. Zero means that the firmware did not answer the
  // driver.
  if (counts.bits == 0U || (!counts.symbol && !counts.corrected)) return std::nullopt;
  return counts;
}

CableEnd read_by_ethtool(const EthtoolTask& task, CableBackoffs& backoffs) {
  const std::string shown = printable(task.interface);
  const auto index =
      task.host.read("/sys/class/net/" + task.interface + "/ifindex").then(parse_decimal);
  if (!index)
    return {.obstacle = CableObstacle::no_access, .reason = printable(index.error().message, 256)};
  const auto number = static_cast<unsigned>(*index);

  CableEnd end{.is_by_ethtool = true};
  bool is_foreign = false;
  end.counts = ask_driver<BitErrorCounts>(
      task, backoffs["ethtool statistics"], end, [&]() -> Result<BitErrorCounts> {
        const auto statistics = read_ethtool_statistics(number, task.interface, "_phy");
        is_foreign = !statistics && statistics.error().cause == Cause::denied;
        if (statistics.failed()) return statistics.error();
        if (auto counts = counts_from_ethtool(statistics.or_empty())) return std::move(*counts);
        return Error{Cause::absent, "the driver of " + shown + " counts no bit errors"};
      });
  // In another network namespace that index would be another interface's.
  if (task.has_module_pages && !is_foreign) {
    end.module = ask_driver<CableModule>(task, backoffs["ethtool module"], end, [&] {
      auto module = find_module_of_interface(task.host, number);
      if (!module) module = module.error().within("the module of " + shown);
      return module;
    });
  }
  if (end.counts || end.module) end.obstacle = CableObstacle::none;
  return end;
}

}  // namespace ibmedic
