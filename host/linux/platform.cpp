#include "host/platform.h"

#include <crypt.h>
#include <dlfcn.h>
#include <sched.h>
#include <sys/resource.h>

#include <cstdlib>

#include "host/linux/descriptor.h"
#include "host/process/service.h"

namespace ibmedic {
namespace {

Error only_on_windows() { return invalid("that is for Windows; here, use ibmedic.service"); }

}  // namespace

const Platform& own_platform() {
  static const Platform platform{.config_file = "/etc/ibmedic/config.yaml",
                                 .state_directory = "/var/lib/ibmedic",
                                 .checks_passwords = true};
  return platform;
}

Strings command_arguments(int count, char** arguments) {
  return {arguments + std::min(count, 1), arguments + count};
}

Strings clean_environment() {
  return {"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"};
}

bool is_absolute_path(std::string_view path) { return path.starts_with('/'); }

std::string hash_password_like(const std::string& password, const std::string& hash) {
  const auto work = std::make_unique<crypt_data>();
  // This avoids crypt_r(), because AddressSanitizer defines that name itself and the linker then
  // drops libcrypt as unused.
  const char* computed = ::crypt_rn(password.c_str(), hash.c_str(), work.get(), sizeof *work);
  return computed != nullptr ? computed : "";
}

Outcome pin_to_cpus(const std::vector<unsigned>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const unsigned cpu : cpus) CPU_SET(cpu, &set);
  if (::sched_setaffinity(0, sizeof set, &set) == 0) return done;
  return errno == EINVAL ? invalid("this process may use none of those CPUs")
                         : system_error("sched_setaffinity");
}

// SCHED_IDLE would be too low: beside a job that spins on every core, scrapes would time out.
Outcome lower_priority() {
  const sched_param none{};
  if (::setpriority(PRIO_PROCESS, 0, 19) < 0 || ::sched_setscheduler(0, SCHED_BATCH, &none) < 0)
    return system_error("cannot lower the priority");
  return done;
}

// LeakSanitizer looks for leaks in an exit handler, which does not run here. It is called only on
// request, because it has to stop every thread, and waits for ever for one that hangs.
void exit_at_once(int exit_code) {
  if (std::getenv("IBMEDIC_CHECK_LEAKS") != nullptr) {
    if (void* check = ::dlsym(RTLD_DEFAULT, "__lsan_do_leak_check"))
      reinterpret_cast<void (*)()>(check)();
  }
  std::_Exit(exit_code);
}

Outcome install_own_service(const Strings& /*arguments*/) { return only_on_windows(); }
Outcome uninstall_own_service() { return only_on_windows(); }
Error run_as_service(const std::function<int()>& /*work*/) { return only_on_windows(); }
Outcome start_service(const std::string& /*name*/) { return only_on_windows(); }

}  // namespace ibmedic
