#include "model/counters.h"

namespace ibmedic {
namespace {

// Data counters count four-byte words, whatever the link's width.
constexpr StandardCounter counter_table[] = {
    {"port_xmit_data", "port_xmit_data_64", "ib_port_transmit_bytes_total", 64, 4, "Bytes sent"},
    {"port_rcv_data", "port_rcv_data_64", "ib_port_receive_bytes_total", 64, 4, "Bytes received"},
    {"port_xmit_packets", "port_xmit_packets_64", "ib_port_transmit_packets_total", 64, 1,
     "Packets sent"},
    {"port_rcv_packets", "port_rcv_packets_64", "ib_port_receive_packets_total", 64, 1,
     "Packets received"},
    {"unicast_xmit_packets", "port_unicast_xmit_packets", "ib_port_transmit_unicast_packets_total",
     64, 1, "Unicast packets sent"},
    {"unicast_rcv_packets", "port_unicast_rcv_packets", "ib_port_receive_unicast_packets_total", 64,
     1, "Unicast packets received"},
    {"multicast_xmit_packets", "port_multicast_xmit_packets",
     "ib_port_transmit_multicast_packets_total", 64, 1, "Multicast packets sent"},
    {"multicast_rcv_packets", "port_multicast_rcv_packets",
     "ib_port_receive_multicast_packets_total", 64, 1, "Multicast packets received"},
    {"port_xmit_wait", "", "ib_port_transmit_wait_total", 32, 1,
     "Device ticks in which the port had data to send and could not"},
    {"symbol_error", "", "", 16, 1, "Bit errors on a lane that error correction did not mend"},
    {"link_error_recovery", "", "", 8, 1, "Times the link retrained and stayed up"},
    {"link_downed", "", "", 8, 1, "Times the link failed to retrain and went down"},
    {"port_rcv_errors", "", "", 16, 1, "Packets that arrived damaged"},
    {"port_rcv_remote_physical_errors", "", "", 16, 1,
     "Packets that an earlier hop marked as damaged"},
    {"port_rcv_switch_relay_errors", "", "", 16, 1, "Packets that could not be forwarded"},
    {"port_rcv_discards", "", "", 64, 1, "Packets dropped on arrival"},
    {"port_xmit_discards", "", "", 16, 1, "Packets dropped because the port was down or congested"},
    {"port_xmit_constraint_errors", "", "", 8, 1,
     "Packets not sent because a partition forbids it"},
    {"port_rcv_constraint_errors", "", "", 8, 1,
     "Packets refused because a partition forbids them"},
    {"local_link_integrity_errors", "", "", 4, 1,
     "Times that physical errors passed the port's threshold"},
    {"excessive_buffer_overrun_errors", "", "", 4, 1,
     "Times that the receive buffer kept overrunning"},
    {"VL15_dropped", "", "", 16, 1, "Management packets dropped for lack of buffers"},
};

}  // namespace

std::span<const StandardCounter> standard_counters() { return counter_table; }

const StandardCounter* find_standard_counter(std::string_view file) {
  for (const StandardCounter& counter : counter_table) {
    if (counter.file == file) return &counter;
  }
  return nullptr;
}

std::optional<std::uint64_t> value_of(const StandardCounter& counter, const Port& port) {
  // If the 64-bit file cannot be read, the 32-bit one is not used in its place, because the series
  // would jump between the two.
  if (!counter.extended_file.empty() && !port.extended_counters.absent()) {
    const Counters& extended = port.extended_counters.or_empty();
    if (const auto value = extended.find(counter.extended_file)) return value;
    if (!port.extended_counters || contains(extended.unreadable, counter.extended_file)) return {};
  }
  return port.counters.or_empty().find(counter.file);
}

std::optional<double> amount_of(const StandardCounter& counter, const Port& port) {
  constexpr std::pair<std::string_view, std::string_view> hardware_files[] = {
      {"port_xmit_data", "tx_bytes"},
      {"port_rcv_data", "rx_bytes"},
      {"port_xmit_packets", "tx_pkts"},
      {"port_rcv_packets", "rx_pkts"}};
  if (const auto value = value_of(counter, port)) return static_cast<double>(*value) * counter.unit;
  if (!port.counters.absent() || port.counter_source != CounterSource::sysfs) return {};
  for (const auto& [standard, file] : hardware_files) {
    if (standard == counter.file) return port.hardware_counters.or_empty().find(file);
  }
  return {};
}

bool is_saturated(const StandardCounter& counter, const Port& port) {
  if (port.wide_errors) return false;
  if (counter.bits < 64) return value_of(counter, port) == counter.maximum();
  // A port without the extended attribute, which brings the unicast counters, has only 32 bits
  // for its traffic.
  return !counter.is_error() && value_of(counter, port) == 0xffff'ffff &&
         port.extended_counters.absent() && !port.counters.or_empty().find("unicast_xmit_packets");
}

}  // namespace ibmedic
