#include "health/port_count.h"

#include <tuple>

namespace ibmedic {
namespace {

// The sizes of the boards, the largest first.
std::vector<int> ports_by_board(const KindTallies& kinds) {
  std::map<std::string, int> boards;
  for (const auto& [kind, tally] : kinds) boards[kind.board] += tally.accounted;
  std::vector<int> sizes;
  sizes.reserve(boards.size());
  for (const auto& [board, size] : boards) sizes.push_back(size);
  std::sort(sizes.rbegin(), sizes.rend());
  return sizes;
}

}  // namespace

PortKind kind_of(const SeenPort& seen) {
  return {seen.device.board_id.or_empty(), seen.connector()};
}

PortKind kind_of(const PortRecord& record) {
  return {record.board_id,
          record.number + (is_pci_address(record.card) ? record.card.back() - '0' : 0)};
}

std::map<PortKind, int> share_out(int count, const KindTallies& kinds) {
  std::vector<std::pair<PortKind, KindTally>> order(kinds.begin(), kinds.end());
  const auto sort_from = [&](auto first, auto merit) {
    std::stable_sort(first, order.end(), [&](const auto& one, const auto& other) {
      return merit(one.second) > merit(other.second);
    });
  };
  if (order.empty()) return {};
  sort_from(order.begin(), [&](const KindTally& tally) {
    return std::tuple(tally.size() == count, tally.size(), tally.gbps);
  });
  // A rail whose card was replaced by another board comes before a slower storage port.
  sort_from(order.begin() + 1, [gbps = order.front().second.gbps](const KindTally& tally) {
    return tally.gbps == gbps;
  });
  std::map<PortKind, int> shares;
  for (const auto& [kind, tally] : order) {
    shares[kind] = std::min(count, tally.size());
    count -= shares[kind];
  }
  return shares;
}

bool spans_boards(int count, const KindTallies& kinds) {
  const std::vector<int> sizes = ports_by_board(kinds);
  return sizes.size() > 1 && sizes.front() < count;
}

int borrowed_ports(int count, const KindTallies& kinds) {
  if (!spans_boards(count, kinds)) return 0;
  std::set<int> sums{0};
  for (const int size : ports_by_board(kinds)) {
    for (const int sum : std::set(sums)) sums.insert(sum + size);
  }
  return count - *std::prev(sums.upper_bound(count));
}

bool is_from_flat_baseline(const Node& node) {
  const Expectations& expect = node.expect;
  if (!expect.port_groups.empty() || !expect.rate_gbps) return false;
  std::set<std::string> boards;
  for (const Device& device : node.snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty()) {
      if (!port.active() || !expect.judges(port.link_layer.or_empty())) continue;
      if (port.rate.or_empty().gbps < *expect.rate_gbps) return false;
      boards.insert(device.board_id.or_empty());
    }
  }
  return std::all_of(boards.begin(), boards.end(),
                     [&](const std::string& board) { return expect.firmware.contains(board); });
}

int management_ports_in(int count, const Node& node, const KindTallies& kinds) {
  int all = 0;
  int active = 0;
  bool accepts_their_rate = false;
  for (const Device& device : node.snapshot.devices.or_empty()) {
    if (device.role == DeviceRole::fabric) continue;
    for (const Port& port : device.ports.or_empty()) {
      ++all;
      active += port.active() ? 1 : 0;
      accepts_their_rate |=
          node.expect.rate_gbps && *node.expect.rate_gbps <= port.rate.or_empty().gbps;
    }
  }
  int accounted = 0;
  int size = 0;
  for (const auto& [kind, tally] : kinds) {
    accounted += tally.accounted;
    size += tally.size();
  }
  // The fabric's ports, dead or alive, are enough to explain the count.
  if (all == 0 || (count <= size && !is_from_flat_baseline(node))) return 0;
  for (const int counted : {all, active}) {
    // Four rails beside a bridge are likelier the rest of eight than a whole node.
    if (count - counted >= accounted && (accepts_their_rate || count - counted > 4)) return counted;
  }
  return 0;
}

}  // namespace ibmedic
