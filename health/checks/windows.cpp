// What a Windows node's drivers, providers and services say.

#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"

namespace ibmedic {
namespace {

bool has_no_driver(const PciFunction& card) {
  const auto& problem = card.windows->problem;
  return problem.is(problem_no_driver) ||
         (!card.driver && !problem.is(problem_disabled) && !problem.is(problem_needs_restart));
}

// Returns the driver line, WinOF or WinOF-2, that the card has been given if it needs the other
// one. Otherwise it returns an empty string.
std::string wrong_line_of(const Node& node, const PciFunction& card) {
  const Strings& installed = node.snapshot.driver.or_empty().windows_lines;
  const std::string given =
      has_no_driver(card) && installed.size() == 1 ? installed[0] : card.windows->line;
  return card.model() != nullptr && given != card.windows_line() ? given : "";
}

}  // namespace

void judge_windows_driver_line(const Node& node, Verdict& verdict) {
  for (const PciFunction* card : node.cards) {
    verdict.applies();
    const std::string wrong = wrong_line_of(node, *card);
    if (wrong.empty()) continue;
    verdict.report(
        {.subject = node.subject_of(*card),
         .observed = wrong,
         .expected = fmt::format("{} (the driver for a {})", card->windows_line(), card->name()),
         .message = fmt::format("{} is installed, which does not support the {} at {}.", wrong,
                                card->name(), card->address),
         .advice = fmt::format("Install {}: WinOF is for ConnectX-3, and WinOF-2 for later cards.",
                               card->windows_line()),
         .at_most = node.is_unbound(*card) ? Severity::critical : Severity::warning});
  }
}

void judge_windows_driver_missing(const Node& node, Verdict& verdict) {
  if (node.is_driver_external || node.is_network_direct) return;
  for (const PciFunction* card : node.cards) {
    verdict.applies();
    if (!has_no_driver(*card) || node.is_explained(node.subject_of(*card))) continue;
    return verdict.report(
        {.subject = "driver",
         .observed = "no driver for " + card->address,
         .expected = fmt::format("{} (a card needs it)", card->windows_line()),
         .message =
             fmt::format("Windows has no driver for the {} at {}.", card->name(), card->address),
         .advice =
             fmt::format("Install {}; on Azure, the extension InfiniBandDriverWindows does that.",
                         card->windows_line()),
         .comes_with_boot = true});
  }
}

void judge_nd_provider(const Node& node, Verdict& verdict) {
  const WindowsServices& services = node.snapshot.services.or_empty();
  if (!services.providers) {
    const std::string reason = why_missing(services.providers.error(), "the Winsock catalogue");
    if (node.is_network_direct) verdict.blind(reason);
    if (services.providers.failed()) verdict.unknown(reason);
    return;
  }
  if (services.providers->empty() && node.is_network_direct) {
    verdict.report(
        {.subject = "network_direct",
         .observed = "no provider",
         .expected = "a provider in the Winsock catalogue (Network Direct needs one)",
         .message = "No Network Direct provider is installed.",
         .advice = "Add the extension InfiniBandDriverWindows. WinOF does not work on this size.",
         .comes_with_boot = true});
  }
  for (const NdProvider& provider : *services.providers) {
    verdict.applies();
    if (!provider.library_exists) {
      const std::string reason =
          why_missing(provider.library_exists.error(), "the library of " + provider.name);
      node.is_network_direct && !services.has_sound_provider() ? verdict.blind(reason)
                                                               : verdict.unknown(reason);
    }
    if (!provider.library_exists.is(false) || node.is_explained()) continue;
    verdict.report(
        {.subject = provider.name,
         .observed = provider.library + " does not exist",
         .expected = "its library (the Winsock catalogue names it)",
         .message =
             fmt::format("The Network Direct provider {} cannot be loaded: {} does not exist.",
                         provider.name, provider.library),
         .advice = "Install the driver again. MPI falls back to TCP without a provider.",
         .at_most = node.is_network_direct && !services.has_sound_provider() ? Severity::critical
                                                                             : Severity::warning});
  }
}

void judge_windows_nd_interface(const Node& node, Verdict& verdict) {
  if (!node.is_network_direct) return;
  const auto& addresses = node.snapshot.addresses;
  if (!addresses) return verdict.unknown(why_missing(addresses.error(), "the addresses"));
  verdict.applies();
  const auto is_rdma = [](const AssignedAddress& own) {
    return is_on_azure_rdma_network(own.address);
  };
  if (std::any_of(addresses->begin(), addresses->end(), is_rdma)) return;
  verdict.report(
      {.subject = "network_direct",
       .observed = "no connected adapter is on 172.16.0.0/16",
       .expected = "an address on Azure's RDMA network (Network Direct needs one)",
       .message = "The RDMA adapter is not set up: none is connected and on 172.16.0.0/16.",
       .advice = "Enable the adapter. If there is none, redeploy the VM in an availability "
                 "set or a scale set of an RDMA size.",
       .comes_with_boot = true});
}

void judge_opensm_stopped(const Node& node, Verdict& verdict) {
  const std::string& name = node.expect.opensm_service;
  if (name.empty()) return;
  const auto& service = node.snapshot.services.or_empty().opensm;
  if (!service) return verdict.blind(why_missing(service.error(), "the service " + name));
  verdict.applies();
  if (service->state == "running" || service->runs_by_hand) return;
  const bool is_missing = service->state == "missing";
  if (!is_missing && service->state != "stopped")
    return verdict.unknown(name + " is starting, stopping or paused");
  const std::string observed = is_missing          ? "not installed"
                               : service->disabled ? "disabled"
                                                   : "stopped";
  verdict.report(
      {.subject = name,
       .observed = observed,
       .expected = "running (expect.opensm_service)",
       .message = fmt::format("The service {} is {}. Without a subnet manager no link comes up.",
                              name, observed),
       .advice =
           is_missing
               ? R"(Make a service of WinOF's IB\Tools\opensm.exe --service, with an automatic start.)"
               : fmt::format(
                     "Run `Set-Service {0} -StartupType Automatic` and `Start-Service {0}`.",
                     shell_word(name)),
       .comes_with_boot = true});
}

void judge_windows_subnet_manager(const Node& node, Verdict& verdict) {
  for (const SeenPort& seen : node.ports) {
    if (seen.port.active() && seen.port.link_layer.is(infiniband_layer))
      verdict.unknown(
          "on Windows the subnet manager cannot be asked, and a port stays up without one");
  }
}

}  // namespace ibmedic
