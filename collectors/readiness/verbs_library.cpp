#include "collectors/readiness/verbs_library.h"

namespace ibmedic {
namespace {

constexpr const char* verbs_library_folders[] = {"/usr/lib/x86_64-linux-gnu",
                                                 "/usr/lib/aarch64-linux-gnu",
                                                 "/usr/lib/powerpc64le-linux-gnu",
                                                 "/usr/lib64",
                                                 "/usr/lib",
                                                 "/usr/local/lib64",
                                                 "/usr/local/lib"};
constexpr const char* verbs_config_folders[] = {"/etc/libibverbs.d", "/usr/etc/libibverbs.d",
                                                "/usr/local/etc/libibverbs.d"};
constexpr std::size_t verbs_provider_limit = 64;

// A line is "driver mlx5", or has the path of the provider up to "-rdmav".
void add_registered_providers(std::string_view config, Strings& registered) {
  for (const std::string_view line : split(config, '\n')) {
    const auto words = split_words(line);
    if (words.size() < 2 || words[0] != "driver" || registered.size() == verbs_provider_limit)
      continue;
    std::string_view name = base_name(words[1]);
    if (words[1].starts_with('/') && name.starts_with("lib")) name.remove_prefix(3);
    registered.emplace_back(name);
  }
}

// Gives "mlx5" for "libmlx5-rdmav34.so", and nothing for a file that is no provider.
std::optional<std::string> provider_in_file_name(const std::string& file) {
  const auto end = file.find("-rdmav");
  if (!file.starts_with("lib") || end == std::string::npos) return std::nullopt;
  return file.substr(3, end - 3);
}

Outcome add_provider_files(Host& host, const std::string& folder, VerbsLibrary& library) {
  const auto files = host.list(folder + "/libibverbs");
  if (files.failed()) return files.error();
  for (const std::string& file : files.or_empty()) {
    if (library.providers.size() == verbs_provider_limit) break;
    const auto provider = provider_in_file_name(file);
    // Some are links to a library of another package, which may be gone.
    if (provider && !host.status(join({folder, "libibverbs", file}, "/")).absent())
      library.providers.push_back(*provider);
  }
  return done;
}

// Older releases, and builds from source, keep the providers beside the library.
void add_providers_beside(Host& host, const std::string& folder, VerbsLibrary& library) {
  const auto is_found = [&](const std::string& name) { return contains(library.providers, name); };
  if (std::all_of(library.registered.begin(), library.registered.end(), is_found)) return;
  const auto take_providers = [&]() -> Result<std::string> {
    Strings names;
    for (const std::string& file : host.off_the_record().list(folder).or_empty()) {
      if (const auto provider = provider_in_file_name(file)) names.push_back(*provider);
    }
    return join(names, "\n");
  };
  const std::string names = host.ask("providers in " + folder, take_providers).or_empty();
  for (const std::string_view name : split_words(names)) library.providers.emplace_back(name);
}

}  // namespace

Reading<VerbsLibrary> find_verbs_library(Host& host) {
  Strings folders;
  for (const char* folder : verbs_library_folders) {
    if (host.status(std::string(folder) + "/libibverbs.so.1")) folders.emplace_back(folder);
  }
  if (folders.empty()) return {};
  if (!host.status("/etc")) return failure("/etc cannot be seen");
  VerbsLibrary library;
  for (const char* folder : verbs_config_folders) {
    const auto files = host.list(folder);
    if (files.failed()) return files.error();
    for (const std::string& file : files.or_empty()) {
      const auto config = host.read(join({folder, file}, "/"));
      if (!config && config.error().cause == Cause::denied) return config.error();
      add_registered_providers(config.or_empty(), library.registered);
    }
  }
  for (const std::string& folder : folders) {
    if (const Outcome added = add_provider_files(host, folder, library); !added)
      return added.error();
  }
  for (const std::string& folder : folders) add_providers_beside(host, folder, library);
  return library;
}

}  // namespace ibmedic
