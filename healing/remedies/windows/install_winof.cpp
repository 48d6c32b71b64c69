#include <fmt/core.h>

#include "base/path.h"
#include "healing/remedies/hook_interface.h"
#include "healing/remedies/windows/hooks.h"
#include "host/own_files.h"
#include "host/platform.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

// Left to itself, the installer flashes the cards' firmware and may restart the node.
constexpr const char* unattended = R"(/S /v/qn /v"/norestart" /v" MT_SKIPFWUPGRD=1")";

constexpr int other_install_at_work = 1618;

struct Installer {
  std::string_view line;
  Version version;
};

// Tells the driver and its version from the vendor's file name, such as
// MLNX_WinOF2-2_22_50000_All_x64.exe or MLNX_VPI_WinOF-5_50_53000_All_....exe.
Result<Installer> identify(const std::string& path) {
  std::string name = to_lower(base_name(path));
  const auto at = name.find("winof");
  const bool is_second = has_text(name, "winof2");
  std::replace(name.begin(), name.end(), '_', '.');
  const auto start = at == std::string::npos ? at : name.find_first_of("-.", at);
  const auto version =
      start == std::string::npos ? Error{} : Version::parse(name.substr(start + 1));
  if (!version || version->numbers().size() < 2 || !name.ends_with(".exe"))
    return invalid("the installer needs the vendor's own file name, which says what it installs");
  return Installer{is_second ? winof2 : winof, branch_of(*version)};
}

Outcome check_fit(const Installer& installer, const Snapshot& snapshot) {
  if (!snapshot.pci) return invalid("the cards cannot be listed");
  const auto expected = environment_variable("IBMEDIC_EXPECT_VERSION").then(VersionRule::parse);
  if (expected && !branch_of(*expected).allows(installer.version))
    return invalid(fmt::format("the installer is for {}, and {} is expected",
                               installer.version.text(), expected->text()));
  bool has_card = false;
  for (const PciFunction& card : *snapshot.pci) {
    if (card.model() == nullptr || card.windows_line() != installer.line) continue;
    has_card = true;
    const auto& installed = card.windows->version;
    if (!expected && card.driver &&
        (!installed || std::is_gt(branch_of(*installed).order(installer.version))))
      return invalid(
          "the installer may be older than the installed driver, and expect.driver.version does "
          "not ask for it");
  }
  if (!has_card) return invalid(fmt::format("no card of this node takes {}", installer.line));
  return done;
}

}  // namespace

Result<HookPlan> plan_install_winof(const HookContext& context) {
  if (context.arguments.size() != 1 || !is_absolute_path(context.arguments[0]))
    return invalid("it takes the installer's absolute path, and nothing else");
  const std::string path = with_slashes(context.arguments[0]);
  const auto installer = check_trusted(path).then([&](auto /*trusted*/) { return identify(path); });
  if (!installer) return installer.error();
  if (const Outcome fit = check_fit(*installer, context.observe()); !fit) return fit.error();
  if (writable_bytes(path_in_root("/", "/")).value_or(0) < 1024 * mebibyte)
    return invalid("the system's drive needs 1 GiB free");

  return HookPlan{fmt::format("run {} {}", path, unattended), [path]() -> Result<int> {
                    const Completion completion =
                        run_command({.arguments = {path},
                                     .environment = clean_environment(),
                                     .timeout = 24h,  // the remedy's own ends it
                                     .unquoted_tail = unattended});
                    print(completion.output);
                    const auto& code = completion.exit_code;
                    if (code.is(0) || code.is(reboot_needed_code)) return code;
                    if (code.is(other_install_at_work)) return hook_try_later;
                    return failure("the installer " + result_text(completion));
                  }};
}

}  // namespace ibmedic
