#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "host/linux/descriptor.h"
#include "host/linux/verbs_library.h"
#include "host/rdma/verbs.h"

namespace ibmedic {
namespace {

constexpr std::size_t word = sizeof(std::uint64_t);
constexpr int remote_access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

Error refused(const char* step, int number = errno) {
  return failure(system_error(step, number).message);
}

// Memory regions and the rings of queues are all pinned, and count against the memlock limit.
// Running into that is no fault of the card.
Error cannot_pin(const char* step, int number = errno) {
  if (number != ENOMEM && number != EPERM) return refused(step, number);
  return {Cause::denied, system_error(step, number).message +
                             "; the limit on locked memory may be too low, so raise `ulimit -l`"};
}

// Memory on another socket can cost a card much of its bandwidth.
void move_thread_to(const std::vector<unsigned>& local_cpus) {
  cpu_set_t set;
  if (::sched_getaffinity(0, sizeof set, &set) != 0) return;
  std::vector<unsigned> allowed;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) allowed.push_back(cpu);
  }
  CPU_ZERO(&set);
  for (const unsigned cpu : usable_cpus(local_cpus, allowed)) CPU_SET(cpu, &set);
  if (CPU_COUNT(&set) > 0) ::sched_setaffinity(0, sizeof set, &set);
}

class VerbsQueue : public RcQueue {
 public:
  VerbsQueue(const Verbs& verbs, RcSettings settings, VerbsHandle<ibv_context> context)
      : verbs_(verbs),
        settings_(std::move(settings)),
        memory_(settings_.words),
        context_(std::move(context)) {}

