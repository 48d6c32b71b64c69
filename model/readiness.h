#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "model/reading.h"

// What a job needs of the node, beyond an active port.
namespace ibmedic {

struct NodeAccess {
  unsigned permissions = 0;
  unsigned group = 0;

  bool is_open_to_all() const { return (permissions & 06) == 06; }
  bool is_open_to_a_group() const { return (permissions & 060) == 060 && group != 0; }
};

// A file in /dev/infiniband.
struct DeviceNode {
  std::string name;
  Reading<NodeAccess> access;
};

struct VerbsLibrary {
  // The providers whose file is there, and those that libibverbs is told to load.
  Strings providers;
  Strings registered;
};

// A daemon whose limits the jobs that it starts inherit.
struct JobDaemon {
  std::string name;
  std::string unit;  // empty if it is in no service of systemd
  // The limit of locked memory in bytes. It is unset for unlimited.
  std::optional<std::uint64_t> memlock;
  bool starts_containers = false;
};

struct JobDaemons {
  std::vector<JobDaemon> found;
  std::string lacking;  // why there may be more
};

struct Readiness {
  // By device. It fails if any node does not say whose it is.
  Reading<std::map<std::string, DeviceNode>> verbs_nodes;
  Reading<NodeAccess> connection_manager;  // /dev/infiniband/rdma_cm
  // Whether the kernel offers that node. It is unset where there is no sign either way.
  std::optional<bool> offers_connection_manager;
  // Whether the root is a container's, whose /dev and libraries say nothing of the node's.
  bool is_container = false;
  bool sees_dev = false;
  Reading<VerbsLibrary> library;  // absent on a host without libibverbs
  JobDaemons daemons;
  bool gives_pods_networks = false;  // through Multus
  bool nccl_names_pkey = false;      // in /etc/nccl.conf
};

// The pause frames of one interface of a RoCE device, by ethtool's names.
struct PauseCounters {
  std::string device;
  std::string interface;
  Counts values;
};

}  // namespace ibmedic
