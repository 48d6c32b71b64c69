#include "healing/remedies/shipped.h"

namespace ibmedic {

std::span<const ShippedRemedy> shipped_remedies() {
  using enum ShippedRemedy::Touches;
  using enum ShippedRemedy::Runs;
  using enum CheckId;
  constexpr bool reloads = true;
  // clang-format off
  static constexpr ShippedRemedy remedies[] = {
      {"load-modules", {module_missing, verbs_unavailable}, false, no_driver, "",
       "Loads the missing modules."},
      {"reload-driver", {driver_stale, driver_drift, device_unbound}, true, vendors, "",
       "Reloads the stack, if the driver on disk is the expected one.", on_linux, reloads},
      {"rebuild-dkms", {driver_kernel_mismatch, driver_missing, driver_drift, driver_stale}, true,
       vendors, "[--no-reload] [MODULE]",
       "Builds the vendor's DKMS module for the running kernel, and reloads.", on_linux, reloads},
      {"rebuild-dkms-next", {driver_next_boot}, false, vendors, "[MODULE]",
       "Builds it for the kernel that boots next."},
      {"reinstall-mlnx-ofed", {driver_drift, driver_missing, driver_kernel_mismatch}, true,
       vendors, "BUNDLE [--sha256=HEX] [--may-remove=A,B] [--no-reload] [-- FLAGS]",
       "Runs `mlnxofedinstall` from a local folder or `.tgz`, and reloads.", on_linux, reloads},
      {"install-packages", {driver_drift, driver_missing, driver_kernel_mismatch}, true, vendors,
       "PACKAGE... [--may-remove=A,B] [--no-reload] [-- FLAGS]",
       "Installs `doca-ofed`, or any other packages or package files, through apt, dnf or zypper, "
       "and reloads.", on_linux, reloads},
      {"install-network-direct", {nd_driver_mismatch}, true, any_driver, "[FOLDER]",
       "Installs the `microsoft-hyper-v-rdma` packages that match the host, from "
       "`/opt/microsoft/rdma`."},
      {extension_remedy, {extension_failed}, true, vendors, "[--quiet-for=SECONDS]",
       "Runs the extension's enable command as Azure's agent does, and waits for its final status.",
       on_both},
      {"ipoib-up", {ipoib_down, ipoib_config}, false, no_driver, "",
       "Switches IPoIB interfaces on, with the expected mode and MTU. It gives no address."},
      {"enable-agent-rdma", {agent_rdma_disabled}, true, no_driver, "",
       "Sets `OS.EnableRDMA=y` and restarts Azure's agent, which can reboot the VM."},
      {"install-winof", {driver_drift, driver_missing, driver_unsupported_card}, true, vendors,
       "INSTALLER",
       "Runs a local WinOF or WinOF-2 installer unattended, with no firmware update and no "
       "restart.",
       on_windows},
      {"start-opensm", {opensm_stopped}, false, no_driver, "",
       "Starts the service, unless it is disabled.", on_windows},
  };
  // clang-format on
  return remedies;
}

const ShippedRemedy* find_shipped(std::string_view name) {
  for (const ShippedRemedy& remedy : shipped_remedies()) {
    if (remedy.name == name) return &remedy;
  }
  return nullptr;
}

const ShippedRemedy* shipped_hook_of(const Remedy& remedy) {
  if (remedy.command.empty()) return find_shipped(remedy.use);
  // The folder must match too. An operator's own script may have the same name, and would do its
  // real work when it is run as the precondition check.
  const std::string& path = remedy.command[0];
  const std::string name(base_name(path));
  const bool is_ours =
      path.ends_with("/libexec/ibmedic/" + name) || path.ends_with("/healing/hooks/" + name);
  return is_ours ? find_shipped(name) : nullptr;
}

bool reloads_stack(const Remedy& remedy) {
  const ShippedRemedy* shipped = shipped_hook_of(remedy);
  return shipped != nullptr && shipped->reloads && !contains(remedy.arguments, "--no-reload") &&
         !contains(remedy.command, "--no-reload");
}

}  // namespace ibmedic
