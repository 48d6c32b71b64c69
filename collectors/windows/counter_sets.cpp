#include "collectors/windows/counter_sets.h"

#include "model/counters.h"

namespace ibmedic {
namespace {

constexpr std::string_view activity = "RDMA Activity";
constexpr std::string_view ib_port = "WinOF-2 IB Port";
constexpr std::string_view traffic = "WinOF-2 Port Traffic";
constexpr std::string_view diagnostics = "WinOF-2 Diagnostics";
constexpr std::string_view old_traffic = "IB Adapter Traffic Counters";
constexpr std::string_view old_diagnostics = "IB Adapter Diagnostic Counters";

// The traffic counters of the set "WinOF-2 IB Port" are left out, since they have only 32 bits and
// their unit is not documented.
constexpr CounterMapping mappings[] = {
    {traffic, "Bytes Sent", "port_xmit_data"},
    {traffic, "Bytes Received", "port_rcv_data"},
    {traffic, "Packets Sent", "port_xmit_packets"},
    {traffic, "Packets Received", "port_rcv_packets"},
    {traffic, "Packets Received Symbol Error", "rx_symbol_error_packets"},
    {traffic, "Packets Received Bad CRC Error", "rx_bad_crc_packets"},
    {ib_port, "Symbol Error", "symbol_error"},
    {ib_port, "Link Error Recovery Counter", "link_error_recovery"},
    {ib_port, "Link Downed", "link_downed"},
    {ib_port, "Local Link Integrity Errors", "local_link_integrity_errors"},
    {ib_port, "Port Receive Errors", "port_rcv_errors"},
    {ib_port, "Port Receive Remote Physical Errors", "port_rcv_remote_physical_errors"},
    {ib_port, "Port Receive Switch Relay Errors", "port_rcv_switch_relay_errors"},
    {ib_port, "Port Receive Constraint Errors", "port_rcv_constraint_errors"},
    {ib_port, "Port Xmit Constraint Errors", "port_xmit_constraint_errors"},
    {ib_port, "Port Xmit Discards", "port_xmit_discards"},
    {ib_port, "Port Xmit Wait", "port_xmit_wait"},
    {ib_port, "VL15 Dropped", "VL15_dropped"},
    {diagnostics, "Link State Change Down Events", "link_down_events"},
    {diagnostics, "Reset Requests", "reset_requests"},
    {diagnostics, "Transmission Engine Hang Events", "tx_hang_events"},
    {diagnostics, "CQ Overflow", "cq_overflow"},
    {diagnostics, "Requester CQEs with Error", "req_cqe_error"},
    {diagnostics, "Responder CQEs with Error", "resp_cqe_error"},
    {diagnostics, "Requester Timeout Received", "local_ack_timeout_err"},
    {diagnostics, "Requester Retry Exceeded Errors", "req_transport_retries_exceeded"},
    {diagnostics, "Requester RNR NAK", "rnr_nak_retry_err"},
    {diagnostics, "Requester Out of Order Sequence NAK", "packet_seq_err"},
    {diagnostics, "Responder Out of Order Sequence Received", "out_of_sequence"},
    {diagnostics, "Responder Duplicate Request Received", "duplicate_request"},
    {diagnostics, "Requester Remote Access Errors", "req_remote_access_errors"},
    {diagnostics, "Responder Remote Access Errors", "resp_remote_access_errors"},
    {old_traffic, "Bytes Sent", "port_xmit_data"},
    {old_traffic, "Bytes Received", "port_rcv_data"},
    {old_traffic, "Packets Sent", "port_xmit_packets"},
    {old_traffic, "Packets Received", "port_rcv_packets"},
    {old_traffic, "Packets Received Errors", "port_rcv_errors"},
    {old_traffic, "Packets Received Discarded", "port_rcv_discards"},
    {old_traffic, "Packets Outbound Discarded", "port_xmit_discards"},
    {old_traffic, "Packets Received Symbol Error", "rx_symbol_error_packets"},
    {old_traffic, "Packets Received Bad CRC Error", "rx_bad_crc_packets"},
    {old_diagnostics, "CQ Overflows", "cq_overflow"},
    {old_diagnostics, "Requester CQE Errors", "req_cqe_error"},
    {old_diagnostics, "Responder CQE Errors", "resp_cqe_error"},
    {old_diagnostics, "Requester Timeout Received", "local_ack_timeout_err"},
    {old_diagnostics, "Requester Transport Retries Exceeded Errors",
     "req_transport_retries_exceeded"},
    {old_diagnostics, "Requester RNR NAK", "rnr_nak_retry_err"},
};

// Only the end of a set's name is compared, since the company's name in front of it varies.
const windows::CounterSets::Set* find_set(const windows::CounterSets& sets,
                                          std::string_view wanted) {
  const std::string ending = loose_name(wanted);
  for (const auto& [name, set] : sets.all) {
    if (loose_name(name).ends_with(ending)) return &set;
  }
  return nullptr;
}

Counts by_loose_name(const Counts* instance) {
  Counts values;
  for (const auto& [name, value] : instance != nullptr ? *instance : Counts())
    values[loose_name(name)] = value;
  return values;
}

}  // namespace

std::span<const CounterMapping> counter_mappings() { return mappings; }

const Counts* instance_in(const windows::CounterSets& sets, std::string_view set,
                          const std::string& description) {
  const auto* found = find_set(sets, set);
  if (found == nullptr) return nullptr;
  // A counter instance is named after its adapter's description, with "_" in place of "#" and "/".
  const auto plain = [](std::string name) {
    std::erase(name, '/');
    return loose_name(name);
  };
  for (const auto& [name, counts] : found->instances) {
    if (plain(name) == plain(description)) return &counts;
  }
  return nullptr;
}

void take_counters(const windows::CounterSets& sets, const std::string& description, Port& port) {
  port.counter_source = CounterSource::pdh;
  // WinOF has no "IB Port" set, and keeps its error counters in 64 bits, so they never saturate.
  port.wide_errors = instance_in(sets, ib_port, description) == nullptr;
  std::string_view set;
  Counts values;
  for (const CounterMapping& mapping : mappings) {
    if (std::exchange(set, mapping.set) != mapping.set)
      values = by_loose_name(instance_in(sets, set, description));
    const auto value = values.find(loose_name(mapping.counter));
    if (value == values.end()) continue;
    const StandardCounter* standard = find_standard_counter(mapping.file);
    auto& counters = standard != nullptr ? port.counters : port.hardware_counters;
    if (!counters) counters = Counters();
    if (!counters->find(mapping.file))
      counters->values.push_back(
          {std::string(mapping.file), value->second / (standard != nullptr ? standard->unit : 1)});
  }
}

PerformanceCounters overview_of(const windows::CounterSets& sets) {
  PerformanceCounters overview;
  for (const auto set : {activity, ib_port, traffic, diagnostics, old_traffic, old_diagnostics}) {
    const auto* found = find_set(sets, set);
    // A set that could not be read is left out, since it is not known whether it exists.
    if (found == nullptr || found->error.empty()) overview.sets.emplace(set, found != nullptr);
    if (found == nullptr || set != activity) continue;
    for (const auto& [name, counts] : found->instances) {
      if (name != "_Total") overview.rdma_activity[printable_name(name)] = by_loose_name(&counts);
    }
  }
  return overview;
}

}  // namespace ibmedic
