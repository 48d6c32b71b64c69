#include "host/rdma/mad.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <infiniband/umad.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <optional>
#include <vector>

#include "host/linux/container.h"
#include "host/linux/descriptor.h"
#include "host/linux/library.h"
#include "host/rdma/mad_pipeline.h"

namespace ibmedic {
namespace {

using Clock = std::chrono::steady_clock;
using Target = MadQuery::Target;

struct Umad {
  static constexpr const char* file = "libibumad.so.3";

  decltype(::umad_init)* init;
  decltype(::umad_open_port)* open_port;
  decltype(::umad_close_port)* close_port;
  decltype(::umad_register)* add_agent;
  decltype(::umad_unregister)* remove_agent;
  decltype(::umad_get_mad)* get_mad;
  decltype(::umad_set_addr)* set_address;
  decltype(::umad_set_pkey)* set_pkey;
  decltype(::umad_set_grh)* set_grh;
  decltype(::umad_status)* status;
  decltype(::umad_send)* send;
  decltype(::umad_recv)* receive;

  void bind(Library& library) {
    library.bind(init, "umad_init");
    library.bind(open_port, "umad_open_port");
    library.bind(close_port, "umad_close_port");
    library.bind(add_agent, "umad_register");
    library.bind(remove_agent, "umad_unregister");
    library.bind(get_mad, "umad_get_mad");
    library.bind(set_address, "umad_set_addr");
    library.bind(set_pkey, "umad_set_pkey");
    library.bind(set_grh, "umad_set_grh");
    library.bind(status, "umad_status");
    library.bind(send, "umad_send");
    library.bind(receive, "umad_recv");
  }
};

constexpr int mad_size = 256;
constexpr int data_offset = 64;
// In the vendor's class, a key and the number of a block come before the data. Both stay zero.
constexpr int vendor_class = 0x0a;
constexpr int register_offset = 36;
constexpr unsigned char method_get = 0x01;
constexpr std::uint32_t status_busy = 0x01;
constexpr int permissive_lid = 0xffff;
constexpr int general_services_qkey = static_cast<int>(0x80010000);

struct alignas(ib_user_mad) Packet {
  unsigned char bytes[sizeof(ib_user_mad) + mad_size]{};
};

int class_of(Target target) {
  switch (target) {
    case Target::own_port:
    case Target::neighbour: return 0x81;
    case Target::node_at_lid: return 0x01;
    case Target::counters_at_lid: return 0x04;
    case Target::registers_at_lid: return vendor_class;
  }
  return 0;
}

void put(unsigned char* at, int size, std::uint32_t value) {
  for (int index = size - 1; index >= 0; --index, value >>= 8) at[index] = value & 0xff;
}

std::uint32_t take(const unsigned char* at, int size) {
  std::uint32_t value = 0;
  for (int index = 0; index < size; ++index) value = value << 8 | at[index];
  return value;
}

Error no_answer() { return {Cause::timed_out, "no answer"}; }

Error cannot_send(Target target) {
  if (target == Target::registers_at_lid)
    return {Cause::absent, "the port cannot send vendor queries"};
  return {Cause::absent, target == Target::counters_at_lid
                             ? "the port cannot send performance queries"
                             : "the port has no QP0"};
}

// The number is 0 if the library has found no umad device for the port.
Error cannot_open_umad(int number) {
  const auto lack = number == ENOENT ? why_container_lacks("/dev/infiniband") : std::nullopt;
  return lack ? invalid(*lack) : system_error("the umad node", number != 0 ? number : ENOENT);
}

// The one descriptor for a port, open only while it has users. They share it, because the fabric
// simulator gives every answer to the descriptor that registered last.
class UmadConnection {
 public:
  UmadConnection(const Umad& umad, std::string device, unsigned port)
      : umad_(umad), device_(std::move(device)), port_(port) {}

  // This takes no lock, so call it only on a connection that nobody else refers to.
  bool is_open() const { return descriptor_ >= 0; }

  Outcome acquire() {
    const std::lock_guard lock(mutex_);
    if (descriptor_ < 0) {
      // Without this directory the library complains on standard error.
      if (list_directory("/sys/class/infiniband_mad", "").absent())
        return Error{Cause::absent, "ib_umad is not loaded"};
      umad_.init();
      errno = 0;
      descriptor_ = umad_.open_port(device_.c_str(), static_cast<int>(port_));
      // The library returns EIO, whatever the reason was that the umad device could not be opened.
      if (descriptor_ < 0) return cannot_open_umad(descriptor_ == -EIO ? errno : 0);
      is_simulated_ = ::fcntl(descriptor_, F_SETFD, FD_CLOEXEC) < 0;
    }
    ++users_;
    return done;
  }

