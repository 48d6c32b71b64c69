// Why a module is not loaded, and what gets it loaded.
#include <fmt/core.h>

#include "base/words.h"
#include "health/checks/advice.h"

namespace ibmedic {
namespace {

using AnyModuleTrouble = std::optional<ModuleTrouble>;

std::string kernel_of(const Node& node) { return node.snapshot.system.kernel.value_or("KERNEL"); }

const ModuleRefusal* refusal_of(const Node& node, std::string_view module) {
  for (const ModuleRefusal& refusal : node.snapshot.module_refusals) {
    if (refusal.module == module) return &refusal;
  }
  return nullptr;
}

std::string_view signature_rule_of(const LoadRules& rules) {
  switch (rules.signatures) {
    case LoadRules::Signatures::for_secure_boot: return "Secure Boot is on";
    case LoadRules::Signatures::for_lockdown:
      return "the kernel is in lockdown, as under Secure Boot";
    case LoadRules::Signatures::for_sig_enforce:
      return "module.sig_enforce is set, as under Secure Boot";
    case LoadRules::Signatures::optional: break;
  }
  return "the kernel demands signatures, as under Secure Boot";
}

std::string advice_to_sign(const LoadRules& rules, bool is_signed) {
  return fmt::format("{} with `mokutil --import` and a reboot, or {}.",
                     is_signed ? "Enrol the key that `modinfo` names"
                               : "Sign the driver's modules and enrol the key",
                     rules.signatures == LoadRules::Signatures::for_secure_boot
                         ? "switch Secure Boot off"
                         : "use modules that the kernel's maker has signed");
}

// Looks at one module for what keeps it out of the kernel. That is the module in question, or one
// that it needs.
class ModuleInquiry {
 public:
  ModuleInquiry(const Node& node, std::string module, std::string called)
      : node_(node),
        driver_(node.snapshot.driver.or_empty()),
        module_(std::move(module)),
        called_(std::move(called)) {
    if (const auto found = driver_.unloaded.find(module_); found != driver_.unloaded.end())
      unloaded_ = &found->second;
  }

  AnyModuleTrouble run() const {
    if (unloaded_ != nullptr && unloaded_->file.absent()) {
      return {{fmt::format("{} is not on disk for the kernel {}", called_, kernel_of(node_)),
               advice_to_install(node_, module_)}};
    }
    for (const auto step : {&ModuleInquiry::ban, &ModuleInquiry::logged, &ModuleInquiry::file}) {
      if (auto trouble = (this->*step)()) return trouble;
    }
    return std::nullopt;
  }

 private:
  AnyModuleTrouble ban() const {
    const auto found = driver_.load_rules.bans.find(module_);
    if (found == driver_.load_rules.bans.end() || !found->second.stops_modprobe) return {};
    const ModuleBan& ban = found->second;
    return {{fmt::format("{} is blacklisted by `{}` in {}", called_, ban.directive, ban.place),
             ban.place.starts_with('/')
                 ? "Remove that line, and build the initramfs again. Until then modprobe does not "
                   "load it."
                 : "Take it off the command line in the boot loader's config, and reboot."}};
  }

  AnyModuleTrouble logged() const {
    const ModuleRefusal* refusal = refusal_of(node_, module_);
    if (refusal == nullptr) return {};
    const auto refused = [&](std::string_view why) {
      return fmt::format("the kernel refused {} {} (\"{}\")", called_, why, refusal->line);
    };
    switch (refusal->reason) {
      case ModuleRefusal::Reason::symbols:
        return {{refused("for its symbols"), advice_for_symbols()}};
      case ModuleRefusal::Reason::version:
        return {{refused("as built for another kernel version"),
                 advice_to_rebuild(module_, kernel_of(node_))}};
      case ModuleRefusal::Reason::signature:
        return {{refused(fmt::format("since {}", signature_rule_of(driver_.load_rules))),
                 advice_to_sign(driver_.load_rules, !has_text(refusal->line, "unsigned"))}};
      case ModuleRefusal::Reason::blacklist:
        return {{refused("as blacklisted"),
                 "Take it out of module_blacklist on the kernel's command line, and reboot."}};
    }
    return {};
  }

  std::string advice_for_symbols() const {
    if (has_text(module_, "peer")) {
      return "It was built against another RDMA stack than the one that is loaded. Rebuild or "
             "reinstall the GPU driver after the RDMA driver, and then load it.";
    }
    return fmt::format(
        "It was built against other modules than those that are loaded, as when two releases of "
        "the driver are mixed. Rebuild or reinstall it for the kernel {} and the installed stack; "
        "then build the initramfs again, which may hold old modules, and reboot.",
        kernel_of(node_));
  }

