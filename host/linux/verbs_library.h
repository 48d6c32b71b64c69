#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string>

#include "host/linux/library.h"
#include "host/rdma/verbs.h"

namespace ibmedic {

struct Verbs {
  static constexpr const char* file = "libibverbs.so.1";

  decltype(::ibv_get_device_list)* get_device_list;
  decltype(::ibv_free_device_list)* free_device_list;
  decltype(::ibv_open_device)* open_device;
  decltype(::ibv_close_device)* close_device;
  decltype(::ibv_query_device)* query_device;
  int (*query_port)(ibv_context*, std::uint8_t, ibv_port_attr*);
  decltype(::ibv_query_gid)* query_gid;
  decltype(::ibv_alloc_pd)* alloc_pd;
  decltype(::ibv_dealloc_pd)* dealloc_pd;
  ibv_mr* (*reg_mr)(ibv_pd*, void*, std::size_t, int);
  decltype(::ibv_dereg_mr)* dereg_mr;
  decltype(::ibv_create_cq)* create_cq;
  decltype(::ibv_destroy_cq)* destroy_cq;
  decltype(::ibv_create_qp)* create_qp;
  decltype(::ibv_modify_qp)* modify_qp;
  decltype(::ibv_destroy_qp)* destroy_qp;
  decltype(::ibv_wc_status_str)* status_text;

  void bind(Library& library);
};

template <class Object>
using VerbsHandle = std::unique_ptr<Object, int (*)(Object*)>;

Result<VerbsHandle<ibv_context>> open_verbs_device(const Verbs& verbs, const std::string& name);
// Those of the card's CPUs that the process is allowed. Empty if that leaves fewer than two, since
// both ends of a loopback spin.
std::vector<unsigned> usable_cpus(const std::vector<unsigned>& local,
                                  const std::vector<unsigned>& allowed);
Result<std::unique_ptr<RcQueue>> create_rc_queue(const Verbs& verbs,
                                                 VerbsHandle<ibv_context> context,
                                                 const RcSettings& settings);

}  // namespace ibmedic