  void release() {
    const std::lock_guard lock(mutex_);
    // The fabric simulator crashes on an answer for a closed port, so there the port stays open
    // while answers are due. That is harmless, since a simulated descriptor holds no driver.
    if (--users_ > 0 || (is_simulated_ && unanswered_ > 0)) return;
    for (const auto& [management_class, agent] : std::exchange(agents_, {}))
      umad_.remove_agent(descriptor_, agent);
    umad_.close_port(std::exchange(descriptor_, -1));
    unanswered_ = 0;
  }

  Result<MadPipeline::Ticket> send(const MadQuery& query, Duration timeout) {
    if (query.onward.size() >= MadQuery::hop_limit) return failure("the route is too long");
    std::unique_lock lock(mutex_);
    const int agent = agent_for(class_of(query.target));
    if (agent < 0) return cannot_send(query.target);
    const std::uint32_t id = ++last_id_;
    auto packet = query.target == Target::registers_at_lid ? register_request(query, id)
                                                           : Result(request(query, id));
    if (!packet) return packet.error();
    const auto awaited = answers_.try_emplace(id).first;
    ++unanswered_;
    lock.unlock();
    const bool sent = umad_.send(descriptor_, agent, &*packet, mad_size,
                                 static_cast<int>(timeout.count()), 0) == 0;
    const int number = errno;
    lock.lock();

    if (!sent) {
      --unanswered_;
      awaited->second =
          number == EINVAL ? mad_rejected() : failure(system_error("umad", number).message);
    }
    return MadPipeline::Ticket{id, Clock::now() + timeout};
  }

  Result<std::string> await(const MadPipeline::Ticket& ticket) {
    std::unique_lock lock(mutex_);
    const auto awaited = answers_.find(ticket.id);
    const auto deadline = ticket.deadline;
    while (!awaited->second && Clock::now() < deadline) {
      if (receiving_) {
        arrived_.wait_until(lock, deadline);
      } else if (const Outcome received = receive(lock, deadline); !received) {
        awaited->second = received.error();
      }
    }
    auto answer = std::move(answers_.extract(awaited).mapped());
    return answer ? std::move(*answer) : no_answer();
  }

 private:
  // An agent that is registered without a method mask is only a client. It never receives the
  // requests that are meant for a subnet manager on this port.
  int agent_for(int management_class) {
    if (const auto known = agents_.find(management_class); known != agents_.end())
      return known->second;
    const int agent = umad_.add_agent(descriptor_, management_class, 1, 0, nullptr);
    if (agent >= 0) agents_[management_class] = agent;
    return agent;
  }

  // Returns the MAD within the packet, which must be all zeros.
  unsigned char* begin_get(Packet& packet, Target target, unsigned attribute,
                           std::uint32_t id) const {
    auto* mad = static_cast<unsigned char*>(umad_.get_mad(&packet));
    mad[0] = mad[2] = 1;  // the base and class versions
    mad[1] = class_of(target);
    mad[3] = method_get;
    put(mad + 12, 4, id);  // the kernel owns the upper half of the transaction id
    put(mad + 16, 2, attribute);
    return mad;
  }

  Result<Packet> register_request(const MadQuery& query, std::uint32_t id) const {
    constexpr unsigned first_multicast_lid = 0xc000;
    if (query.lid == 0 || query.lid >= first_multicast_lid) return failure("no port has that LID");
    const auto wanted = request_for(query.page, query.port, query.numbering);
    if (!wanted) return wanted.error();
    Packet packet;
    unsigned char* mad = begin_get(packet, query.target, wanted->attribute, id);
    put(mad + 20, 4, wanted->modifier);
    std::copy(wanted->index.begin(), wanted->index.end(), mad + register_offset);
    umad_.set_address(&packet, static_cast<int>(query.lid), 1, 0, general_services_qkey);
    umad_.set_pkey(&packet, static_cast<int>(query.pkey_index));
    return packet;
  }

  Packet request(const MadQuery& query, std::uint32_t id) const {
    Packet packet;
    unsigned char* mad = begin_get(packet, query.target, query.attribute, id);
    const auto lid = static_cast<int>(query.lid);
    if (query.target == Target::counters_at_lid) {
      mad[data_offset + 1] = query.port;
      umad_.set_address(&packet, lid, 1, 0, general_services_qkey);
      umad_.set_pkey(&packet, static_cast<int>(query.pkey_index));
      if (query.gid) {
        ib_mad_addr_t route{.hop_limit = 1};
        std::copy(query.gid->begin(), query.gid->end(), route.gid);
        umad_.set_grh(&packet, &route);
      }
      return packet;
    }
    put(mad + 20, 4, query.port);
    umad_.set_address(&packet, query.target == Target::node_at_lid ? lid : permissive_lid, 0, 0, 0);
    if (query.target != Target::node_at_lid) put(mad + 32, 4, 0xffffffff);  // no LID-routed part
    if (query.target == Target::neighbour) {
      mad[7] = 1 + query.onward.size();  // the hop count
      mad[129] = port_;
      std::copy(query.onward.begin(), query.onward.end(), mad + 130);
    }
    return packet;
  }

