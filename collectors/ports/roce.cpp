#include "collectors/ports/roce.h"

#include "collectors/ports/sysfs_values.h"

namespace ibmedic {
namespace {

constexpr std::size_t gid_slot_limit = 1024;

// A link-local GID comes from the MAC address, and no router forwards it.
Reading<bool> holds_an_address(std::string_view gid) {
  gid = trim(gid);
  if (const auto parsed = parse_gid(gid); parsed.failed()) return parsed.error();
  return gid.find_first_not_of("0:") != std::string_view::npos && !gid.starts_with("fe80:");
}

// It stops at the first RoCE v2 GID with an address, which a sound port has among its first four.
Outcome find_addresses(Host& host, const std::string& port, RoceSetup& setup) {
  const auto slots = host.list(port + "/gid_attrs/types");
  if (!slots) return slots.error();
  for (std::size_t at = 0; at < std::min(slots->size(), gid_slot_limit); ++at) {
    const std::string& slot = (*slots)[at];
    const auto has_address = host.read(join({port, "gids", slot}, "/")).then(holds_an_address);
    if (has_address.failed()) return has_address.error();
    if (!has_address.is(true)) continue;
    const auto type = host.read(join({port, "gid_attrs/types", slot}, "/"));
    if (!type) return failure(type.error().message);
    (trim(*type) == "RoCE v2" ? setup.has_v2_address : setup.has_v1_address) = true;
    if (setup.has_v2_address) break;
  }
  return done;
}

Reading<RoceSetup> read_roce_setup(Host& host, const std::string& port) {
  const std::string device = port.substr(0, port.rfind("/ports/"));
  RoceSetup setup;
  // iWARP and usNIC have Ethernet ports too. RoCE's devices are channel adapters.
  if (const auto kind = host.read(device + "/node_type"); kind && !kind->starts_with("1:")) {
    setup.is_roce = false;
    return setup;
  }
  if (const Outcome found = find_addresses(host, port, setup); !found) return found.error();
  const std::string interface(trim(host.read(port + "/gid_attrs/ndevs/0").or_empty()));
  if (!interface.empty() && !has_text(interface, "/")) {
    setup.interface = printable_name(interface);
    setup.mtu = host.read("/sys/class/net/" + interface + "/mtu").then(parse_small_decimal);
    setup.is_in_other_namespace = setup.mtu.absent() && host.list("/sys/class/net");
  }
  if (!setup.has_v2_address)
    setup.has_functions =
        host.read(device + "/device/sriov_numvfs").then(parse_decimal).value_or(0) > 0;
  return setup;
}

}  // namespace

void RoceWatch::update(Files& files, const std::string& port_path, const Round& round, bool is_due,
                       Reading<RoceSetup>& setup) {
  // An address comes a little after its link, so a port without one is looked at again soon.
  const bool waits = setup.failed() || (setup && setup->is_roce && !setup->has_v2_address);
  if (!retry_.due(round, waits ? pause_ : 10 * round.settings->slow_period, is_due)) return;
  pause_ = is_due || !waits ? 1s : std::min<Duration>(2 * pause_, 2 * round.settings->slow_period);
  setup = files.noted(read_roce_setup(files.host(), port_path));
}

}  // namespace ibmedic
