// Whether a card can reach the memory of a GPU directly.
#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"
#include "health/checks/advice.h"

namespace ibmedic {
namespace {

// Returns null if the GPUDirect checks have nothing to judge.
const Gpus* gpus_to_judge(const Node& node, Verdict& verdict) {
  const auto& gpus = node.snapshot.gpus;
  // A card that no config asks for and that has no address may be a plain network card.
  const auto is_for_jobs = [](const SeenPort& seen) {
    const auto& roce = seen.port.roce;
    return seen.port.active() &&
           !(seen.is_unasked && roce && (!roce->has_v2_address || seen.is_virtual()));
  };
  if (gpus.absent() || std::none_of(node.ports.begin(), node.ports.end(), is_for_jobs))
    return nullptr;
  if (!gpus || !gpus->lacking.empty())
    verdict.unknown(why_missing(gpus ? failure(gpus->lacking) : gpus.error(), "the GPUs"));
  return gpus && !gpus->all.empty() ? &*gpus : nullptr;
}

// The RDMA stack takes a DMA-BUF from Linux 5.12 on.
Reading<bool> takes_dma_buf(const Node& node) {
  const auto is_mlx4 = [](const SeenPort& seen) { return seen.device.driver.is("mlx4_core"); };
  if (std::all_of(node.ports.begin(), node.ports.end(), is_mlx4)) return false;
  return node.snapshot.system.kernel.then([](const std::string& release) -> Reading<bool> {
    const auto parts = split(release, '.');
    const auto number = [&](std::size_t at) {
      const std::string_view part = at < parts.size() ? parts[at] : "";
      return parse_decimal(part.substr(0, part.find_first_not_of("0123456789"))).value_or(0);
    };
    if (number(0) > 5 || (number(0) == 5 && number(1) >= 12)) return true;
    if (has_text(release, ".el8")) return failure("RHEL 8's kernel may have it despite its number");
    return false;
  });
}

ModuleTrouble why_no_peer_memory(const Node& node, const GpuDriver& driver) {
  const std::string rebuild =
      "Install the GPU driver again, or build it again with DKMS, now that the vendor's RDMA stack "
      "is in place; then run `modprobe nvidia_peermem`.";
  const std::string other_way = " NVIDIA's open kernel modules on Linux 5.12 need no such module.";
  for (const ModuleRefusal& refusal : node.snapshot.module_refusals) {
    if (refusal.reason == ModuleRefusal::Reason::symbols &&
        (refusal.module == "nvidia_peermem" || refusal.module == "nv_peer_mem")) {
      return {fmt::format("{} was built against another RDMA stack (the kernel says \"{}\")",
                          refusal.module, refusal.line),
              rebuild + other_way};
    }
  }
  if (driver.is_idle_module_unlinked) {
    return {
        driver.idle_module + " was built against another RDMA stack, one that takes no peer memory",
        rebuild + other_way};
  }
  const std::string module = driver.idle_module.empty() ? "nvidia_peermem" : driver.idle_module;
  return {module + " is not loaded",
          fmt::format("Run `modprobe {}`, and list it in /etc/modules-load.d. It comes with the "
                      "GPU driver, and needs the vendor's RDMA stack.{}",
                      shell_word(module), other_way)};
}

void judge_gpu_driver(const Node& node, GpuMaker maker, const GpuDriver& driver, Verdict& verdict) {
  const bool is_nvidia = maker == GpuMaker::nvidia;
  const std::string name = is_nvidia ? "nvidia" : "amdgpu";
  if (!driver.is_loaded) return verdict.unknown("the GPUs' driver, " + name + ", is not loaded");
  const Reading<bool> is_taken = takes_dma_buf(node);
  if (driver.has_peer_memory.is(true) || (driver.exports_dma_buf.is(true) && is_taken.is(true)))
    return;
  if (!driver.has_peer_memory)
    return verdict.unknown(why_missing(driver.has_peer_memory.error(), "the memory peers"));
  if (!driver.exports_dma_buf.is(false) && !is_taken.is(false)) {
    const Error& error = is_taken ? driver.exports_dma_buf.error() : is_taken.error();
    return verdict.unknown("there is no peer memory, and DMA-BUF is uncertain: " + error.message);
  }
  const auto [cause, advice] =
      is_nvidia ? why_no_peer_memory(node, driver)
                : ModuleTrouble{"amdkfd is no memory peer of the RDMA stack",
                                "Install AMD's driver again after the vendor's RDMA stack, or move "
                                "to Linux 5.12 or later."};
  verdict.report(
      {.subject = name,
       .observed = "neither peer memory nor DMA-BUF",
       .expected = "one of them (the node has GPUs)",
       .message = fmt::format(
           "The cards cannot reach GPU memory, so jobs copy through the host's and run slowly: {}, "
           "and DMA-BUF needs {}.",
           cause, is_taken.is(false) ? "Linux 5.12 and a card that takes it" : "the open driver"),
       .advice = advice,
       .comes_with_boot = true});
}

std::string iommu_sentence(const Reading<std::string>& type) {
  if (type.absent()) return "The IOMMU is off, so that costs speed.";
  if (type.is("identity")) return "The IOMMU passes it through, so that costs speed.";
  if (type.or_empty().starts_with("DMA"))
    return "The IOMMU translates (" + *type + "), so transfers can fail or hang.";
  return "The IOMMU may translate, and transfers can then fail or hang.";
}

std::string redirects_text(unsigned control) {
  Strings names;
  for (const AcsControl& each : acs_controls) {
    if ((control & acs_redirects & each.bit) != 0)
      names.push_back(fmt::format("{}+", each.lspci_name));
  }
  return join(names, " ");
}

void judge_path_to_gpus(const Gpus& gpus, const Device& device, const GpuAffinity& affinity,
                        Verdict& verdict) {
  Strings redirecting;
  Strings observed;
  std::vector<Gpu> cut_off;
  for (const Gpu& gpu : affinity.gpus) {
    if (gpu.has_data_direct) continue;
    bool is_redirected = false;
    for (const std::string& bridge : affinity.bridges.at(gpu.address)) {
      const Reading<unsigned>& control = gpus.acs.at(bridge);
      if (control.failed()) verdict.unknown(why_missing(control.error(), "ACS"));
      if ((control.value_or(0) & acs_redirects) == 0) continue;
      is_redirected = true;
      if (contains(redirecting, bridge)) continue;
      redirecting.push_back(bridge);
      observed.push_back(fmt::format("{} has {}", bridge, redirects_text(*control)));
    }
    if (is_redirected) cut_off.push_back(gpu);
  }
  if (redirecting.empty()) return;
  Strings commands;
  for (const std::string& bridge : redirecting)
    commands.push_back(fmt::format("`setpci -s {} ECAP_ACS+6.w=0000`", shell_word(bridge)));
  verdict.report(
      {.subject = device.name,
       .observed = join(observed, ", "),
       .expected = "no redirect (a card and its GPU on one switch)",
       .message = fmt::format("ACS on {} sends the traffic between {} and {} through the CPU. {}",
                              join(redirecting, ", "), device.name, gpus_text(cut_off),
                              iommu_sentence(affinity.iommu)),
       .advice = fmt::format("Switch ACS off in the BIOS, where it may go with VT-d, AMD-Vi or "
                             "IOMMU. Until the next boot: {}. Leave it on if this host lends "
                             "devices to guests, which it keeps apart.",
                             join(commands, ", ")),
       .comes_with_boot = true});
}

}  // namespace

void judge_gpudirect_unavailable(const Node& node, Verdict& verdict) {
  const Gpus* gpus = node.is_explained() ? nullptr : gpus_to_judge(node, verdict);
  if (gpus == nullptr) return;
  verdict.applies();
  for (const auto& [maker, driver] : gpus->drivers) judge_gpu_driver(node, maker, driver, verdict);
}

// Without a switch between them the traffic goes through the root complex anyway, and a guest needs
// ACS to be on.
void judge_gpudirect_redirected(const Node& node, Verdict& verdict) {
  if (node.snapshot.gpus.or_empty().is_virtual_machine) return;
  const Gpus* gpus = gpus_to_judge(node, verdict);
  if (gpus == nullptr) return;
  verdict.applies();
  const Device* judged = nullptr;
  for (const SeenPort& seen : node.ports) {
    const GpuAffinity* affinity = gpu_affinity_of(node.snapshot, seen.device);
    if (affinity == nullptr || affinity->path != GpuPath::pcie_switch || !affinity->serves ||
        seen.is_virtual() || !seen.port.active() || judged == &seen.device)
      continue;
    judged = &seen.device;
    judge_path_to_gpus(*gpus, seen.device, *affinity, verdict);
  }
}

}  // namespace ibmedic
