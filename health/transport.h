#pragma once

#include <string_view>

// What `transport_errors` and the history share.
namespace ibmedic {

// A connection has given up on its peer. These are the names of mlx5, mlx4, rxe and bnxt_re.
constexpr std::string_view exceeded_retry_counters[] = {
    "req_transport_retries_exceeded", "sq_num_tree", "retry_exceeded_err", "max_retry_exceeded"};
// A peer has answered that a job's memory or queue is gone, so the path to it works.
constexpr std::string_view peer_refusal_counters[] = {"req_remote_access_errors",
                                                      "req_remote_invalid_request"};
// Packets were lost or damaged on the way. Their limits are those of `link_errors`.
constexpr std::string_view lost_packet_counters[] = {"packet_seq_err", "implied_nak_seq_err",
                                                     "rx_icrc_encapsulated"};
// The track of the looks that found a holder of the card gone.
constexpr const char* ended_holders = "ended_holders";

}  // namespace ibmedic
