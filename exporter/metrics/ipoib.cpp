#include "exporter/metrics/families.h"

namespace ibmedic {
namespace {

struct Statistic {
  std::string_view file;
  std::string_view metric;
};

constexpr Statistic statistics[] = {
    {"tx_bytes", "ib_ipoib_transmit_bytes_total"},
    {"rx_bytes", "ib_ipoib_receive_bytes_total"},
    {"tx_packets", "ib_ipoib_transmit_packets_total"},
    {"rx_packets", "ib_ipoib_receive_packets_total"},
    {"tx_errors", "ib_ipoib_transmit_errors_total"},
    {"rx_errors", "ib_ipoib_receive_errors_total"},
    {"tx_dropped", "ib_ipoib_transmit_drops_total"},
    {"rx_dropped", "ib_ipoib_receive_drops_total"},
};

std::string port_label(const IpoibInterface& interface) {
  return interface.device.empty() ? "" : std::to_string(interface.port);
}

}  // namespace

void add_ipoib_metrics(const Snapshot& snapshot, Exposition& out) {
  const Labels labels{"interface", "device", "port"};
  auto info = out.gauge("ib_ipoib_info", {"interface", "device", "port", "mode", "pkey", "parent"},
                        "An IPoIB interface's settings. Only a child interface has a parent.");
  auto up = out.gauge("ib_ipoib_up", labels, "1 if the interface is up and has a carrier.");
  auto changes =
      out.counter("ib_ipoib_carrier_changes_total", labels, "Times the carrier came or went.");
  auto mtu = out.gauge("ib_ipoib_mtu_bytes", labels, "The interface's MTU.");
  auto address = out.gauge("ib_ipoib_address_info", {"interface", "device", "port", "address"},
                           "Each IP address, with its prefix length.");
  for (const IpoibInterface& interface : snapshot.ipoib.or_empty()) {
    const std::string port = port_label(interface);
    if (interface.stuck) continue;
    info.add({interface.name, interface.device, port, interface.mode.or_empty(),
              interface.pkey ? pkey_text(*interface.pkey) : "", interface.parent.or_empty()},
             1);
    up.add({interface.name, interface.device, port}, interface.up());
    changes.add({interface.name, interface.device, port}, interface.carrier_changes);
    mtu.add({interface.name, interface.device, port}, interface.mtu);
    for (const Address& assigned : interface.addresses.or_empty()) {
      if (!assigned.ip.empty())
        address.mark({interface.name, interface.device, port, assigned.text()});
    }
  }
  for (const Statistic& statistic : statistics) {
    auto family = out.pieced_family({statistic.metric}, MetricType::counter, labels,
                                    {"The interface's statistics/", statistic.file, "."});
    for (const IpoibInterface& interface : snapshot.ipoib.or_empty()) {
      family.add({interface.name, interface.device, port_label(interface)},
                 interface.statistics.or_empty().find(statistic.file));
    }
  }
}

}  // namespace ibmedic
