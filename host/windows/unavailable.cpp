// What only Linux has. The collectors that would ask for it do not run on Windows.

#include "host/csv.h"
#include "host/kernel.h"
#include "host/net/ethtool.h"
#include "host/net/lobby.h"
#include "host/net/stream.h"
#include "host/rdma/netlink.h"
#include "host/rdma/verbs.h"
#include "host/state_writer.h"
#include "host/unpackers.h"

namespace ibmedic {
namespace {

Error linux_only(std::string_view what) {
  return {Cause::absent, std::string(what) + " needs Linux"};
}

class NoKernelLog : public KernelLog {
  Result<std::string> read_new(const std::function<bool(std::string_view)>& /*wanted*/) override {
    return linux_only("the kernel's log");
  }
};

}  // namespace

std::unique_ptr<KernelLog> make_kernel_log() { return std::make_unique<NoKernelLog>(); }
Unpacker module_unpacker_for(std::string_view /*bytes*/) { return nullptr; }
Outcome for_each_csv_row(std::string_view /*text*/, char /*separator*/,
                         const std::function<bool(const CsvRow&)>& /*visit*/) {
  return linux_only("`sweep`");
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): Linux keeps the settings.
Result<std::unique_ptr<Lobby>> Lobby::open(Settings /*settings*/) { return linux_only("epoll"); }

// Each caller does its own work in the state directory.
Outcome start_state_writer(const std::string& /*directory*/, Duration /*patience*/) { return done; }
void finish_state_writes(Duration /*patience*/) {}
Outcome outcome_of_late_write(const std::string& /*path*/) { return done; }
bool is_state_behind() { return false; }
StateAllowance::StateAllowance() = default;
StateAllowance::~StateAllowance() = default;

Result<std::string> read_network_addresses() { return linux_only("netlink"); }
Result<std::string> read_network_routes() { return linux_only("netlink"); }
Result<std::string> read_ipoib_mode(unsigned /*index*/, const std::string& /*name*/) {
  return linux_only("netlink");
}
Result<Counts> read_ethtool_statistics(unsigned /*index*/, const std::string& /*name*/,
                                       std::string_view /*ending*/) {
  return linux_only("ethtool");
}
Result<std::string> read_module_eeprom(unsigned /*index*/, const EepromRange& /*range*/) {
  return linux_only("ethtool");
}
Result<Counts> read_rdma_indexes() { return linux_only("netlink"); }
Result<std::map<std::string, Counts>> read_rdma_resources() { return linux_only("netlink"); }
Result<Counts> read_rdma_owners(unsigned /*index*/, RdmaObject /*kind*/) {
  return linux_only("netlink");
}
Result<ContextOwners> read_rdma_context_owners() { return linux_only("netlink"); }
Result<Counts> read_rdma_statistics(const std::string& /*device*/, unsigned /*index*/,
                                    unsigned /*port*/) {
  return linux_only("netlink");
}

Outcome load_libibverbs() { return linux_only("libibverbs"); }
Result<std::map<std::string, Counts>> query_verbs_device(const std::string& /*device*/) {
  return linux_only("libibverbs");
}
Result<std::unique_ptr<RcQueue>> open_rc_queue(const RcSettings& /*settings*/) {
  return linux_only("libibverbs");
}

Result<std::pair<SharedStream, SharedStream>> make_stream_pair() { return linux_only("`probe`"); }
Result<SharedStream> connect_stream(const HttpAddress& /*address*/, Duration /*patience*/) {
  return linux_only("`probe`");
}
Result<SharedStream> connect_stream_once(const HttpAddress& /*address*/, Duration /*patience*/) {
  return linux_only("`probe`");
}
Result<std::unique_ptr<StreamListener>> listen_for_streams(const HttpAddress& /*address*/) {
  return linux_only("`probe`");
}
Result<std::string> resolve_host(const std::string& /*name*/) { return linux_only("`probe`"); }
bool is_own_address(const std::string& /*address*/) { return false; }
Result<SharedStream> accept_stream(const HttpAddress& /*address*/, Duration /*patience*/,
                                   const std::function<void(int port)>& /*on_listening*/) {
  return linux_only("`probe`");
}

}  // namespace ibmedic
