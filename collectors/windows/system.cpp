#include "collectors/list.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

class WindowsSystemReader : public Reader {
 public:
  explicit WindowsSystemReader(std::shared_ptr<Host> host)
      : Reader(std::move(host), "the registry") {}

  Parts read(const Round& /*round*/) override {
    system_ = files().noted(windows::ask<windows::System>(files().host()));
    return {};
  }

  bool store(Snapshot& snapshot) override {
    if (!system_) {
      store_stuck(snapshot, system_.error(), {});
      return false;
    }
    snapshot.system = {parse_label(system_->name),
                       parse_label(system_->version),
                       parse_label(system_->boot_id),
                       system_->uptime,
                       {system_->hardware_hash, system_->system_hash}};
    return true;
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.system = {.kernel = error, .boot_id = error, .uptime = error};
  }

 private:
  Reading<windows::System> system_;
};

}  // namespace

std::shared_ptr<Reader> make_windows_system_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<WindowsSystemReader>(host);
}

}  // namespace ibmedic
