#pragma once

#include <string>
#include <vector>

#include "model/reading.h"
#include "model/version.h"

namespace ibmedic {

// What ibmedic needs of the Azure Linux agent's waagent.conf.
struct AgentConfig {
  std::string path;
  std::string library_directory = "/var/lib/waagent";
  bool rdma_enabled = false;
  bool extensions_enabled = true;
};

struct EthernetInterface {
  std::string name;
  Reading<unsigned> index;
  Reading<std::string> operational_state;
};

// The address that the agent gives a Network Direct VM. Both are empty where the file has none.
struct RdmaAddress {
  std::string ip;
  std::string mac;  // "00:15:5d:34:00:44"
};

struct Azure {
  Reading<AgentConfig> agent;
  Reading<Version> agent_version;
  Reading<std::string> vm_size;  // from the metadata service

  // The members below are about Network Direct. Those after the first are read only on a node that
  // has a host driver version, or another sign that it uses Network Direct.
  Reading<Version> host_driver_version;
  Reading<bool> kvp_daemon_runs;
  Reading<Version> package_version;
  Reading<RdmaAddress> rdma_address;
  Reading<std::vector<EthernetInterface>> rdma_interfaces;  // those with its MAC
};

}  // namespace ibmedic
