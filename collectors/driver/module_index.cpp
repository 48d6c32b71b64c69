// depmod's indexes are parsed here and not by libkmod, which opens files by itself, so that a
// capture could not hold what it read.
#include "collectors/driver/module_index.h"

#include <set>

#include "collectors/driver/module_file.h"
#include "collectors/node/system.h"

namespace ibmedic {
namespace {

constexpr std::size_t extracts_kept = 64;

// Distributions keep their own modules here. DKMS does too, on a distribution that it does not
// know.
bool is_under_kernel(std::string_view path) { return path.starts_with("kernel/"); }

// Keeps the paths of the RDMA modules, and the whole lines of the modules `also`. Each of those
// that the file lacks gives a line "-name", since a capture can be replayed with a config that asks
// for others. It reads modules.dep, whose lines are "path: dependencies", and modules.builtin,
// whose lines are "path".
Host::Extractor rdma_paths(const Strings& also, bool may_be_empty) {
  return [also, may_be_empty](OpenFile& file) -> Result<std::string> {
    std::string paths;
    std::set<std::string> unseen(also.begin(), also.end());
    bool names_a_module = false;
    const Outcome outcome = file.for_each_line(module_index_limit, [&](std::string_view line) {
      const std::string_view path = line.substr(0, line.find(':'));
      names_a_module = names_a_module || has_text(path, ".ko");
      const std::string name = module_name_of(path);
      if (unseen.erase(name) > 0) {
        paths.append(line).append("\n");
      } else if (is_rdma_module(name)) {
        paths.append(path).append("\n");
      }
    });
    if (!outcome) return outcome.error();
    // modprobe reads modules.dep.bin and not this file, so a damaged one does not show that the
    // driver is missing.
    if (!names_a_module && !may_be_empty) return invalid("it names no module");
    for (const std::string& name : unseen) paths.append("-").append(name).append("\n");
    return paths;
  };
}

void add_index_line(std::string_view line, ModuleIndex& index) {
  const auto colon = std::min(line.find(':'), line.size());
  const std::string_view path = trim(line.substr(0, colon));
  if (path.empty()) return;
  if (path.starts_with('-')) {
    index.lacking.emplace_back(path.substr(1));
    return;
  }
  const std::string name = module_name_of(path);
  index.paths.emplace(name, path);
  for (const std::string_view needed : split_words(line.substr(std::min(colon + 1, line.size())))) {
    index.needs[name].push_back(module_name_of(needed));
    index.paths.emplace(module_name_of(needed), needed);
  }
}

}  // namespace

bool ModuleIndex::is_added(const std::string& module) const {
  return paths.contains(module) &&
         (!is_under_kernel(paths.at(module)) || contains(from_dkms, module));
}

bool ModuleIndex::may_be_added(const std::string& module) const {
  // No kernel comes with mlx_compat, and the vendor's modules are installed all together.
  const auto compat = paths.find("mlx_compat");
  return is_added(module) ||
         (paths.contains(module) && compat != paths.end() && is_under_kernel(compat->second));
}

Strings ModuleIndex::names() const {
  Strings all = built_in;
  for (const auto& [name, path] : paths) all.push_back(name);
  return all;
}

std::string ModuleIndex::file_of(const std::string& module) const {
  const std::string& path = paths.at(module);
  return path.starts_with('/') ? path : directory + "/" + path;
}

std::string module_name_of(std::string_view path) {
  const std::string_view file = base_name(path);
  return loaded_name_of(file.substr(0, file.find(".ko")));
}

Reading<std::string> InstalledModules::extract(const std::string& path,
                                               const Host::Extractor& extractor) {
  const auto status = files_.host().status(path);
  if (!status) return status.error();
  const auto known = extracts_.find(path);
  if (known != extracts_.end() && known->second.first == *status) return known->second.second;
  auto text = files_.host().extract(path, extractor);
  if (extracts_.size() >= extracts_kept) forget();
  if (text || text.error().cause == Cause::invalid) extracts_[path] = {*status, text};
  return text;
}

Reading<ModuleIndex> InstalledModules::index(const std::string& kernel, const Strings& also) {
  if (std::exchange(also_, also) != also) forget();
  ModuleIndex index;
  Reading<std::string> paths;
  for (const char* root : {"/lib/modules/", "/usr/lib/modules/"}) {
    index.directory = root + kernel;
    paths = files_.noted(extract(index.directory + "/modules.dep", rdma_paths(also, false)));
    if (!paths.absent()) break;
  }
  if (!paths) return paths.error();
  for (const std::string_view line : split(*paths, '\n')) add_index_line(line, index);

  const auto built_in =
      files_.noted(extract(index.directory + "/modules.builtin", rdma_paths(also, true)));
  if (built_in.failed()) return built_in.error();
  for (const std::string_view path : split_words(built_in.or_empty())) {
    if (!path.starts_with('-')) index.built_in.push_back(module_name_of(path));
  }
  index.from_dkms = find_dkms_modules(index, kernel);
  return index;
}

// DKMS keeps a copy of each module that it has installed. The sizes are compared because the
// kernel's package, installed again, overwrites the module and leaves that copy. The folder is
// only a further clue, so a failure to read it is not counted.
Strings InstalledModules::find_dkms_modules(const ModuleIndex& index, const std::string& kernel) {
  Host& host = files_.host();
  Strings modules;
  const auto add_installed = [&](const std::string& copies) {
    for (const std::string& file : host.list(copies).or_empty()) {
      const std::string module = module_name_of(file);
      if (!index.paths.contains(module) || index.is_added(module)) continue;
      const auto copy = host.status(join({copies, file}, "/"));
      const auto installed = host.status(index.file_of(module));
      if (copy && installed && copy->size == installed->size) modules.push_back(module);
    }
  };
  const std::string tree = "/var/lib/dkms";
  for (const std::string& package : host.list(tree).or_empty()) {
    for (const std::string& link : host.list(join({tree, package}, "/")).or_empty()) {
      // The link's name ends with the architecture, and a kernel's release can have dashes too.
      if (link.substr(0, link.rfind('-')) == "kernel-" + kernel)
        add_installed(join({tree, package, link, "module"}, "/"));
    }
  }
  return modules;
}

// A copy of a node's files may have the index without the modules. A file that is not there then
// proves nothing.
bool InstalledModules::has_module_files(const ModuleIndex& index) {
  const Strings entries = files_.list(index.directory).or_empty();
  return std::any_of(entries.begin(), entries.end(), [](const std::string& entry) {
    return entry == "kernel" || entry == "extra" || entry.ends_with("updates");
  });
}

Strings InstalledModules::kernels() {
  auto names = files_.list("/lib/modules");
  if (names.absent()) names = files_.list("/usr/lib/modules");
  Strings kernels = std::move(names).or_empty();
  // A kernel that was removed can leave its directory behind, but not its index.
  std::erase_if(kernels, [&](const std::string& kernel) {
    return !parse_kernel_release(kernel).is(kernel) ||
           (files_.host().status("/lib/modules/" + kernel + "/modules.dep").absent() &&
            files_.host().status("/usr/lib/modules/" + kernel + "/modules.dep").absent());
  });
  return kernels;
}

Flavor InstalledModules::flavor_of(const ModuleIndex& index, const std::string& module) {
  if (is_network_direct_module(module)) return Flavor::network_direct;
  if (index.is_added(module)) return Flavor::vendor;
  if (!index.may_be_added(module)) return Flavor::inbox;
  const auto facts = files_.noted(extract(index.file_of(module), extract_module_facts));
  return find_fact(facts.or_empty(), "intree").is("Y") ? Flavor::inbox : Flavor::vendor;
}

Reading<DriverBuild> InstalledModules::build(const ModuleIndex& index, const std::string& module,
                                             Depth depth) {
  DriverBuild build{.module = module};
  if (!index.paths.contains(module))
    return index.has(module) ? Reading<DriverBuild>(build) : Error{};
  const std::string file = index.file_of(module);
  const auto status = files_.noted(files_.host().status(file));
  if (status.failed() || (status.absent() && has_module_files(index))) return status.error();
  build.path = printable(index.paths.at(module), attribute_limit);
  build.flavor = flavor_of(index, module);
  // A compressed inbox module is not opened: unpacking it costs megabytes, and it has no version to
  // find.
  if (!status || depth == Depth::place || (build.flavor == Flavor::inbox && !file.ends_with(".ko")))
    return build;

  const auto facts = files_.noted(extract(file, extract_module_facts));
  const auto fact = [&](std::string_view key) {
    return facts.then([&](const std::string& text) { return find_fact(text, key); });
  };
  build.version = fact("version").then(Version::parse);
  build.source_checksum = fact("srcversion");
  build.is_signed =
      fact("signed").then([](const std::string& word) { return Result(word == "Y"); });
  build.built_for_kernel = fact("vermagic").then([](const std::string& magic) {
    return parse_label(magic.substr(0, magic.find(' ')));
  });
  return build;
}

}  // namespace ibmedic