  Outcome create() {
    if (const int number = verbs_.query_port(context_.get(), settings_.port, &port_); number != 0)
      return refused("ibv_query_port", number);
    if (verbs_.query_gid(context_.get(), settings_.port, static_cast<int>(settings_.gid_index),
                         &gid_) != 0)
      return refused("ibv_query_gid");
    domain_.reset(verbs_.alloc_pd(context_.get()));
    if (!domain_) return refused("ibv_alloc_pd");
    // Some processors need relaxed ordering to reach the link's rate. An old stack rejects the
    // flag.
    register_memory(IBV_ACCESS_RELAXED_ORDERING);
    if (!region_ && (errno == EINVAL || errno == EOPNOTSUPP)) register_memory(0);
    if (!region_) return cannot_pin("ibv_reg_mr");
    completions_.reset(verbs_.create_cq(context_.get(), depth, nullptr, nullptr, 0));
    if (!completions_) return cannot_pin("ibv_create_cq");

    ibv_qp_init_attr shape{.send_cq = completions_.get(),
                           .recv_cq = completions_.get(),
                           .cap = {depth, 1, 1, 1, 0},
                           .qp_type = IBV_QPT_RC,
                           .sq_sig_all = 1};
    pair_.reset(verbs_.create_qp(domain_.get(), &shape));
    if (!pair_ && errno == EOPNOTSUPP)
      return Error{Cause::absent, "the device has no reliable connections"};
    if (!pair_) return cannot_pin("ibv_create_qp");
    ibv_qp_attr change{.qp_state = IBV_QPS_INIT, .qp_access_flags = remote_access};
    change.pkey_index = settings_.pkey_index;
    change.port_num = settings_.port;
    return modify(change, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  }

  RcAddress address() const override {
    return {.lid = port_.lid,
            .subnet = gid_.global.subnet_prefix,
            .interface_id = gid_.global.interface_id,
            .needs_grh = port_.link_layer == IBV_LINK_LAYER_ETHERNET ||
                         (port_.flags & IBV_QPF_GRH_REQUIRED) != 0,
            .mtu_code = port_.active_mtu,
            .queue_pair = pair_->qp_num,
            .memory = reinterpret_cast<std::uintptr_t>(memory_.data()),
            .key = region_->rkey};
  }

  std::span<std::uint64_t> memory() override { return memory_; }

  Outcome connect(const RcAddress& remote) override {
    remote_ = remote;
    ibv_qp_attr change{.qp_state = IBV_QPS_RTR};
    change.path_mtu = static_cast<ibv_mtu>(std::min<unsigned>(port_.active_mtu, remote.mtu_code));
    change.dest_qp_num = remote.queue_pair;
    change.max_dest_rd_atomic = change.max_rd_atomic = 1;
    change.min_rnr_timer = 12;
    // There are four tries of half a second each, so a dead path is reported as such well before
    // the deadline.
    change.timeout = 17;
    change.retry_cnt = 3;
    ibv_ah_attr& path = change.ah_attr;
    path.dlid = remote.lid;
    path.port_num = settings_.port;
    if (address().needs_grh || remote.needs_grh) {
      path.is_global = 1;
      path.grh.dgid.global = {remote.subnet, remote.interface_id};
      path.grh.sgid_index = settings_.gid_index;
      path.grh.hop_limit = 64;
    }
    return modify(change, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
        .then([&](auto /*ready to receive*/) {
          change.qp_state = IBV_QPS_RTS;
          return modify(change, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                    IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
        });
  }

  Outcome post(Operation operation, std::size_t own, std::size_t remote,
               std::size_t size) override {
    ibv_sge part{reinterpret_cast<std::uintptr_t>(&memory_.at(own)),
                 static_cast<std::uint32_t>(size * word), region_->lkey};
    ibv_send_wr request{
        .sg_list = &part,
        .num_sge = 1,
        .opcode = operation == Operation::write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ};
    request.wr.rdma = {remote_.memory + remote * word, remote_.key};
    ibv_send_wr* rejected = nullptr;
    const int number = ibv_post_send(pair_.get(), &request, &rejected);
    return number == 0 ? Outcome(done) : refused("ibv_post_send", number);
  }

  Result<int> poll() override {
    ibv_wc finished[depth];
    const int count = ibv_poll_cq(completions_.get(), depth, finished);
    if (count < 0) return failure("ibv_poll_cq failed");
    for (int index = 0; index < count; ++index) {
      if (finished[index].status != IBV_WC_SUCCESS)
        return failure(verbs_.status_text(finished[index].status));
    }
    return count;
  }

 private:
  void register_memory(int more_access) {
    region_.reset(verbs_.reg_mr(domain_.get(), memory_.data(), memory_.size() * word,
                                IBV_ACCESS_LOCAL_WRITE | remote_access | more_access));
  }

  Outcome modify(ibv_qp_attr& change, int parts) {
    const int number = verbs_.modify_qp(pair_.get(), &change, IBV_QP_STATE | parts);
    return number == 0 ? Outcome(done) : refused("ibv_modify_qp", number);
  }

  const Verbs& verbs_;
  const RcSettings settings_;
  std::vector<std::uint64_t> memory_;
  ibv_port_attr port_{};
  ibv_gid gid_{};
  RcAddress remote_;
  VerbsHandle<ibv_context> context_;
  VerbsHandle<ibv_pd> domain_{nullptr, verbs_.dealloc_pd};
  VerbsHandle<ibv_mr> region_{nullptr, verbs_.dereg_mr};
  VerbsHandle<ibv_cq> completions_{nullptr, verbs_.destroy_cq};
  VerbsHandle<ibv_qp> pair_{nullptr, verbs_.destroy_qp};
};

}  // namespace

std::vector<unsigned> usable_cpus(const std::vector<unsigned>& local,
                                  const std::vector<unsigned>& allowed) {
  std::vector<unsigned> usable = allowed;
  std::erase_if(usable, [&](unsigned cpu) { return !contains(local, cpu); });
  if (usable.size() < 2) usable.clear();
  return usable;
}

Result<std::unique_ptr<RcQueue>> create_rc_queue(const Verbs& verbs,
                                                 VerbsHandle<ibv_context> context,
                                                 const RcSettings& settings) {
  auto queue = std::make_unique<VerbsQueue>(verbs, settings, std::move(context));
  if (const Outcome created = queue->create(); !created) return created.error();
  return std::unique_ptr<RcQueue>(std::move(queue));
}

Result<std::unique_ptr<RcQueue>> open_rc_queue(const RcSettings& settings) {
  // This comes first, since memory is placed on the NUMA node of the thread that first touches it.
  move_thread_to(settings.local_cpus);
  const auto verbs = load_functions<Verbs>();
  if (!verbs) return verbs.error();
  auto context = open_verbs_device(**verbs, settings.device);
  if (!context) return context.error();
  return create_rc_queue(**verbs, std::move(*context), settings);
}

}  // namespace ibmedic
