#include "host/rdma/verbs.h"

#include "host/linux/container.h"
#include "host/linux/descriptor.h"
#include "host/linux/verbs_library.h"

namespace ibmedic {

void Verbs::bind(Library& library) {
  library.bind(get_device_list, "ibv_get_device_list");
  library.bind(free_device_list, "ibv_free_device_list");
  library.bind(open_device, "ibv_open_device");
  library.bind(close_device, "ibv_close_device");
  library.bind(query_device, "ibv_query_device");
  library.bind(query_port, "ibv_query_port");
  library.bind(query_gid, "ibv_query_gid");
  library.bind(alloc_pd, "ibv_alloc_pd");
  library.bind(dealloc_pd, "ibv_dealloc_pd");
  library.bind(reg_mr, "ibv_reg_mr");
  library.bind(dereg_mr, "ibv_dereg_mr");
  library.bind(create_cq, "ibv_create_cq");
  library.bind(destroy_cq, "ibv_destroy_cq");
  library.bind(create_qp, "ibv_create_qp");
  library.bind(modify_qp, "ibv_modify_qp");
  library.bind(destroy_qp, "ibv_destroy_qp");
  library.bind(status_text, "ibv_wc_status_str");
}

Outcome load_libibverbs() {
  return load_functions<Verbs>().then([](const Verbs* /*verbs*/) { return Outcome(done); });
}

Result<VerbsHandle<ibv_context>> open_verbs_device(const Verbs& verbs, const std::string& name) {
  // The library asks RDMA netlink, which would load ib_core again after the last device has gone.
  if (!open_directory("/sys/class/infiniband/" + name)) return system_error(name);
  if (!open_directory("/sys/class/infiniband_verbs"))
    return Error{Cause::absent, "ib_uverbs is not loaded"};

  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(verbs.get_device_list(nullptr),
                                                                  verbs.free_device_list);
  for (ibv_device** device = list.get(); device != nullptr && *device != nullptr; ++device) {
    if (name != (*device)->name) continue;
    VerbsHandle<ibv_context> context(verbs.open_device(*device), verbs.close_device);
    if (!context) return system_error("libibverbs cannot open " + name);
    return context;
  }
  constexpr const char* folder = "/dev/infiniband";
  const auto lack =
      list_directory(folder, "").absent() ? why_container_lacks(folder) : std::nullopt;
  return Error{Cause::absent,
               "libibverbs does not list " + name + ": " +
                   lack.value_or("its provider or its node in /dev/infiniband is missing")};
}

Result<std::map<std::string, Counts>> query_verbs_device(const std::string& device) {
  const auto library = load_functions<Verbs>();
  if (!library) return library.error();
  const Verbs& verbs = **library;
  const auto context = open_verbs_device(verbs, device);
  if (!context) return context.error();

  ibv_device_attr limits{};
  if (const int number = verbs.query_device(context->get(), &limits); number != 0)
    return system_error("ibv_query_device of " + device, number);
  std::map<std::string, Counts> attributes;
  attributes[""]["max_mr_size"] = limits.max_mr_size;
  for (const auto& [name, limit] : {std::pair("max_qp", limits.max_qp),
                                    {"max_qp_wr", limits.max_qp_wr},
                                    {"max_sge", limits.max_sge},
                                    {"max_cq", limits.max_cq},
                                    {"max_cqe", limits.max_cqe},
                                    {"max_mr", limits.max_mr},
                                    {"max_pd", limits.max_pd},
                                    {"max_srq", limits.max_srq},
                                    {"max_qp_rd_atom", limits.max_qp_rd_atom}})
    attributes[""][name] = static_cast<unsigned>(limit);

  for (unsigned number = 1; number <= limits.phys_port_cnt; ++number) {
    ibv_port_attr port{};
    if (verbs.query_port(context->get(), number, &port) != 0) continue;
    Counts& values = attributes[std::to_string(number)];
    values = {{"bad_pkey_cntr", port.bad_pkey_cntr}, {"qkey_viol_cntr", port.qkey_viol_cntr}};
    for (const auto& [name, mtu] :
         {std::pair("active_mtu", port.active_mtu), {"max_mtu", port.max_mtu}}) {
      if (mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096) values[name] = 128U << mtu;
    }
  }
  return attributes;
}

}  // namespace ibmedic
