// The names, labels and values of node_exporter's InfiniBand collector, for existing dashboards.
#include <fmt/core.h>

#include <span>

#include "exporter/metrics/families.h"

namespace ibmedic {
namespace {

struct Alias {
  std::string_view file;
  std::string_view name;
  int unit = 1;
};

constexpr Alias counters[] = {
    {"excessive_buffer_overrun_errors", "excessive_buffer_overrun_errors_total"},
    {"link_downed", "link_downed_total"},
    {"link_error_recovery", "link_error_recovery_total"},
    {"local_link_integrity_errors", "local_link_integrity_errors_total"},
    {"multicast_rcv_packets", "multicast_packets_received_total"},
    {"multicast_xmit_packets", "multicast_packets_transmitted_total"},
    {"port_rcv_constraint_errors", "port_constraint_errors_received_total"},
    {"port_xmit_constraint_errors", "port_constraint_errors_transmitted_total"},
    {"port_rcv_data", "port_data_received_bytes_total", 4},
    {"port_xmit_data", "port_data_transmitted_bytes_total", 4},
    {"port_rcv_discards", "port_discards_received_total"},
    {"port_xmit_discards", "port_discards_transmitted_total"},
    {"port_rcv_errors", "port_errors_received_total"},
    {"port_rcv_packets", "port_packets_received_total"},
    {"port_xmit_packets", "port_packets_transmitted_total"},
    {"port_rcv_remote_physical_errors", "port_receive_remote_physical_errors_total"},
    {"port_rcv_switch_relay_errors", "port_receive_switch_relay_errors_total"},
    {"port_xmit_wait", "port_transmit_wait_total"},
    {"symbol_error", "symbol_error_total"},
    {"unicast_rcv_packets", "unicast_packets_received_total"},
    {"unicast_xmit_packets", "unicast_packets_transmitted_total"},
    {"VL15_dropped", "vl15_dropped_total"},
};

constexpr Alias extended_counters[] = {
    {"port_rcv_data_64", "legacy_data_received_bytes_total", 4},
    {"port_xmit_data_64", "legacy_data_transmitted_bytes_total", 4},
    {"port_multicast_rcv_packets", "legacy_multicast_packets_received_total"},
    {"port_multicast_xmit_packets", "legacy_multicast_packets_transmitted_total"},
    {"port_rcv_packets_64", "legacy_packets_received_total"},
    {"port_xmit_packets_64", "legacy_packets_transmitted_total"},
    {"port_unicast_rcv_packets", "legacy_unicast_packets_received_total"},
    {"port_unicast_xmit_packets", "legacy_unicast_packets_transmitted_total"},
};

constexpr Alias hardware_counters[] = {
    {"duplicate_request", "duplicate_requests_packets_total"},
    {"implied_nak_seq_err", "implied_nak_seq_errors_total"},
    {"local_ack_timeout_err", "local_ack_timeout_errors_total"},
    {"np_cnp_sent", "np_cnp_packets_sent_total"},
    {"np_ecn_marked_roce_packets", "np_ecn_marked_roce_packets_received_total"},
    {"out_of_buffer", "out_of_buffer_drops_total"},
    {"out_of_sequence", "out_of_sequence_packets_received_total"},
    {"packet_seq_err", "packet_sequence_errors_total"},
    {"req_cqe_error", "req_cqes_errors_total"},
    {"req_cqe_flush_error", "req_cqes_flush_errors_total"},
    {"req_remote_access_errors", "req_remote_access_errors_total"},
    {"req_remote_invalid_request", "req_remote_invalid_request_errors_total"},
    {"resp_cqe_error", "resp_cqes_errors_total"},
    {"resp_cqe_flush_error", "resp_cqes_flush_errors_total"},
    {"resp_local_length_error", "resp_local_length_errors_total"},
    {"resp_remote_access_errors", "resp_remote_access_errors_total"},
    {"rnr_nak_retry_err", "rnr_nak_retry_packets_received_total"},
    {"roce_adp_retrans_to", "roce_adp_retransmits_timeout_total"},
    {"roce_adp_retrans", "roce_adp_retransmits_total"},
    {"roce_slow_restart_cnps", "roce_slow_restart_cnps_total"},
    {"roce_slow_restart_trans", "roce_slow_restart_total"},
    {"roce_slow_restart", "roce_slow_restart_used_total"},
    {"rp_cnp_ignored", "rp_cnp_ignored_packets_received_total"},
    {"rp_cnp_handled", "rp_cnp_packets_handled_total"},
    {"rx_atomic_requests", "rx_atomic_requests_total"},
    {"rx_dct_connect", "rx_dct_connect_requests_total"},
    {"rx_icrc_encapsulated", "rx_icrc_encapsulated_errors_total"},
    {"rx_read_requests", "rx_read_requests_total"},
    {"rx_write_requests", "rx_write_requests_total"},
};

void add_aliases(const std::vector<LabelledPort>& ports, std::span<const Alias> aliases,
                 std::string_view directory, Reading<Counters> Port::*member, Exposition& out) {
  for (const Alias& alias : aliases) {
    auto family = out.counter(
        fmt::format("node_infiniband_{}", alias.name), {"device", "port"},
        fmt::format("{}/{}{}.", directory, alias.file, alias.unit == 1 ? "" : ", in bytes"));
    for (const auto& [device, number, port] : ports) {
      const auto value = (port.*member).or_empty().find(alias.file);
      if (value) family.add({device, number}, static_cast<double>(*value) * alias.unit);
    }
  }
}

}  // namespace

void add_node_exporter_metrics(const Snapshot& snapshot, Exposition& out) {
  auto info =
      out.gauge("node_infiniband_info", {"board_id", "device", "firmware_version", "hca_type"},
                "A device's identity.");
  for (const Device& device : snapshot.devices.or_empty()) {
    if (device.stuck_for) continue;
    info.add({device.board_id.or_empty(), device.name, device.firmware_version.or_empty(),
              device.hca_type.or_empty()},
             1);
  }

  const Labels labels{"device", "port"};
  const auto ports = labelled_ports(snapshot);
  auto state = out.gauge("node_infiniband_state_id", labels, "As ib_port_state_id.");
  auto physical =
      out.gauge("node_infiniband_physical_state_id", labels, "As ib_port_physical_state_id.");
  auto rate = out.gauge("node_infiniband_rate_bytes_per_second", labels,
                        "As ib_port_rate_bytes_per_second.");
  auto lifespan = out.gauge("node_infiniband_lifespan_seconds", labels,
                            "hw_counters/lifespan, not rounded down to whole seconds.");
  for (const auto& [device, number, port] : ports) {
    state.add({device, number}, port.state);
    physical.add({device, number}, port.physical_state);
    if (port.rate) rate.add({device, number}, port.rate->gbps * bytes_per_gigabit);
    if (const auto milliseconds = port.hardware_counters.or_empty().find("lifespan")) {
      lifespan.add({device, number}, static_cast<double>(*milliseconds) / 1000);
    }
  }
  add_aliases(ports, counters, "counters", &Port::counters, out);
  add_aliases(ports, extended_counters, "counters_ext", &Port::extended_counters, out);
  add_aliases(ports, hardware_counters, "hw_counters", &Port::hardware_counters, out);
}

}  // namespace ibmedic
