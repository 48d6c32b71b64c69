#pragma once

#include "collectors/workloads/descriptor_search.h"
#include "collectors/workloads/process_names.h"
#include "host/rdma/netlink.h"

namespace ibmedic {

// Finds who holds each device, by the cheapest means that can tell. The use count of ib_uverbs says
// whether anyone does, RDMA netlink names the owner of each verbs context, and the descriptors in
// /proc show what that leaves unexplained.
class HolderFinder {
 public:
  // What it reads names users and their files, so the host must be one that keeps no record.
  Reading<Workloads> find(Host& host, const Round& round);

 private:
  bool follow_contexts(Host& host, const Round& round, std::optional<std::uint64_t> references);
  Workloads name_holders(Host& host, const Round& round);

  Reading<ContextOwners> contexts_;
  std::optional<std::uint64_t> references_;
  Refresh contexts_pace_;
  DescriptorSearch search_;
  ProcessNames names_;
  Refresh names_pace_;
};

// Sorts the workloads, drops repeats, and only counts those beyond Holders::limit.
Holders holders_from(std::vector<Workload> workloads);

}  // namespace ibmedic
