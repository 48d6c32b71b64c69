#include "health/settings.h"

#include "health/checks/list.h"

namespace ibmedic {

std::span<const ErrorRule> error_rules() {
  static constexpr ErrorRule rules[] = {
      {"link_error_recovery", 3, false, "A sound link does not retrain; one time may be a knock."},
      {"port_rcv_errors", 100, false,
       "Each costs a retransmission. About what a bit error rate of 1e-12 gives at 200 Gb/s."},
      {"local_link_integrity_errors", 1, false, "It counts only when errors come in bursts."},
      {"excessive_buffer_overrun_errors", 1, false, "Flow control should make it impossible."},
      {"port_xmit_discards", 60000, false, "100 a second. Fewer is congestion, not the link."},
      {"local_ack_timeout_err", 600, true, "One a second; a peer that dies causes fewer."},
      {"packet_seq_err", 600, true, "One lost packet a second."},
      {"implied_nak_seq_err", 600, true, "One lost packet a second."},
      {"req_transport_retries_exceeded", 100, true,
       "Each ends a connection; a job that is killed ends a few."},
      {"rx_icrc_encapsulated", 100, true, "Damaged packets, as `port_rcv_errors`."},
  };
  return rules;
}

HealthSettings::HealthSettings() {
  for (const Check& check : all_checks()) checks[std::string(check.id)].severity = check.severity;
  for (const ErrorRule& rule : error_rules())
    thresholds.error_limits.emplace(rule.counter, rule.limit);
}

}  // namespace ibmedic
