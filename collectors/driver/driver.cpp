#include "collectors/driver/boot_loader.h"
#include "collectors/driver/load_rules.h"
#include "collectors/driver/module_index.h"
#include "collectors/list.h"
#include "collectors/node/system.h"
#include "model/driver_modules.h"

namespace ibmedic {
namespace {

constexpr std::size_t script_limit = mebibyte;
constexpr std::size_t other_kernel_limit = 6;

std::string pick_driver_module(const Strings& present) {
  for (const std::string& module : present) {
    if (is_network_direct_module(module)) return module;
  }
  for (const char* module : driver_modules) {
    if (contains(present, module)) return module;
  }
  return {};
}

// ofed_info is a script with the release written into it, so it is read and never run.
Result<std::string> extract_bundle_version(OpenFile& file) {
  const auto script = file.read_all(script_limit);
  if (!script) return script.error();
  for (const std::string_view label : {"MLNX_OFED_LINUX-", "OFED-internal-", "OFED-"}) {
    for (auto at = script->find(label); at != std::string::npos; at = script->find(label, at + 1)) {
      const std::size_t start = at + label.size();
      std::string version =
          script->substr(start, script->find_first_of(" \t\r\n:\"');", start) - start);
      if (Version::parse(version)) return version;
    }
  }
  return invalid("it names no release");
}

// Text that is no checksum is an error. It would differ from the checksum on disk, and be taken for
// a stale driver.
Reading<std::string> parse_checksum(std::string_view text) {
  if (to_lower(trim(text)).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") !=
      std::string::npos)
    return invalid(quote(trim(text)) + " is not a checksum");
  return parse_label(text);
}

// Keeps only the names from /proc/modules, since the rest of a line holds a kernel address.
Result<std::string> extract_module_names(OpenFile& file) {
  std::string names;
  const Outcome outcome = file.for_each_line(mebibyte, [&](std::string_view line) {
    names.append(line.substr(0, line.find(' '))).append("\n");
  });
  if (!outcome) return outcome.error();
  return names;
}

// The modules of which a check may have to say why they are not loaded.
Strings modules_of_interest(const CollectorSettings& settings) {
  Strings modules(std::begin(driver_modules), std::end(driver_modules));
  modules.insert(modules.end(), std::begin(companion_modules), std::end(companion_modules));
  for (const std::string& module : settings.expected_modules)
    modules.push_back(loaded_name_of(module));
  if (!settings.driver_module.empty()) modules.push_back(settings.driver_module);
  return modules;
}

class DriverReader : public SlowReader<Driver> {
 public:
  explicit DriverReader(const std::shared_ptr<Host>& host)
      : SlowReader(host, "/sys/module and /lib/modules", &Snapshot::driver),
        installed_(files()),
        load_rules_(*host) {}

 private:
  // The driver is read in full only rarely. This cheap look at the loaded module makes a reload
  // show at once.
  bool has_changed(const Round& /*round*/) override {
    const std::string directory = "/sys/module/" + watched_module_;
    const auto version = files().host().read(directory + "/version");
    const bool is_loaded = version || !files().host().status(directory).absent();
    auto signs = std::pair(is_loaded, version.or_empty());
    return std::exchange(watched_signs_, signs) != signs;
  }

  bool is_whole(const Driver& driver) const override {
    return !driver.loaded.failed() && !driver.installed.failed() &&
           !(driver.loaded && driver.loaded->version.failed());
  }

  Reading<Driver> load(const Round& round) override {
    if (round.fresh) installed_.forget();
    const std::string& configured = round.settings->driver_module;
    of_interest_ = modules_of_interest(*round.settings);
    Driver driver;
    driver.modules = read_loaded_modules(driver.built_in);
    const std::string script = "/usr/bin/ofed_info";
    driver.bundle_version = files().parsed(files().host().extract(script, extract_bundle_version),
                                           script, Version::parse);

    const auto running = read_kernel_release(files());
    const auto index = running.then(
        [&](const std::string& kernel) { return installed_.index(kernel, of_interest_); });
    driver.has_module_index = static_cast<bool>(index);
    const std::string module =
        configured.empty() ? pick_driver_module(driver.modules.or_empty()) : configured;
    driver.installed = index.then([&](const ModuleIndex& found) {
      return read_installed(found, configured.empty() && module == "ib_core" ? "" : module);
    });
    driver.loaded = driver.modules.then([&](const Strings& modules) {
      return contains(modules, module) ? Reading<DriverBuild>(read_loaded(module, driver))
                                       : Error{};
    });
    if (driver.modules && index) {
      for (const std::string& name : index->built_in) {
        if (!contains(*driver.modules, name)) driver.modules->push_back(name);
        if (!contains(driver.built_in, name)) driver.built_in.push_back(name);
      }
    }
    driver.load_rules = load_rules_.read();
    if (driver.modules && index) read_unloaded(*index, round.settings->expected_modules, driver);

    read_kernels(running.or_empty(), configured, driver);
    driver.from_container = !files().list("/run/mellanox/drivers").or_empty().empty();

    watched_module_ = module.empty() ? "ib_core" : module;
    has_changed(round);
    return driver;
  }

