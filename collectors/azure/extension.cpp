#include <tuple>

#include "collectors/azure/extension_status.h"
#include "collectors/azure/waagent_conf.h"
#include "collectors/list.h"
#include "model/version.h"

namespace ibmedic {
namespace {

constexpr const char* windows_root = "/Packages/Plugins";

// One unpacked version of an extension.
struct Handler {
  std::string name;  // <Publisher>.<Type>
  Version version;
  std::string directory;
  Reading<std::string> state;

  bool is_in_use() const { return state.is("Enabled") || state.is("Installed"); }
};

struct NumberedFile {
  WallTime modified;
  std::uint64_t number = 0;
  std::string path;
};

std::string_view after_last_dot(std::string_view name) { return name.substr(name.rfind('.') + 1); }

bool is_wanted(std::string_view name, const CollectorSettings& settings) {
  Strings wanted = settings.further_extensions;
  // A name with "__" in it is a handler's downloaded package, and not an installed handler.
  if (settings.every_extension) return name.starts_with("Microsoft.") && !has_text(name, "__");
  if (!settings.expected_extension.empty()) wanted.push_back(settings.expected_extension);
  for (const auto type : {linux_extension, windows_extension, deprecated_extension})
    wanted.emplace_back(type);
  return std::any_of(wanted.begin(), wanted.end(), [&](const std::string& other) {
    return to_lower(other) == to_lower(name) || to_lower(other) == to_lower(after_last_dot(name));
  });
}

Result<Version> parse_directory_version(std::string_view text) {
  if (text.find_first_not_of("0123456789.") != std::string_view::npos) return {};
  return Version::parse(text);
}

Result<std::string> extract_handler_state(OpenFile& file) {
  const auto bytes = file.read_all(attribute_limit);
  if (!bytes) return bytes.error();
  constexpr std::string_view states[] = {"NotInstalled", "Installed", "Enabled", "FailedUpgrade"};
  std::string state(trim(decode_text(*bytes)));
  if (!contains(states, state)) return invalid("it holds no handler state");
  return state;
}

class ExtensionReader : public SlowReader<std::vector<Extension>> {
 public:
  explicit ExtensionReader(const std::shared_ptr<Host>& host)
      : SlowReader(host, "the Azure agent's extensions", &Snapshot::extensions) {}

 private:
  bool is_whole(const std::vector<Extension>& extensions) const override {
    return std::none_of(extensions.begin(), extensions.end(), [](const Extension& extension) {
      return extension.status == ExtensionStatus::unknown;
    });
  }

  Reading<std::vector<Extension>> load(const Round& round) override {
    std::map<std::string, std::vector<Handler>> by_type;
    for (const std::string& root :
         {read_agent_config(files()).or_empty().library_directory, std::string(windows_root)}) {
      const auto entries = files().list(root);
      if (entries.failed()) return entries.error();
      for (const std::string& entry : entries.or_empty()) {
        if (!is_wanted(entry.substr(0, entry.find('-')), *round.settings)) continue;
        auto handlers = find_handlers(root, entry);
        if (!handlers) return handlers.error();
        for (Handler& handler : *handlers)
          by_type[to_lower(after_last_dot(handler.name))].push_back(std::move(handler));
      }
    }
    std::vector<Extension> extensions;
    for (const auto& [type, handlers] : by_type) extensions.push_back(read_extension(handlers));
    return extensions;
  }

  // A handler's directory is <name>-<version>/ on Linux, and <name>/<version>/ on Windows.
  Result<std::vector<Handler>> find_handlers(const std::string& root, const std::string& entry) {
    std::vector<Handler> handlers;
    const std::string path = root + "/" + entry;
    const auto hyphen = entry.find('-');
    const auto add = [&](std::string_view version_text, const std::string& directory) {
      const auto version = parse_directory_version(version_text);
      if (!version) return;
      handlers.push_back({printable(entry.substr(0, hyphen)), *version, directory,
                          read_file(directory + "/config/HandlerState", extract_handler_state)});
    };
    if (hyphen != std::string::npos) {
      add(entry.substr(hyphen + 1), path);
      return handlers;
    }
    const auto versions = files().list(path);
    if (versions.failed()) return versions.error();
    for (const std::string& version : versions.or_empty()) add(version, join({path, version}, "/"));
    return handlers;
  }

