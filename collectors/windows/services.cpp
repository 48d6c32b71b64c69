#include "collectors/list.h"
#include "collectors/windows/providers.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

class ServicesReader : public SlowReader<WindowsServices> {
 public:
  explicit ServicesReader(const std::shared_ptr<Host>& host)
      : SlowReader(host, "Winsock and the service manager", &Snapshot::services) {}

 private:
  bool is_whole(const WindowsServices& services) const override {
    return !services.providers.failed() && !services.opensm.failed();
  }

  Reading<WindowsServices> load(const Round& round) override {
    const std::string& name = round.settings->opensm_service;
    return WindowsServices{read_nd_providers(files()), name.empty() ? Error{} : read_manager(name)};
  }

  Reading<ManagerService> read_manager(const std::string& name) {
    const auto service = files().noted(windows::ask<windows::Service>(files().host(), name));
    // A missing service comes with a message. An absent answer without one comes from a capture
    // that never asked about this service.
    if (service.absent() && !service.error().message.empty())
      return ManagerService{name, "missing"};
    if (!service) return service.error();
    return ManagerService{name, service->state, service->disabled, service->runs_by_hand};
  }
};

}  // namespace

std::shared_ptr<Reader> make_windows_services_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<ServicesReader>(host);
}

}  // namespace ibmedic
