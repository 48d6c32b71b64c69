#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"

namespace ibmedic {
namespace {

// Each of these checks returns a description of what is wrong, or an empty string if nothing is.
using Flaw = Reading<std::string>;

Flaw check_network(const Node& node, std::uint32_t network, unsigned prefix_length,
                   const std::string& text) {
  if (!node.snapshot.addresses) return node.snapshot.addresses.error();
  for (const AssignedAddress& assigned : *node.snapshot.addresses) {
    const auto own = parse_ipv4(assigned.address.ip);
    if (own && same_network(*own, network, prefix_length)) return std::string();
    if (assigned.address.ip.empty()) return invalid("the files of /proc do not tell them apart");
  }
  return fmt::format("no interface {} {}",
                     prefix_length == 32 ? "has the address" : "is on the network", text);
}

Flaw check_verbs_port(const Node& node, const DaplProvider& provider) {
  if (!node.snapshot.devices) return node.snapshot.devices.error();
  for (const Device& device : *node.snapshot.devices) {
    if (device.name != provider.adapter) continue;
    if (!device.ports) return device.ports.error();
    for (const Port& port : *device.ports) {
      if (std::to_string(port.number) == provider.port) return std::string();
    }
  }
  return fmt::format("there is no port {}:{}", provider.adapter, provider.port);
}

Flaw check_interface(const Node& node, const DaplProvider& provider) {
  const std::string& name = provider.adapter;
  if (provider.interface_index.absent()) {
    if (has_text(name, ".")) return invalid("a host name is not looked up");
    return "there is no interface " + name;
  }
  return addresses_of(node.snapshot.addresses, name, provider.interface_index)
      .then([&](const std::vector<Address>& addresses) -> Flaw {
        const bool has_none =
            std::all_of(addresses.begin(), addresses.end(), std::mem_fn(&Address::is_ipv6));
        return has_none ? name + " has no IPv4 address" : "";
      });
}

bool is_rdma_address(const Node& node, const AssignedAddress& own) {
  const auto& ipoib = node.snapshot.ipoib.or_empty();
  return std::any_of(ipoib.begin(), ipoib.end(),
                     [&](const IpoibInterface& interface) {
                       return interface.index.is(own.interface_index);
                     }) ||
         (node.is_network_direct && is_on_azure_rdma_network(own.address));
}

// If its record names no network, the provider on Windows uses the node's first IPv4 address.
Flaw check_first_address(const Node& node, const std::string& adapter) {
  if (!node.snapshot.addresses) return node.snapshot.addresses.error();
  std::string first;
  for (const AssignedAddress& own : *node.snapshot.addresses) {
    const auto ip = parse_ipv4(own.address.ip);
    if (!ip || own.address.ip.starts_with("127.")) continue;
    if (!is_rdma_address(node, own)) {
      if (first.empty()) first = own.address.ip;
      continue;
    }
    if (first.empty()) return std::string();
    const unsigned length = std::clamp(own.address.prefix_length, 1U, 32U);
    const std::uint32_t network = *ip & ~0U << (32 - length);
    return fmt::format(
        "it names no network, and the first IPv4 address, {}, is not the RDMA one; "
        "name the adapter {}_{}.{}.{}.{}/{}",
        first, adapter, network >> 24, network >> 16 & 255, network >> 8 & 255, network & 255,
        length);
  }
  return invalid("no address is known to be the RDMA one");
}

Flaw check_adapter(const Node& node, const DaplProvider& provider) {
  const std::string& adapter = provider.adapter;
  if (adapter.empty()) return std::string("it names no adapter");
  // "ND0_172.16.0.0/16"
  const auto network = split(std::string_view(adapter).substr(adapter.rfind('_') + 1), '/');
  if (network.size() == 2 && parse_ipv4(network[0]) &&
      parse_decimal(network[1]).value_or(33) <= 32) {
    return check_network(node, *parse_ipv4(network[0]),
                         static_cast<unsigned>(*parse_decimal(network[1])),
                         adapter.substr(adapter.rfind('_') + 1));
  }
  if (node.snapshot.is_windows) {
    return adapter.starts_with("ND") && !has_text(adapter, "_")
               ? check_first_address(node, adapter)
               : invalid("on Windows only Network Direct's adapters can be checked");
  }
  for (const std::string_view by_device : {"scm", "ucm", "mcm"}) {
    if (has_text(base_name(provider.library), by_device)) return check_verbs_port(node, provider);
  }
  const auto ip = parse_ipv4(adapter);
  const std::string& rdma_ip = node.snapshot.azure.or_empty().rdma_address.or_empty().ip;
  if (!rdma_ip.empty() && adapter != rdma_ip && (ip || !provider.interface_index))
    return fmt::format("it names {}, and the RDMA address is {}", adapter, rdma_ip);
  // An earlier finding has already reported that this address is not on its interface.
  if (adapter == rdma_ip && node.is_explained()) return std::string();
  return ip ? check_network(node, *ip, 32, adapter) : check_interface(node, provider);
}

Flaw check_provider(const Node& node, const DaplProvider& provider) {
  if (provider.file.empty()) return std::string("there is no dat.conf");
  if (provider.line == 0) return std::string("no line has that name");
  if (!provider.dropped_because.empty()) return provider.dropped_because;
  if (!provider.library_exists) return provider.library_exists.error();
  if (!*provider.library_exists)
    return fmt::format("its library {} does not exist", provider.library);
  return check_adapter(node, provider);
}

}  // namespace

void judge_dapl_provider(const Node& node, Verdict& verdict) {
  const std::string& name = node.expect.dapl_provider;
  if (name.empty()) return;
  const Flaw flaw = node.snapshot.dapl.then(
      [&](const DaplProvider& provider) { return check_provider(node, provider); });
  if (!flaw) return verdict.blind(why_missing(flaw.error(), "what the provider needs"));
  verdict.applies();
  if (flaw->empty()) return;
  const DaplProvider& provider = *node.snapshot.dapl;
  const std::string place =
      provider.line == 0 ? provider.file : fmt::format("{}:{}", provider.file, provider.line);
  verdict.report({.subject = name,
                  .observed = *flaw,
                  .expected = "a usable provider (expect.dapl_provider)",
                  .message = fmt::format("The DAPL provider {} cannot be used: {}{}.", name,
                                         place.empty() ? "" : place + ": ", *flaw),
                  .advice = place.empty() ? "Install the DAPL package, which brings dat.conf."
                            : has_text(*flaw, "CRLF")
                                ? fmt::format("Run `dos2unix {}`.", shell_word(provider.file))
                                : fmt::format("Correct {}, or install what it names.", place)});
}

}  // namespace ibmedic
