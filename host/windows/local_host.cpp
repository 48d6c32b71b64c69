#include "base/path.h"
#include "host/process/self.h"
#include "host/windows/questions.h"
#include "host/windows/win32.h"

namespace ibmedic {
namespace {

std::string hash_of_registry_id(const wchar_t* key, const wchar_t* name) {
  const auto id = registry_text(HKEY_LOCAL_MACHINE, key, name);
  return id ? std::to_string(stable_hash("ibmedic " + to_lower(narrow(*id)))) : "";
}

// --path.rootfs applies only to files. Windows's own calls always describe this machine.
class LocalHost : public Host {
 public:
  explicit LocalHost(std::string root) : root_(std::move(root)) {}

  Instant now() override { return system_now(); }

  Result<std::string> extract(const std::string& path, const Extractor& extractor) override {
    return extract_file(path_in_root(root_, path), path, extractor);
  }

  Result<Strings> list(const std::string& path) override {
    return list_directory(path_in_root(root_, path), path);
  }

  // Collectors ask about a link only to avoid following it, so its target does not matter.
  Result<std::string> read_link(const std::string& path) override {
    const DWORD attributes = ::GetFileAttributesW(native_path(path_in_root(root_, path)).c_str());
    if (attributes == INVALID_FILE_ATTRIBUTES) return system_error(path);
    if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0) return Error{};
    return std::string("a reparse point");
  }

  Result<FileStatus> status(const std::string& path) override {
    WIN32_FILE_ATTRIBUTE_DATA data{};
    if (::GetFileAttributesExW(native_path(path_in_root(root_, path)).c_str(),
                               GetFileExInfoStandard, &data) == 0)
      return system_error(path);
    return FileStatus{(data.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0,
                      std::uint64_t{data.nFileSizeHigh} << 32 | data.nFileSizeLow,
                      wall_time_of(data.ftLastWriteTime)};
  }

  Result<std::string> ask(const std::string& topic, const Question& question) override {
    using namespace windows;
    if (topic == platform_topic) return std::string("windows");
    if (topic == System::topic) return to_answer(read_system());
    if (topic == Devices::topic) return to_answer(read_devices());
    if (topic == Adapters::topic) return to_answer(read_adapters());
    if (topic == CounterSets::topic) return to_answer(read_counter_sets());
    if (topic == Protocols::topic) return to_answer(read_protocols());
    if (topic == Processes::topic) return to_answer(read_processes(true));
    if (topic == Connections::topic) return to_answer(read_connections());
    if (topic.starts_with(Service::topic))
      return to_answer(read_service(topic.substr(topic.find(": ") + 2)));
    return question();
  }

 private:
  std::string root_;
};

}  // namespace

Result<windows::System> windows::read_system() {
  const auto current = [](const wchar_t* name) {
    return narrow(
        registry_text(HKEY_LOCAL_MACHINE, LR"(SOFTWARE\Microsoft\Windows NT\CurrentVersion)", name)
            .or_empty());
  };
  DWORD boots = 0;
  DWORD size = sizeof boots;
  const bool counts_boots =
      ::RegGetValueW(
          HKEY_LOCAL_MACHINE,
          LR"(SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters)",
          L"BootId", RRF_RT_REG_DWORD, nullptr, &boots, &size) == ERROR_SUCCESS;
  return System{
      .name = host_name(),
      .version = "windows-" + current(L"CurrentBuildNumber"),
      .boot_id = counts_boots ? std::to_string(boots) : "",
      .uptime = system_now().steady,
      .hardware_hash = hash_of_registry_id(LR"(SYSTEM\HardwareConfig)", L"LastConfig"),
      .system_hash = hash_of_registry_id(LR"(SOFTWARE\Microsoft\Cryptography)", L"MachineGuid")};
}

std::shared_ptr<Host> open_local_host(const HostPaths& paths) {
  return std::make_shared<LocalHost>(paths.rootfs);
}

std::string path_in_root(const std::string& rootfs, const std::string& path) {
  if (starts_with_drive(path)) return path;
  return (rootfs == "/" ? environment_variable("SystemDrive").value_or("C:") : rootfs) + path;
}

Instant system_now() {
  return {.wall = std::chrono::floor<Duration>(std::chrono::system_clock::now()),
          .steady = Duration(::GetTickCount64())};
}

}  // namespace ibmedic