  // Waits for one packet, whichever query it answers.
  Outcome receive(std::unique_lock<std::mutex>& lock, Clock::time_point deadline) {
    receiving_ = true;
    lock.unlock();
    Packet packet;
    int size = mad_size;
    const Duration left = std::max(std::chrono::ceil<Duration>(deadline - Clock::now()), 1ms);
    const int result = umad_.receive(descriptor_, &packet, &size, static_cast<int>(left.count()));
    lock.lock();
    receiving_ = false;
    arrived_.notify_all();
    if (result == -ETIMEDOUT || result == -EAGAIN) return done;
    if (result < 0) return failure(system_error("umad", -result).message);

    --unanswered_;
    const auto* mad = static_cast<const unsigned char*>(umad_.get_mad(&packet));
    const auto awaited = answers_.find(take(mad + 12, 4));
    if (awaited == answers_.end()) return done;
    const std::uint32_t status = take(mad + 4, 2) & 0x7fff;  // the top bit is a direction
    if (umad_.status(&packet) != 0) {
      awaited->second = no_answer();
    } else if ((status & status_busy) != 0) {
      awaited->second = mad_busy();
    } else if (status != 0) {
      awaited->second = invalid(fmt::format("refused with status {:#x}", status));
    } else if (mad[1] == vendor_class) {
      awaited->second =
          std::string(mad + register_offset, mad + std::clamp(size, register_offset, mad_size));
    } else {
      awaited->second =
          std::string(reinterpret_cast<const char*>(mad) + data_offset, mad_size - data_offset);
    }
    return done;
  }

  const Umad& umad_;
  const std::string device_;
  const unsigned port_;

  std::mutex mutex_;
  std::condition_variable arrived_;
  int descriptor_ = -1;
  int users_ = 0;
  int unanswered_ = 0;
  bool is_simulated_ = false;
  bool receiving_ = false;
  std::uint32_t last_id_ = 0;
  std::map<int, int> agents_;  // by management class
  std::map<std::uint32_t, std::optional<Result<std::string>>> answers_;
};

class KernelMadPort : public MadPort, public MadPipeline {
 public:
  explicit KernelMadPort(std::shared_ptr<UmadConnection> acquired)
      : connection_(std::move(acquired)) {}
  ~KernelMadPort() override { connection_->release(); }

  Result<std::string> get(const MadQuery& query, Duration timeout) override {
    return send(query, timeout).then([&](const Ticket& ticket) { return await(ticket); });
  }
  Result<Ticket> send(const MadQuery& query, Duration timeout) override {
    return connection_->send(query, timeout);
  }
  Result<std::string> await(const Ticket& ticket) override { return connection_->await(ticket); }

 private:
  std::shared_ptr<UmadConnection> connection_;
};

std::shared_ptr<UmadConnection> connection_to(const Umad& umad, const std::string& device,
                                              unsigned port) {
  static std::mutex mutex;
  // The connections are never destroyed, because a survey may be under way when the process exits.
  static auto& connections =
      *new std::map<std::pair<std::string, unsigned>, std::shared_ptr<UmadConnection>>;
  const std::lock_guard lock(mutex);
  std::erase_if(connections, [](const auto& entry) {
    return entry.second.use_count() == 1 && !entry.second->is_open();
  });
  auto& connection = connections[{device, port}];
  if (!connection) connection = std::make_shared<UmadConnection>(umad, device, port);
  return connection;
}

}  // namespace

Outcome load_libibumad() {
  return load_functions<Umad>().then([](const Umad* /*umad*/) { return Outcome(done); });
}

Result<std::unique_ptr<MadPort>> open_kernel_mad_port(const std::string& device, unsigned port) {
  const auto umad = load_functions<Umad>();
  if (!umad) return umad.error();
  auto connection = connection_to(**umad, device, port);
  if (const Outcome acquired = connection->acquire(); !acquired) return acquired.error();
  return std::unique_ptr<MadPort>(std::make_unique<KernelMadPort>(std::move(connection)));
}

}  // namespace ibmedic