  // The extension's settings lie beside these files and hold secrets. A symbolic link could lead to
  // them, so none is followed.
  Reading<std::string> read_file(const std::string& path, const Host::Extractor& extractor) {
    if (files().host().read_link(path))
      return files().noted<std::string>(invalid(path + ": it is a link"));
    return files().noted(files().host().extract(path, extractor));
  }

  // Like Azure's agent, this takes the highest version that is in use. After a failed first install
  // no version is in use, and that failure must be reported, so then it takes the highest of all.
  Extension read_extension(const std::vector<Handler>& handlers) {
    const Handler& current = *std::max_element(
        handlers.begin(), handlers.end(), [](const Handler& one, const Handler& other) {
          if (one.is_in_use() != other.is_in_use()) return other.is_in_use();
          return std::is_lt(one.version.order(other.version));
        });
    const auto dot = current.name.rfind('.');
    Extension extension{.type = std::string(after_last_dot(current.name)),
                        .publisher = dot == std::string::npos ? "" : current.name.substr(0, dot),
                        .version = current.version.text(),
                        .directory = current.directory,
                        .handler_state = current.state};
    for (const Handler& other : handlers) {
      if (other.state.is("FailedUpgrade") && std::is_gt(other.version.order(current.version))) {
        extension.failed_upgrade = other.version.text();
      }
    }
    if (const auto line = read_file(current.directory + "/config/HandlerStatus", extract_status)) {
      StatusLine handler = parse_status_line(*line);
      extension.handler_status = std::move(handler.status);
      extension.handler_code = std::move(handler.code);
    }
    if (const Outcome outcome = read_status(extension); !outcome)
      extension.unknown_because = outcome.error().message;
    return extension;
  }

  // Lists the files named "[<name>.]<number><suffix>", oldest first, without opening them. Azure's
  // agent also orders them by time, since sequence numbers can go down.
  Result<std::vector<NumberedFile>> numbered_files(const std::string& directory,
                                                   std::initializer_list<const char*> folders,
                                                   std::string_view suffix) {
    std::vector<NumberedFile> found;
    for (const char* folder : folders) {
      const std::string path = directory + "/" + folder;
      const auto names = files().list(path);
      if (names.failed()) return names.error();
      for (const std::string& name : names.or_empty()) {
        if (!name.ends_with(suffix)) continue;
        const auto number = parse_decimal(
            after_last_dot(std::string_view(name).substr(0, name.size() - suffix.size())));
        const std::string file = join({path, name}, "/");
        const auto status = number ? files().noted(files().host().status(file)) : Error{};
        if (status.failed()) return status.error();
        if (status) found.push_back({status->modified, *number, file});
      }
    }
    std::sort(found.begin(), found.end(), [](const NumberedFile& one, const NumberedFile& other) {
      return std::tie(one.modified, one.number) < std::tie(other.modified, other.number);
    });
    return found;
  }

  Outcome read_status(Extension& extension) {
    const auto settings =
        numbered_files(extension.directory, {"config", "RuntimeSettings"}, ".settings");
    if (!settings) return settings.error();
    const auto reports = numbered_files(extension.directory, {"status", "Status"}, ".status");
    if (!reports) return reports.error();
    if (const auto& newest = settings->empty() ? *reports : *settings; !newest.empty()) {
      extension.sequence = newest.back().number;
      extension.updated_at = newest.back().modified;
    }
    const auto report =
        std::find_if(reports->rbegin(), reports->rend(),
                     [&](const NumberedFile& file) { return extension.sequence.is(file.number); });
    if (report == reports->rend()) {
      // There is no status file for this sequence number. Azure's agent takes that to mean that the
      // handler is still at work, unless the handler's command has failed.
      const bool command_failed =
          extension.handler_status.is("notready") && extension.handler_code.value_or(0) != 0;
      extension.status = command_failed ? ExtensionStatus::error : ExtensionStatus::transitioning;
      return done;
    }
    extension.updated_at = report->modified;
    const auto line = read_file(report->path, extract_status);
    if (!line) return line.error();
    const StatusLine parsed = parse_status_line(*line);
    for (const ExtensionStatus status : every(ExtensionStatus{})) {
      if (name_of(status) != parsed.status) continue;
      extension.status = status;
      extension.code = parsed.code;
      return done;
    }
    return invalid(report->path + ": it holds a handler's status, not an extension's");
  }
};

}  // namespace

std::shared_ptr<Reader> make_extension_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<ExtensionReader>(host);
}

}  // namespace ibmedic
