#include "collectors/ports/bond.h"

#include "model/pci.h"

namespace ibmedic {
namespace {

// An mlx5 bond has at most 8 ports.
constexpr std::size_t bond_member_limit = 32;

std::string interface_path(std::string_view name) { return "/sys/class/net/" + std::string(name); }

BondMember read_bond_member(Files& files, std::string_view name) {
  const std::string path = interface_path(name);
  BondMember member{.name = printable_name(name)};
  member.pci_address = files.link_name(path + "/device");
  if (!is_pci_address(member.pci_address.or_empty())) member.pci_address = {};
  // A bond that watches no link calls every member up, so the interface's own state counts too.
  for (const char* file : {"/bonding_slave/mii_status", "/operstate"}) {
    const auto state = files.label(path + file);
    if (state.absent() || member.has_link.is(false)) continue;
    member.has_link = state.then(
        [](const std::string& word) { return Result(word == "up" || word == "unknown"); });
  }
  return member;
}

}  // namespace

std::string find_bond(Files& files, const std::string& port_path) {
  Host& host = files.host();
  // The read of a GID's interface fails while the port is down, so it is no problem to report.
  Strings candidates{std::string(trim(host.read(port_path + "/gid_attrs/ndevs/0").or_empty()))};
  const std::string own = port_path.substr(0, port_path.rfind("/ports/")) + "/device/net";
  for (const std::string& name : host.list(own).or_empty())
    candidates.emplace_back(base_name(host.read_link(join({own, name, "master"}, "/")).or_empty()));
  for (const std::string& name : candidates) {
    if (!name.empty() && host.read(interface_path(name) + "/bonding/slaves")) return name;
  }
  return {};
}

Reading<Bond> read_bond(Files& files, const std::string& name) {
  const auto members = files.noted(files.host().read(interface_path(name) + "/bonding/slaves"));
  if (!members) return members.error();
  Bond bond{.name = printable_name(name)};
  for (const std::string_view member : split_words(*members)) {
    if (bond.members.size() < bond_member_limit)
      bond.members.push_back(read_bond_member(files, member));
  }
  return bond;
}

}  // namespace ibmedic