  void read_unloaded(const ModuleIndex& index, const Strings& expected, Driver& driver) {
    using enum InstalledModules::Depth;
    const bool needs_signatures = driver.load_rules.signatures != LoadRules::Signatures::optional;
    const auto add = [&](const std::string& module) {
      if (contains(*driver.modules, module)) return false;
      if (!index.has(module) && !contains(index.lacking, module) && !is_rdma_module(module))
        return false;
      // To look inside can mean to unpack megabytes, and most of these modules are for cards that
      // the node does not have.
      const bool is_expected = std::any_of(expected.begin(), expected.end(), [&](const auto& name) {
        return loaded_name_of(name) == module;
      });
      const bool look_inside = is_expected || (needs_signatures && index.may_be_added(module));
      driver.unloaded[module].file = installed_.build(index, module, look_inside ? content : place);
      return true;
    };
    for (const std::string& module : of_interest_) {
      if (!add(module) || !index.needs.contains(module)) continue;
      const Strings& needs = index.needs.at(module);
      for (const std::string& needed : Strings(needs.rbegin(), needs.rend())) {
        if (driver.unloaded.contains(needed) || add(needed))
          driver.unloaded[module].needs.push_back(needed);
      }
    }
  }

  void read_kernels(const std::string& running, const std::string& configured, Driver& driver) {
    const Strings installed = installed_.kernels();
    driver.next_kernel = read_next_kernel(files(), installed);
    const std::string next = driver.next_kernel.or_empty().release;
    const bool wants_others = !driver.installed || driver.installed->flavor == Flavor::inbox;
    std::size_t others = 0;
    for (const std::string& kernel : Strings(installed.rbegin(), installed.rend())) {
      const bool boots = kernel == running || kernel == next;
      if (!boots && (!wants_others || ++others > other_kernel_limit)) continue;
      auto modules = installed_.index(kernel, of_interest_).then([&](const ModuleIndex& index) {
        return read_modules(index, configured, boots);
      });
      if (modules) driver.kernels.emplace_back(std::move(*modules)).kernel = kernel;
      // An index that cannot be read must not be taken for a kernel without a driver.
      if (modules.failed() && kernel == next) driver.next_kernel = modules.error();
      if (modules.failed() && kernel == running) driver.installed = modules.error();
    }
  }

  Reading<KernelModules> read_modules(const ModuleIndex& index, const std::string& configured,
                                      bool boots) {
    KernelModules modules;
    for (const std::string& module : index.names()) {
      const bool is_driver = module == configured || is_network_direct_module(module) ||
                             (contains(driver_modules, module) && module != "ib_core");
      if (!is_driver && module != "ib_core" && module != "mlx5_ib" && module != "mlx4_ib") continue;
      // Only a module that did not come with the kernel can be built for another one.
      const bool look_inside = boots && is_driver && index.may_be_added(module);
      using enum InstalledModules::Depth;
      const auto build = installed_.build(index, module, look_inside ? content : place);
      if (build.failed()) return build.error();
      if (build) modules.builds.emplace(module, *build);
    }
    return modules;
  }

  // /sys/module also lists built-in modules, which /proc/modules does not. Both are read, since a
  // copy of a node's files may have only one of them.
  Reading<Strings> read_loaded_modules(Strings& built_in) {
    auto modules = files().list("/sys/module");
    const auto table = files().noted(files().host().extract("/proc/modules", extract_module_names));
    const auto loadable = split_words(table.or_empty());
    for (const std::string& module : of_interest_) {
      if (contains(modules.or_empty(), module) && !contains(loadable, module) &&
          looks_built_in(module, static_cast<bool>(table)))
        built_in.push_back(module);
    }
    if (!table) return modules.absent() ? table.error() : modules;
    Strings names = std::move(modules).or_empty();
    for (const std::string_view name : split_words(*table)) {
      if (!contains(names, name)) names.emplace_back(name);
    }
    return names;
  }

  // This tells even where modules.builtin cannot be seen. A copy of a node's files may hold only
  // the version of a module, so without /proc/modules the lack of those files proves nothing.
  bool looks_built_in(const std::string& module, bool is_known_unlisted) {
    const Strings entries = files().host().list("/sys/module/" + module).or_empty();
    for (const char* of_loadable : {"initstate", "refcnt", "taint", "coresize"}) {
      if (contains(entries, of_loadable)) return false;
    }
    return is_known_unlisted || contains(entries, "parameters") || contains(entries, "uevent");
  }

  Reading<DriverBuild> read_installed(const ModuleIndex& index, const std::string& module) {
    return installed_.build(index, module.empty() ? pick_driver_module(index.names()) : module);
  }

  DriverBuild read_loaded(const std::string& module, const Driver& driver) {
    const std::string directory = "/sys/module/" + module;
    DriverBuild build{.module = printable(module)};
    build.version = files().parse(directory + "/version", Version::parse);
    build.source_checksum = files().parse(directory + "/srcversion", parse_checksum);
    // A version alone does not show whose module it is: the inbox mlx4_core says 4.0-0, and the
    // vendor had a release 4.0 too.
    const bool out_of_tree = has_text(files().label(directory + "/taint").or_empty(), "O");
    const auto& on_disk = driver.installed;
    const bool is_vendor_file = on_disk && on_disk->flavor == Flavor::vendor && on_disk->version &&
                                build.version && on_disk->version->text() == build.version->text();
    if (out_of_tree || is_vendor_file || contains(*driver.modules, "mlx_compat"))
      build.flavor = Flavor::vendor;
    if (is_network_direct_module(module)) build.flavor = Flavor::network_direct;
    return build;
  }

  InstalledModules installed_;
  LoadRulesReader load_rules_;
  Strings of_interest_;
  std::string watched_module_ = "ib_core";
  std::pair<bool, std::string> watched_signs_;
};

}  // namespace

std::shared_ptr<Reader> make_driver_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<DriverReader>(host);
}

}  // namespace ibmedic
