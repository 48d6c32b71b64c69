#pragma once

#include <map>
#include <string>

#include "collectors/files.h"
#include "model/driver.h"

namespace ibmedic {

constexpr std::size_t module_index_limit = 8 * mebibyte;

// Where modprobe finds the RDMA modules of one kernel.
struct ModuleIndex {
  std::string directory;
  std::map<std::string, std::string> paths;  // by module name; relative to the directory
  Strings built_in;
  // For each module that was asked for, those that it needs. The last is loaded first.
  std::map<std::string, Strings> needs;
  Strings lacking;    // those that were asked for, and that modules.dep does not name
  Strings from_dkms;  // the modules under kernel/ that DKMS has put there

  bool has(const std::string& module) const {
    return paths.contains(module) || contains(built_in, module);
  }
  // Whether the module's file is known to have come from elsewhere than the kernel's package.
  bool is_added(const std::string& module) const;
  // The same, or else it lies among the vendor's under kernel/, and only its content can tell.
  bool may_be_added(const std::string& module) const;
  Strings names() const;
  std::string file_of(const std::string& module) const;
};

// "kernel/drivers/net/mlx5-core.ko.xz" is mlx5_core.
std::string module_name_of(std::string_view path);

// Reads modules.dep and module files, which are large, again only once they have changed.
class InstalledModules {
 public:
  enum class Depth { place, content };

  explicit InstalledModules(Files& files) : files_(files) {}

  // `also` are modules to index although they may be none of the known RDMA ones.
  Reading<ModuleIndex> index(const std::string& kernel, const Strings& also);

  // Absent when the index lacks the module, or names a file that is not there.
  Reading<DriverBuild> build(const ModuleIndex& index, const std::string& module,
                             Depth depth = Depth::content);
  // Lists the installed kernels that have a module index, lowest first.
  Strings kernels();

  void forget() { extracts_.clear(); }

 private:
  bool has_module_files(const ModuleIndex& index);
  Flavor flavor_of(const ModuleIndex& index, const std::string& module);
  Strings find_dkms_modules(const ModuleIndex& index, const std::string& kernel);
  Reading<std::string> extract(const std::string& path, const Host::Extractor& extractor);

  Files& files_;
  Strings also_;  // for which the indexes were extracted
  std::map<std::string, std::pair<FileStatus, Reading<std::string>>> extracts_;
};

}  // namespace ibmedic
