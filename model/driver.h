#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "model/reading.h"
#include "model/version.h"

namespace ibmedic {

enum class Flavor { vendor, inbox, network_direct };

constexpr std::array<Flavor, 3> every(Flavor /*kind*/) {
  return {Flavor::vendor, Flavor::inbox, Flavor::network_direct};
}

constexpr std::string_view name_of(Flavor flavor) {
  switch (flavor) {
    case Flavor::vendor: return "vendor";
    case Flavor::inbox: return "inbox";
    case Flavor::network_direct: return "network_direct";
  }
  return {};
}

// One build of the module that carries the driver's version, in memory or on disk.
struct DriverBuild {
  std::string module;
  Flavor flavor = Flavor::inbox;
  Reading<Version> version;  // most inbox modules have none
  Reading<std::string> source_checksum;
  // The path and the kernel are known only for a module on disk.
  std::string path;  // relative to the kernel's module directory
  Reading<std::string> built_for_kernel;
  Reading<bool> is_signed;  // whoever signed it
};

// A module that a card or the config may need, and that is not loaded.
struct UnloadedModule {
  Reading<DriverBuild> file;  // absent if the running kernel has none on disk
  // The modules that it needs and that are not loaded either, in the order of loading.
  Strings needs;
};

// A setting that keeps a module from being loaded at boot, or at all.
struct ModuleBan {
  std::string place;      // a file, or the kernel's command line
  std::string directive;  // "blacklist", "install", "module_blacklist"
  bool stops_modprobe = false;
};

// What can keep the kernel from loading a module that is on disk.
struct LoadRules {
  // Whether modules must be signed, and why.
  enum class Signatures { optional, for_secure_boot, for_lockdown, for_sig_enforce };

  Signatures signatures = Signatures::optional;
  bool is_loading_disabled = false;       // until the next boot
  std::map<std::string, ModuleBan> bans;  // by module
};

// The modules that decide which driver one kernel gets.
struct KernelModules {
  std::string kernel;
  std::map<std::string, DriverBuild> builds;  // those that modprobe would find, by module

  const DriverBuild* find(std::string_view module) const;
  // As find(), but the name of the Network Direct module matches any of its versioned builds.
  const DriverBuild* find_driver(std::string_view module) const;
};

struct NextKernel {
  std::string release;
  bool is_guess = false;  // the highest one installed, since the boot loader did not say
};

struct Driver {
  Reading<DriverBuild> loaded;
  // What modprobe would load into the running kernel. Absent when its index names no driver.
  Reading<DriverBuild> installed;
  // Whether that index exists; without it, `installed` says nothing.
  bool has_module_index = false;
  // The vendor's release on disk, whichever kernels it was built for.
  Reading<Version> bundle_version;
  // Every module that is loaded or built in.
  Reading<Strings> modules;
  Strings built_in;  // those among the drivers and the expected modules
  // By module. One of which the running kernel's index tells nothing is left out.
  std::map<std::string, UnloadedModule> unloaded;
  LoadRules load_rules;

  // The modules of the running kernel and of the next one to boot. If the running kernel has no
  // vendor's driver, all other installed kernels are listed too. A kernel without a module index is
  // left out.
  std::vector<KernelModules> kernels;
  Reading<NextKernel> next_kernel;
  // NVIDIA's driver container has put its own modules in place.
  bool from_container = false;
  Strings windows_lines;  // WinOF, WinOF-2: those whose folder is there

  const KernelModules* modules_of(std::string_view kernel) const;
};

// The modules of the RDMA stack, of all those that a node has loaded.
bool is_rdma_module(std::string_view name);
constexpr std::string_view network_direct_module = "hv_network_direct";
// Ubuntu has one for each version of the host's driver: hv_network_direct_144_0.
bool is_network_direct_module(std::string_view name);

// modprobe takes a dash for an underscore, and the kernel shows only underscores.
std::string loaded_name_of(std::string_view module);

// "vendor 24.10-1.1.4", "inbox".
std::string to_text(const DriverBuild& build);

// weak-updates/ holds links to another kernel's build, on purpose.
bool is_for_other_kernel(const DriverBuild& build, const std::string& kernel);

// The module's own version, or else the bundle's.
Reading<Version> installed_version(const Driver& driver);

}  // namespace ibmedic
