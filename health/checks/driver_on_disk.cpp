// Whether the kernel that runs, and the one that boots next, have a driver for the cards.
#include <fmt/core.h>

#include "health/check.h"
#include "health/checks/advice.h"
#include "model/driver_modules.h"

namespace ibmedic {
namespace {

// The modules that the judged cards need.
Strings needed_modules(const Node& node) {
  if (node.is_network_direct) return {std::string(network_direct_module)};
  Strings modules;
  const auto add = [&](std::string_view module) {
    if (!contains(modules, module)) modules.emplace_back(module);
  };
  for (const PciFunction* card : node.cards) {
    if (card->model() != nullptr && !node.is_explained(node.subject_of(*card)))
      add(card->model()->module);
  }
  const Driver& driver = node.snapshot.driver.or_empty();
  const auto& build = driver.loaded ? driver.loaded : driver.installed;
  if (node.cards.empty() && !node.devices.empty() && build && build->module != "ib_core")
    add(build->module);
  for (const PciFunction* card : node.cards) {
    if (card->model() != nullptr) continue;
    // A card of an unknown model needs the module that drives it now. Some, like Intel's, are bound
    // to an Ethernet driver, and get their RDMA device from the loaded one.
    if (contains(driver_modules, card->driver.or_empty())) {
      add(*card->driver);
    } else if (node.device_on(*card) != nullptr && driver.loaded && build->module != "ib_core") {
      add(build->module);
    }
  }
  return modules;
}

// What the on-disk checks need, or null where they do not apply.
const Driver* driver_to_judge(const Node& node, Verdict& verdict) {
  const auto& driver = node.snapshot.driver;
  if (node.is_driver_external || driver.absent()) return nullptr;
  if (node.cards.empty() && node.devices.empty() && !node.is_network_direct) return nullptr;
  if (driver && !driver->installed.failed()) return &*driver;
  verdict.unknown(
      why_missing(driver ? driver->installed.error() : driver.error(), "the driver on disk"));
  return nullptr;
}

const KernelModules* running_modules(const Node& node, const Driver& driver) {
  return driver.modules_of(node.snapshot.system.kernel.or_empty());
}

bool is_loaded(const Driver& driver, const std::string& module) {
  const Strings& loaded = driver.modules.or_empty();
  return module == network_direct_module
             ? std::any_of(loaded.begin(), loaded.end(), is_network_direct_module)
             : contains(loaded, module);
}

// The vendor's mlx modules work only with the vendor's ib_core, and the other way round.
const DriverBuild* misfit_of(const KernelModules& modules, const DriverBuild& driver) {
  if (!driver.module.starts_with("mlx")) return nullptr;
  for (const std::string& name : {driver.module.substr(0, 4) + "_ib", std::string("ib_core")}) {
    const DriverBuild* other = modules.find(name);
    if (other != nullptr && other->flavor != driver.flavor) return other;
  }
  return nullptr;
}

// Why the kernel cannot load the module that it has; empty if it can.
std::string flaw_of(const KernelModules& modules, const DriverBuild& build) {
  if (is_for_other_kernel(build, modules.kernel))
    return fmt::format("{} is built for {}", build.module, *build.built_for_kernel);
  if (const DriverBuild* other = misfit_of(modules, build)) {
    return fmt::format("{} is {} and {} is {}", build.module, name_of(build.flavor), other->module,
                       name_of(other->flavor));
  }
  return {};
}

const KernelModules* other_kernel_with_own_build(const Node& node, const Driver& driver,
                                                 const std::string& module) {
  for (const KernelModules& other : driver.kernels) {
    const DriverBuild* build = other.find_driver(module);
    if (!node.snapshot.system.kernel.is(other.kernel) && build != nullptr &&
        build->flavor != Flavor::inbox)
      return &other;
  }
  return nullptr;
}

}  // namespace

void judge_driver_unsupported_card(const Node& node, Verdict& verdict) {
  const Driver& driver = node.snapshot.driver.or_empty();
  const KernelModules* modules = running_modules(node, driver);
  Reading<Version> vendor = driver.bundle_version;
  bool replaces_the_core = driver.loaded && driver.loaded->flavor == Flavor::vendor;
  if (!vendor && replaces_the_core) vendor = driver.loaded->version;
  if (const DriverBuild* build = modules != nullptr ? modules->find("mlx5_core") : nullptr;
      build != nullptr && build->flavor == Flavor::vendor) {
    replaces_the_core = true;
    if (build->version) vendor = build->version;
  }
  static const VersionRule without_mlx4 = *VersionRule::parse(">= 5.1");

  for (const PciFunction* card : node.cards) {
    if (card->model() == nullptr || card->model()->module != "mlx4_core") continue;
    if (node.snapshot.driver) verdict.applies();
    const bool works = !node.is_unbound(*card);
    if (!vendor || !without_mlx4.allows(*vendor) || (works && !replaces_the_core)) continue;
    verdict.report(
        {.subject = node.subject_of(*card),
         .observed = "vendor " + vendor->text(),
         .expected = "vendor 4.9, or the inbox driver (the vendor dropped mlx4 in 5.1)",
         .message = fmt::format("The vendor's driver {} does not support the {} at {}{}.",
                                vendor->text(), card->name(), card->address,
                                works ? "; it works only until the driver is reloaded" : ""),
         .advice = "Remove the vendor's stack and use the kernel's own driver, or install "
                   "MLNX_OFED 4.9 LTS.",
         .at_most = works ? Severity::warning : Severity::critical});
  }
}

void judge_driver_kernel_mismatch(const Node& node, Verdict& verdict) {
  const Driver* driver = driver_to_judge(node, verdict);
  if (driver == nullptr || !node.snapshot.system.kernel) return;
  const std::string& kernel = *node.snapshot.system.kernel;
  const KernelModules* modules = running_modules(node, *driver);
  const bool wants_own_build =
      node.is_network_direct || node.expect.driver.flavor == Flavor::vendor;

  for (const std::string& module : needed_modules(node)) {
    const DriverBuild* build = modules != nullptr ? modules->find_driver(module) : nullptr;
    if (build != nullptr) verdict.applies();
    std::string observed = build != nullptr ? flaw_of(*modules, *build) : "";
    Severity at_most = Severity::critical;

    // The usual silent failure: after a kernel update, the kernel's own driver has taken over.
    const bool fell_back = (build == nullptr || build->flavor == Flavor::inbox) &&
                           node.expect.driver.flavor != Flavor::inbox &&
                           !(driver->loaded && driver->loaded->flavor != Flavor::inbox);
    if (observed.empty() && fell_back) {
      if (const KernelModules* other = other_kernel_with_own_build(node, *driver, module)) {
        observed = fmt::format("{} is installed for {}", module, other->kernel);
        if (build != nullptr && !driver->bundle_version && !wants_own_build)
          at_most = Severity::warning;
      } else if (build != nullptr && driver->bundle_version && module.starts_with("mlx")) {
        observed =
            fmt::format("{} is installed without its modules", driver->bundle_version->text());
        if (!wants_own_build)
          at_most = Severity::info;  // its libraries alone may be what was wanted
      }
    }
    if (observed.empty()) continue;
    const bool runs_inbox = fell_back && is_loaded(*driver, module);
    std::string advice = advice_to_rebuild(module, kernel) + " Then reload it.";
    if (const auto obstacle = why_not_reloaded(node, {.module = module}))
      advice = fmt::format("{}. {}", obstacle->cause, obstacle->advice);
    return verdict.report(
        {.subject = "driver",
         .observed = observed,
         .expected = fmt::format("a driver built for {} (the running kernel)", kernel),
         .message =
             fmt::format("The installed driver does not fit the running kernel {}: {}.{}", kernel,
                         observed, runs_inbox ? " The kernel's own driver runs in its place." : ""),
         .advice = node.is_network_direct
                       ? "Boot the kernel that the module was built for: microsoft-hyper-v-rdma "
                         "fits only one."
                       : advice,
         .at_most = at_most});
  }
}

void judge_driver_missing(const Node& node, Verdict& verdict) {
  const Driver* driver = driver_to_judge(node, verdict);
  if (driver == nullptr || node.is_network_direct || node.is_explained()) return;
  const KernelModules* modules = running_modules(node, *driver);

  for (const std::string& module : needed_modules(node)) {
    verdict.applies();
    if ((modules != nullptr && modules->find(module) != nullptr) ||
        contains(driver->built_in, module))
      continue;
    const auto is_driven = [&](const PciFunction* card) {
      return card->model() != nullptr && card->model()->module == module &&
             (card->driver || !node.is_unbound(*card));
    };
    const bool works =
        is_loaded(*driver, module) || std::any_of(node.cards.begin(), node.cards.end(), is_driven);
    // A container sees the kernel's modules, and may not see the host's files.
    if (modules == nullptr && (works || !node.snapshot.system.kernel)) {
      verdict.unknown("the running kernel has no modules.dep under /lib/modules");
      continue;
    }
    return verdict.report(
        {.subject = "driver",
         .observed = fmt::format("no {} on disk", module),
         .expected = fmt::format("{} (a card needs it)", module),
         .message =
             fmt::format("No driver is installed for the running kernel: {} is not on disk{}.",
                         module, works ? ", and works only until it is reloaded" : ""),
         .advice = advice_to_install(node, module),
         .at_most = works ? Severity::warning : Severity::critical});
  }
}

void judge_driver_next_boot(const Node& node, Verdict& verdict) {
  const Driver* driver = driver_to_judge(node, verdict);
  if (driver == nullptr || driver->next_kernel.absent() || !node.snapshot.system.kernel) return;
  if (!driver->next_kernel)
    return verdict.unknown(why_missing(driver->next_kernel.error(), "the next kernel"));
  const auto& [next, is_guess] = *driver->next_kernel;
  const KernelModules* modules = driver->modules_of(next);
  const auto& in_use = driver->loaded ? driver->loaded : driver->installed;
  const Flavor flavor = node.expect.driver.flavor.value_or(in_use ? in_use->flavor : Flavor::inbox);

  for (const std::string& module : needed_modules(node)) {
    verdict.applies();
    // What is wrong with the running kernel's driver has been told, and is mended in one go.
    if (node.snapshot.system.kernel.is(next) || node.is_explained()) return;
    const DriverBuild* build = modules != nullptr ? modules->find_driver(module) : nullptr;
    std::string observed = build == nullptr ? "it has no " + module : flaw_of(*modules, *build);
    if (build != nullptr && build->flavor == Flavor::inbox && flavor != Flavor::inbox && in_use &&
        in_use->flavor != Flavor::inbox)
      observed = "it has only the inbox " + module;
    if (observed.empty()) continue;
    return verdict.report(
        {.subject = "driver",
         .observed = fmt::format("{}: {}", next, observed),
         .expected = fmt::format("the {} driver (the running kernel has it)", name_of(flavor)),
         .message = fmt::format("The next boot's kernel, {}{}, will lack the {} driver: {}.", next,
                                is_guess ? " (a guess: the highest installed)" : "",
                                name_of(flavor), observed),
         .advice =
             "Do not reboot yet. " +
             (flavor == Flavor::vendor
                  ? advice_to_rebuild(module, next)
                  : "Install that kernel's modules, or keep the running kernel the default.")});
  }
}

}  // namespace ibmedic
