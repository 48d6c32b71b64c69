#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/cable.h"

// Decodes the answers to host/rdma/registers.h. Each takes the register from its first byte, and
// gives nothing for one that is short, all zeros or all ones.
namespace ibmedic {

bool parse_serves_registers(std::string_view general_info);
std::optional<unsigned> parse_infiniband_port_number(std::string_view plib);
// For each of the port's lanes, the module's lane that carries it.
std::vector<unsigned> parse_module_lanes(std::string_view pmlp);

struct PhyStatistics {
  BitErrorCounts counts;
  BitErrorRatios averages;  // since the counters were cleared
};
std::optional<PhyStatistics> parse_phy_statistics(std::string_view ppcnt, unsigned lanes);
std::optional<Retransmissions> parse_retransmissions(std::string_view ppcnt);
std::vector<FecBin> parse_fec_histogram(std::string_view ppcnt, std::string_view pphcr);

struct LinkOperation {
  std::string fec;
  LinkModes cable_rating;
};
std::optional<LinkOperation> parse_link_operation(std::string_view pddr);
std::optional<LinkDiagnosis> parse_link_diagnosis(std::string_view pddr);
std::optional<LinkFall> parse_link_fall(std::string_view pddr, LinkEnd told_by);
// Without `module_lanes` it has values by lane only if the link uses all of the module's lanes,
// since the others may be a neighbour's.
std::optional<CableModule> parse_module_page(std::string_view pddr,
                                             std::vector<unsigned> module_lanes,
                                             unsigned link_lanes);

}  // namespace ibmedic
