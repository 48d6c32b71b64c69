#pragma once

#include <string>

#include "collectors/files.h"
#include "model/azure.h"

namespace ibmedic {

constexpr std::size_t xml_depth_limit = 32;

// The value of NdDriverVersion in a Hyper-V KVP pool, or nothing. No other record leaves it.
Result<std::string> extract_host_driver_version(OpenFile& file);
// "<address> <MAC>" of SharedConfig.xml's first instance, or nothing where it has none.
Result<std::string> extract_rdma_address(OpenFile& file);

// Reads what a Network Direct VM depends on.
class NetworkDirectFacts {
 public:
  explicit NetworkDirectFacts(Files& files) : files_(files) {}

  // On other nodes, unless one is `expected`, this stops after the first two looks.
  void read(bool expected, Azure& azure);

 private:
  Reading<bool> find_kvp_daemon(bool has_pool);
  Reading<Version> read_package_version();
  Reading<std::vector<EthernetInterface>> find_interfaces(const std::string& mac);

  Files& files_;
  std::string daemon_id_;  // where it was last found
};

}  // namespace ibmedic
