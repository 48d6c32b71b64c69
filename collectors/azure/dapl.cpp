#include "base/path.h"
#include "collectors/azure/dat_conf.h"
#include "collectors/list.h"
#include "collectors/ports/sysfs_values.h"
#include "host/process/self.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

// A UTF-16 dat.conf is reduced to this byte order mark. It is too short to be taken for a
// provider's line.
constexpr const char* utf16_mark = "\xff\xfe";

// Keeps only the lines that name the provider. Comments and other records become empty lines, so
// that the line numbers stay right.
Host::Extractor lines_of(const std::string& name, bool takes_crlf) {
  return [name, takes_crlf](OpenFile& file) {
    return file.read_all(mebibyte).then([&](const std::string& text) -> Result<std::string> {
      if (text.starts_with(utf16_mark) || text.starts_with("\xfe\xff"))
        return std::string(utf16_mark);
      std::string kept;
      for (const std::string_view line : split(text, '\n')) {
        if (has_text(line, name) && !trim(line).starts_with('#')) kept += line;
        kept += '\n';
      }
      if (takes_crlf) std::erase(kept, '\r');
      return kept;
    });
  };
}

class DaplReader : public SlowReader<DaplProvider> {
 public:
  explicit DaplReader(const std::shared_ptr<Host>& host)
      : SlowReader(host, "dat.conf", &Snapshot::dapl) {}

 private:
  Reading<DaplProvider> load(const Round& round) override {
    const CollectorSettings& settings = *round.settings;
    if (settings.dapl_provider.empty()) return {};
    is_windows_ = windows::runs_on(files().host());
    for (const std::string& path : places(settings)) {
      const auto text = files().noted(
          files().host().extract(path, lines_of(settings.dapl_provider, is_windows_)));
      if (text.absent()) continue;
      if (!text) return text.error();
      if (*text == utf16_mark)
        return DaplProvider{path, 1, "it is UTF-16, which the library cannot read"};
      DaplProvider provider = find_dapl_provider(*text, settings.dapl_provider);
      provider.file = path;
      if (!provider.library.empty()) look_around(provider);
      return provider;
    }
    return DaplProvider();
  }

  Strings places(const CollectorSettings& settings) const {
    if (!settings.dapl_file.empty()) return {with_slashes(settings.dapl_file)};
    if (is_windows_) return {"/DAT/dat.conf", "D:/dat/dat.conf"};
    return {"/etc/dat.conf", "/etc/rdma/dat.conf", "/usr/local/etc/dat.conf"};
  }

  void look_around(DaplProvider& provider) {
    provider.library = expand_variables(provider.library, [&](const std::string& name) {
      return files().host().ask("variable " + name, [&] { return environment_variable(name); });
    });
    if (is_windows_) {
      provider.library_exists = find_windows_library(with_slashes(provider.library));
      return;
    }
    provider.library_exists = find_library(provider.library);
    if (!provider.adapter.empty() && !has_text(provider.adapter, "/")) {
      provider.interface_index =
          files().parse("/sys/class/net/" + provider.adapter + "/ifindex", parse_small_decimal);
    }
  }

  Reading<bool> find_library(const std::string& library) {
    Reading<bool> found = false;
    for (const std::string& directory : has_text(library, "/") ? Strings{""} : library_path()) {
      const auto status = files().noted(
          files().host().status(directory + (library.starts_with('/') ? "" : "/") + library));
      if (status && !status->is_directory) return true;
      if (status.failed()) found = status.error();
    }
    return found;
  }

  // Windows also looks for a DLL without a path beside the job's program and along the job's PATH.
  // We know neither, so not finding such a DLL does not prove that it is missing.
  Reading<bool> find_windows_library(const std::string& library) {
    const bool is_bare = !has_text(library, "/") && !has_text(library, ":");
    for (const std::string& folder :
         is_bare ? Strings{"/Windows/System32/", "/Windows/"} : Strings{""}) {
      const auto status = files().noted(files().host().status(folder + library));
      if (status.failed()) return status.error();
      if (status) return !status->is_directory;
    }
    return is_bare ? invalid(library + " is not in Windows's own folders") : Reading<bool>(false);
  }

  Strings library_path() {
    Strings directories{"/usr/local/lib", "/usr/local/lib64"};
    for (const std::string root : {"/usr/lib", "/lib"}) {
      for (const char* rest :
           {"", "64", "/x86_64-linux-gnu", "/aarch64-linux-gnu", "/powerpc64le-linux-gnu"})
        directories.push_back(root + rest);
    }
    Strings lists{"/etc/ld.so.conf"};
    for (const std::string& name : files().list("/etc/ld.so.conf.d").or_empty())
      lists.push_back("/etc/ld.so.conf.d/" + name);
    for (const std::string& list : lists) {
      const std::string text = files().host().read(list, 16 * attribute_limit).or_empty();
      for (const std::string_view line : split(text, '\n')) {
        if (line.starts_with('/')) directories.emplace_back(trim(line));
      }
    }
    return directories;
  }

  bool is_windows_ = false;
};

}  // namespace

std::shared_ptr<Reader> make_dapl_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<DaplReader>(host);
}

}  // namespace ibmedic
