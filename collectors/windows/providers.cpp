#include "collectors/windows/providers.h"

#include "base/path.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

Reading<bool> exists(Files& files, const std::string& library) {
  if (library.empty()) return failure("the catalogue does not give its path");
  const std::string path = with_slashes(library);
  const auto status = files.noted(
      files.host().status(starts_with_drive(path) ? path : "/Windows/System32/" + path));
  if (status.failed()) return status.error();
  // Windows would search further folders for a relative path, so the DLL may exist all the same.
  if (!status && !starts_with_drive(path)) return failure("its path is not absolute");
  return status && !status->is_directory;
}

}  // namespace

Reading<std::vector<NdProvider>> read_nd_providers(Files& files) {
  const auto catalogue = files.noted(windows::ask<windows::Protocols>(files.host()));
  if (!catalogue) return catalogue.error();
  std::vector<NdProvider> providers;
  for (const auto& entry : catalogue->all) {
    const NdProvider provider{printable(entry.provider_id), printable(entry.name),
                              entry.network_direct_version(), printable(entry.path, 1024)};
    // One provider has an entry for each address family.
    const auto is_same = [&](const NdProvider& other) {
      return other.id == provider.id && other.version == provider.version;
    };
    if (provider.version != 0 && std::none_of(providers.begin(), providers.end(), is_same))
      providers.emplace_back(provider).library_exists = exists(files, entry.path);
  }
  return providers;
}

}  // namespace ibmedic
