#include "healing/system.h"

#include <thread>

#include "host/host.h"
#include "host/own_files.h"

namespace ibmedic {
namespace {

constexpr std::string_view sentinel_text = "*** System restart required by ibmedic ***\n";

class LocalSystem : public System {
 public:
  explicit LocalSystem(std::string rootfs) : rootfs_(std::move(rootfs)) {}

  Completion run(const Command& command) override { return run_command(command); }
  bool is_alive(const ProcessMark& command) override { return is_group_alive(command); }
  bool end(const ProcessMark& command) override { return end_group(command, Command().grace); }
  void sleep(Duration length) override { std::this_thread::sleep_for(length); }

  Outcome check_trusted(const std::string& path, const std::string& root) override {
    return ibmedic::check_trusted(path, root);
  }
  Result<bool> is_in_memory(const std::string& path) override {
    return ibmedic::is_in_memory(path);
  }

  // A package update may have written that file too, and its request is left alone.
  Outcome signal_reboot(const std::string& sentinel, bool wanted) override {
    const std::string path = path_in_root(rootfs_, sentinel);
    const auto present = read_own_file(path, attribute_limit);
    if (!wanted) return present.is(sentinel_text) ? remove_file(path) : done;
    if (!present.absent()) return done;
    return make_directories(path.substr(0, path.rfind('/') + 1)).then([&](auto /*made*/) {
      return replace_file(path, sentinel_text, Audience::everyone, Durability::cached);
    });
  }

 private:
  std::string rootfs_;
};

}  // namespace

std::unique_ptr<System> open_local_system(std::string rootfs) {
  return std::make_unique<LocalSystem>(std::move(rootfs));
}

}  // namespace ibmedic
