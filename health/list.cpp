#include "health/check.h"

namespace ibmedic {

using Judge = void(const Node& node, Verdict& verdict);
Judge judge_driver_unsupported_card, judge_driver_kernel_mismatch, judge_driver_missing,
    judge_driver_drift, judge_driver_stale, judge_driver_next_boot, judge_module_missing,
    judge_kvp_daemon_missing, judge_nd_driver_mismatch, judge_kernel_fault,
    judge_device_unresponsive, judge_device_unbound, judge_device_missing, judge_pcie_degraded,
    judge_pcie_errors, judge_overheating, judge_firmware_drift, judge_firmware_mixed,
    judge_wrong_link_layer, judge_port_down, judge_no_subnet_manager, judge_pkey_missing,
    judge_link_flapping, judge_link_degraded, judge_link_errors, judge_counter_saturated,
    judge_agent_rdma_disabled, judge_agent_outdated, judge_ipoib_down, judge_ipoib_config,
    judge_nd_interface, judge_dapl_provider, judge_extension_failed, judge_extension_stuck,
    judge_extension_missing, judge_extension_deprecated, judge_reboot_required,
    judge_windows_driver_line, judge_windows_driver_missing, judge_nd_provider,
    judge_windows_nd_interface, judge_opensm_stopped, judge_windows_subnet_manager;

namespace {

void none(const Node& /*node*/, Verdict& /*verdict*/) {}

template <Judge on_linux, Judge on_windows>
void either(const Node& node, Verdict& verdict) {
  node.snapshot.is_windows ? on_windows(node, verdict) : on_linux(node, verdict);
}

}  // namespace

std::span<const Check> all_checks() {
  using enum Severity;
  static constexpr Check checks[] = {
      {"driver_unsupported_card", critical,
       either<judge_driver_unsupported_card, judge_windows_driver_line>,
       "A ConnectX-3 is under a vendor stack of 5.1 or later, which has no driver for it. A "
       "warning while the card still works. On Windows, a card has WinOF in place of WinOF-2, or "
       "the other way round."},
      {"driver_kernel_mismatch", critical, either<judge_driver_kernel_mismatch, none>,
       "The installed driver is built for another kernel, is half the vendor's and half the "
       "kernel's, or is installed for other kernels alone. For the last, a warning unless "
       "`ofed_info` or `expect.driver` says that the vendor's is wanted; info if no kernel has its "
       "modules."},
      {"driver_missing", critical, either<judge_driver_missing, judge_windows_driver_missing>,
       "A card needs a module that the running kernel does not have on disk. A warning while it is "
       "still loaded."},
      {"driver_drift", warning, judge_driver_drift,
       "The driver is not of the flavor or version in `expect.driver`. A version in `accept` gives "
       "info."},
      {"driver_stale", warning, either<judge_driver_stale, none>,
       "The loaded driver is not the one on disk."},
      {"driver_next_boot", warning, either<judge_driver_next_boot, none>,
       "The kernel that boots next lacks the driver that runs now."},
      {"module_missing", warning, either<judge_module_missing, none>,
       "A module of `expect.modules` is neither loaded nor built in."},
      {"kvp_daemon_missing", warning, either<judge_kvp_daemon_missing, none>,
       "Hyper-V's KVP daemon does not run on a Network Direct VM."},
      {"nd_driver_mismatch", critical, either<judge_nd_driver_mismatch, none>,
       "`hv_network_direct` is not loaded, or is not for the host's `NdDriverVersion`."},
      {"nd_provider", critical, either<none, judge_nd_provider>,
       "On Windows, a Network Direct VM has no provider that can be loaded. A warning for any "
       "other provider whose DLL is gone."},
      {"kernel_fault", critical, judge_kernel_fault,
       "mlx4 or mlx5 logged a fault of a card. A warning after a recovery, and for lesser faults."},
      {"device_unresponsive", critical, judge_device_unresponsive,
       "A read of a device hangs, or its ports cannot be listed."},
      {"device_unbound", critical, judge_device_unbound,
       "A card on the PCI bus has no RDMA device."},
      {"device_missing", critical, judge_device_missing,
       "The node has fewer ports than expected, or a card whose link has been up has left the PCI "
       "bus."},
      {"pcie_degraded", warning, judge_pcie_degraded,
       "A PCIe link between a card and its root port is slower or narrower than both of its ends "
       "can do."},
      {"pcie_errors", warning, judge_pcie_errors,
       "A card's PCIe link counts an uncorrectable error, or many correctable ones."},
      {"overheating", warning, judge_overheating,
       "A sensor is near its critical temperature, or the driver logged a high one."},
      {"firmware_drift", warning, judge_firmware_drift,
       "A card's firmware is not that of `expect.firmware`."},
      {"firmware_mixed", warning, judge_firmware_mixed,
       "Cards with one board id have different firmware."},
      {"wrong_link_layer", critical, judge_wrong_link_layer,
       "A port that should be InfiniBand is set to Ethernet, or the other way round."},
      {"opensm_stopped", warning, either<none, judge_opensm_stopped>,
       "On Windows, the service of `expect.opensm_service` is stopped or not installed."},
      {"port_down", critical, judge_port_down,
       "A port is down, and something says that it should be up."},
      {"no_subnet_manager", critical, either<judge_no_subnet_manager, judge_windows_subnet_manager>,
       "A port has a link and stays in INIT or ARMED, or the far end answers and the master subnet "
       "manager does not."},
      {"pkey_missing", critical, judge_pkey_missing,
       "An active port lacks a key of `expect.pkeys`."},
      {"link_flapping", critical, judge_link_flapping,
       "A link keeps going down, by `link_downed`, IPoIB's carrier or its state."},
      {"link_degraded", warning, judge_link_degraded,
       "A link is slower than expected, than both ends have enabled, than it has been, or than "
       "like ports are."},
      {"link_errors", warning, judge_link_errors,
       "The error counters of either end of a link rise too fast."},
      {"counter_saturated", warning, judge_counter_saturated,
       "An error counter has stopped at its maximum. Info on a virtual function, and after `ack`."},
      {"agent_rdma_disabled", warning, judge_agent_rdma_disabled,
       "Azure's agent has RDMA off where IPoIB is expected, or on a Network Direct VM. Info if the "
       "IPoIB interfaces have addresses all the same."},
      {"agent_outdated", info, judge_agent_outdated,
       "Azure's agent is older than 2.4.0.2 where IPoIB is expected."},
      {"ipoib_down", warning, judge_ipoib_down,
       "An interface that is switched on has no carrier on an active port, or fewer are up than "
       "`expect.ipoib` asks for."},
      {"ipoib_config", warning, judge_ipoib_config,
       "An interface's mode, MTU or address is not as `expect.ipoib` says."},
      {"nd_interface", critical, either<judge_nd_interface, judge_windows_nd_interface>,
       "The RDMA address of SharedConfig.xml is not on its Ethernet interface. On Windows, a "
       "Network Direct VM has no adapter on 172.16.0.0/16."},
      {"dapl_provider", warning, judge_dapl_provider,
       "The provider of `expect.dapl_provider` has no sound record in dat.conf, lacks its library, "
       "or names an adapter that is not here."},
      {"extension_failed", warning, judge_extension_failed,
       "An extension's status is `error`. Info for `warning`, and for a failed upgrade."},
      {"extension_stuck", warning, judge_extension_stuck,
       "An extension has been `transitioning` for too long."},
      {"extension_missing", warning, judge_extension_missing,
       "The extension of `expect.extension` is not installed."},
      {"extension_deprecated", info, judge_extension_deprecated, "HpcVmDrivers is installed."},
      {"reboot_required", warning, judge_reboot_required,
       "A repair or an extension (code 3010) asked for a reboot, and there has been none."},
  };
  return checks;
}

}  // namespace ibmedic
