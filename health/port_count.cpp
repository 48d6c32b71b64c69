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

// A twin goes with its card, so its planes are counted for each card that the count implies.
int plane_ports_in(int count, const Node& node, const KindTallies& kinds) {
  const auto& devices = node.snapshot.devices.or_empty();
  const auto twin = std::find_if(devices.begin(), devices.end(), [](const Device& device) {
    return device.role == DeviceRole::subnet_management && device.ports;
  });
  if (twin == devices.end()) return 0;
  int cards = 0;
  for (const auto& [kind, tally] : kinds)
    twin->board_id.is(kind.board) ? cards += tally.accounted : count -= tally.accounted;
  const int planes = static_cast<int>(twin->ports->size());
  const int implied = count / (1 + planes);
  return implied >= cards ? implied * planes : 0;
}

}  // namespace

PortKind kind_of(const SeenPort& seen) {
  return {seen.device.board_id.or_empty(), seen.connector()};
}

PortKind kind_of(const PortRecord& record) {
  return {record.board_id, connector_at(record.card, record.number)};
}

std::vector<PortKind> kinds_meant_by(int count, const KindTallies& kinds) {
  const auto merit = [&](const KindTally& tally) {
    return std::tuple(tally.size() == count, tally.size(), tally.gbps);
  };
  const auto likeliest = std::max_element(
      kinds.begin(), kinds.end(),
      [&](const auto& one, const auto& other) { return merit(one.second) < merit(other.second); });
  std::vector<PortKind> meant;
  for (const auto& [kind, tally] : kinds) {
    if (tally.size() >= count && tally.gbps >= likeliest->second.gbps) meant.push_back(kind);
  }
  return meant;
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
  std::map<std::string, double> fastest;  // by board
  for (const Device& device : node.snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty()) {
      if (!port.active() || !expect.judges(port.link_layer.or_empty())) continue;
      double& gbps = fastest[device.board_id.or_empty()];
      gbps = std::max(gbps, port.rate.or_empty().gbps);
    }
  }
  return std::all_of(fastest.begin(), fastest.end(), [&](const auto& board) {
    return expect.firmware.contains(board.first) && board.second >= *expect.rate_gbps;
  });
}

int management_ports_in(int count, const Node& node, const KindTallies& kinds) {
  int all = 0;
  int active = 0;
  bool accepts_their_rate = false;
  for (const Device& device : node.snapshot.devices.or_empty()) {
    if (device.role != DeviceRole::switch_management) continue;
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
  if (count <= size && !is_from_flat_baseline(node)) return 0;
  for (const int counted : {all, active}) {
    // Four rails beside a bridge are likelier the rest of eight than a whole node.
    if (count - counted >= accounted && (accepts_their_rate || count - counted > 4))
      return counted + plane_ports_in(count - counted, node, kinds);
  }
  return plane_ports_in(count, node, kinds);
}

}  // namespace ibmedic