  AnyModuleTrouble file() const {
    if (unloaded_ == nullptr || !unloaded_->file) return {};
    const DriverBuild& build = *unloaded_->file;
    const LoadRules& rules = driver_.load_rules;
    // A line that names no module may be about any other, so it only shows that the kernel refuses.
    const bool has_refused_one = refusal_of(node_, "") != nullptr;
    if (build.is_signed.is(false) &&
        (has_refused_one || rules.signatures != LoadRules::Signatures::optional)) {
      return {{fmt::format("{} is unsigned, and {}", called_, signature_rule_of(rules)),
               advice_to_sign(rules, false)}};
    }
    if (is_for_other_kernel(build, kernel_of(node_))) {
      return {{fmt::format("{} is built for the kernel {}", called_, *build.built_for_kernel),
               advice_to_rebuild(module_, kernel_of(node_))}};
    }
    if (has_refused_one && build.flavor != Flavor::inbox) {
      return {{fmt::format("{}, and the kernel has refused a module for its signature (\"{}\")",
                           signature_rule_of(rules), refusal_of(node_, "")->line),
               fmt::format("`modprobe {}` shows whether it was this one. {}", shell_word(module_),
                           advice_to_sign(rules, build.is_signed.is(true)))}};
    }
    return {};
  }

  const Node& node_;
  const Driver& driver_;
  const std::string module_;
  const std::string called_;  // how the sentence refers to it
  const UnloadedModule* unloaded_ = nullptr;
};

AnyModuleTrouble obstacle_to(const Node& node, const std::string& module) {
  const Driver& driver = node.snapshot.driver.or_empty();
  if (auto own = ModuleInquiry(node, module, "it").run()) return own;
  if (const auto found = driver.unloaded.find(module); found != driver.unloaded.end()) {
    for (const std::string& needed : found->second.needs) {
      if (auto trouble = ModuleInquiry(node, needed, needed).run())
        return {{fmt::format("it needs {}, and {}", needed, trouble->cause), trouble->advice}};
    }
  }
  if (driver.load_rules.is_loading_disabled) {
    return {
        {"kernel.modules_disabled is set",
         "List it in /etc/modules-load.d, so that it is loaded before that is set, and reboot."}};
  }
  return std::nullopt;
}

// With nothing known against it, the module only has to be loaded.
std::string advice_to_load(const Node& node, const std::string& module) {
  const Driver& driver = node.snapshot.driver.or_empty();
  const auto found = driver.unloaded.find(module);
  const bool is_added =
      found != driver.unloaded.end() && found->second.file.or_empty().flavor == Flavor::vendor;
  std::string advice =
      fmt::format("Run `modprobe {}`, and {}.", shell_word(module),
                  is_added && module.starts_with("mlx") ? "have openibd start at boot"
                                                        : "list it in /etc/modules-load.d");
  if (driver.load_rules.signatures != LoadRules::Signatures::optional &&
      (is_added || found == driver.unloaded.end())) {
    advice +=
        fmt::format(" If its key is rejected, that is because {}. {}",
                    signature_rule_of(driver.load_rules), advice_to_sign(driver.load_rules, true));
  }
  return advice;
}

}  // namespace

ModuleTrouble why_not_loaded(const Node& node, const std::string& module) {
  if (node.is_driver_external && is_rdma_module(module) && refusal_of(node, module) == nullptr)
    return {"",
            "The driver comes from outside the host: read the log of the container that loads it."};
  const auto obstacle = obstacle_to(node, module);
  const auto& bans = node.snapshot.driver.or_empty().load_rules.bans;
  const auto ban = bans.find(module);
  if (ban == bans.end() || ban->second.stops_modprobe)
    return obstacle.value_or(ModuleTrouble{"", advice_to_load(node, module)});
  const std::string banned = "blacklisted in " + ban->second.place;
  if (obstacle)
    return {obstacle->cause, fmt::format("{} It is also {}.", obstacle->advice, banned)};
  return {"it is " + banned,
          fmt::format("Remove that entry{}, or it stays out at each boot. Then run `modprobe {}`.",
                      ban->second.place.starts_with('/') ? " and build the initramfs again" : "",
                      shell_word(module))};
}

std::optional<ModuleTrouble> why_not_reloaded(const Node& node, const DriverBuild& on_disk) {
  const Driver& driver = node.snapshot.driver.or_empty();
  if (contains(driver.built_in, on_disk.module)) {
    return {{on_disk.module + " is built into this kernel",
             "No other build can take its place: boot a kernel that has it as a module."}};
  }
  if (on_disk.is_signed.is(false) &&
      driver.load_rules.signatures != LoadRules::Signatures::optional) {
    return {{fmt::format("the {} on disk is unsigned, and {}", on_disk.module,
                         signature_rule_of(driver.load_rules)),
             advice_to_sign(driver.load_rules, false)}};
  }
  return std::nullopt;
}

std::string advice_to_install(const Node& node, const std::string& module) {
  if (has_text(module, "peer"))
    return "It comes with the GPU driver: install or rebuild that, after the RDMA driver.";
  return fmt::format(
      "{} (on Ubuntu, the kernel's own are in linux-modules-extra-{}).",
      is_rdma_module(module)
          ? "Install the vendor's driver for this kernel, or the kernel's own modules"
          : "Check the name; then install or build the module for this kernel",
      kernel_of(node));
}

std::string advice_to_rebuild(const std::string& module, const std::string& kernel) {
  return fmt::format(
      "Build the driver for that kernel: `dkms autoinstall -k {}` with its headers installed, or "
      "{}.",
      shell_word(kernel),
      module.starts_with("mlx")
          ? "`mlnxofedinstall --add-kernel-support -k " + shell_word(kernel) + "`"
          : "its maker's installer");
}

}  // namespace ibmedic
