#pragma once

#include <string>

#include "collectors/files.h"
#include "model/azure.h"

namespace ibmedic {

constexpr std::size_t xml_depth_limit = 32;

// Returns the value of NdDriverVersion in a Hyper-V KVP pool, or "" if there is none. The pool's
// other records are dropped.
Result<std::string> extract_host_driver_version(OpenFile& file);
// Returns the RDMA "<address> <MAC>" of the first instance in SharedConfig.xml, or "" if it has
// none.
Result<std::string> extract_rdma_address(OpenFile& file);

// Reads what a Network Direct VM depends on.
class NetworkDirectFacts {
 public:
  explicit NetworkDirectFacts(Files& files) : files_(files) {}

  // Unless Network Direct is `expected`, this stops early on a node where neither the KVP pool nor
  // the loaded modules show a sign of it.
  void read(bool expected, Azure& azure);

 private:
  Reading<bool> find_kvp_daemon(bool has_pool);
  Reading<Version> read_package_version();
  Reading<std::vector<EthernetInterface>> find_interfaces(const std::string& mac);

  Files& files_;
  std::string daemon_id_;  // the process id under which the KVP daemon was last found
};

}  // namespace ibmedic
