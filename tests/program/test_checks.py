"""Every check: a host on which it fires, a near miss on which it does not, and that it clears."""

import json
import re
from dataclasses import dataclass, field
from typing import Callable

import pytest

from hosts import azure, card, catalog, ready
from hosts.catalog import RELEASE
from hosts.node import KERNEL, LINUX_EXTENSION

NEW_KERNEL = "5.15.0-1090-generic"
OLD_RELEASE = "23.10-2.1.3.1"
DEPRECATED = "Microsoft.HpcCompute.HpcVmDrivers"


@dataclass
class Case:
    check: str
    severity: str
    subject: str
    near_miss: Callable
    fault: Callable  # applied after the near miss
    mend: Callable
    host: Callable = catalog.eight_cards
    config: dict = field(default_factory=dict)
    says: str = ""


def expect(**keys):
    return {"expect": keys}


def each(*steps):
    return lambda node: [step(node) for step in steps]


def port(node):
    return node.cards[3].port


def reboot(node):
    node.boot()


def replace_card(node):
    """A reboot alone mends no link."""
    node.write(f"{node.cards[3].path}/node_guid", "0002:c903:00b0:0040")
    node.boot()


def unbind_all(node):
    for added in node.cards:
        added.unregister()
        node.remove(f"{added.pci_path}/driver")
    node.driver.unload()


def bind_all(node):
    node.driver.use(RELEASE)
    for added in node.cards:
        added.register()


def boot_new_kernel_without_driver(node):
    node.driver.install(None, NEW_KERNEL)
    node.write("/proc/sys/kernel/osrelease", NEW_KERNEL)
    node.driver.load(None)


def put_card_under(release):
    return lambda node: node.driver.use(release)


def install_stack_without_mlx4(node):
    node.cards[0].unregister()
    node.driver.unload()
    node.driver.core, node.driver.modules[:2] = "mlx5_core", ["mlx5_core", "mlx5_ib"]
    node.driver.use("5.1-0.6.6.0")


def restore_inbox_mlx4(node):
    node.driver.unload()
    node.driver.core, node.driver.modules[:2] = "mlx4_core", ["mlx4_core", "mlx4_ib"]
    node.driver.use(None)
    node.cards[0].register()


def set_bridge(**files):
    return lambda node: node.write_all(node.cards[3].bridge_path, **files)


def set_lanes(lanes):
    return each(
        set_bridge(current_link_width=lanes),
        lambda node: node.write(f"{node.cards[3].pci_path}/current_link_width", lanes),
    )


def write(path, value):
    return lambda node: node.write(path, value)


def set_firmware(version, cards=slice(3, 4)):
    return lambda node: [node.write(f"{one.path}/fw_ver", version) for one in node.cards[cards]]


def set_counter(name, value):
    return lambda node: node.write(f"{port(node).path}/counters/{name}", value)


def set_interface(**files):
    return lambda node: node.write_all("/sys/class/net/ib3", **files)


def extension(*arguments, **options):
    return lambda node: node.add_extension(*arguments, **options)


def remove_extension(name):
    return lambda node: node.remove(f"/var/lib/waagent/{name}-1.2.0.1")


def drop_addresses(node):
    node.write("/proc/1/net/fib_trie", "     |-- 10.0.0.4\n        /32 host LOCAL")


def restore_rdma_address(node):
    node.add_address("eth1", f"{azure.RDMA_ADDRESS}/16")


CASES = [
    Case(
        "device_missing",
        "critical",
        "0107:00:00.0",
        lambda node: node.cards[8].pull(),  # the accelerated networking function
        lambda node: node.cards[6].pull(),
        lambda node: node.add_card("mlx5_ib6", card.CX7_VF),
        catalog.azure_h100,
        expect(vm_size="Standard_ND96isr_H100_v5"),
    ),
    Case(
        "device_unbound",
        "critical",
        "0000:14:00.0",
        lambda node: node.add_card("mlx5_8", card.CX6_DX, link_layer="Ethernet").unregister(),
        lambda node: node.cards[3].unregister(),
        lambda node: node.cards[3].register(),
    ),
    Case(
        "device_unresponsive",
        "critical",
        "mlx5_3",
        lambda node: node.remove(f"{port(node).path}/hw_counters"),
        lambda node: node.remove(f"{node.cards[3].path}/ports"),
        lambda node: node.cards[3].register(),
    ),
    Case(
        "pcie_degraded",
        "warning",
        "mlx5_3",
        each(set_lanes(8), set_bridge(max_link_width=8)),  # all that the slot can do
        set_bridge(max_link_width=16),
        set_lanes(16),
        says="32 GT/s x8, not 32 GT/s x16",
    ),
    Case(
        "pcie_errors",
        "warning",
        "mlx5_3",
        lambda node: node.cards[3].set_pcie_errors(correctable=99),
        lambda node: node.cards[3].set_pcie_errors(correctable=99, nonfatal=1),
        each(reboot, lambda node: node.cards[3].set_pcie_errors()),
        says="1 nonfatal",
    ),
    Case(
        "overheating",
        "warning",
        "mlx5_3",
        lambda node: node.cards[3].set_temperature(99),
        lambda node: node.cards[3].set_temperature(100),
        lambda node: node.cards[3].set_temperature(70),
    ),
    Case(
        "port_down",
        "critical",
        "mlx5_3:1",
        lambda node: node.add_card("mlx5_8", card.CX6).port.down(),
        lambda node: (port(node).down(), set_interface(operstate="down")(node)),
        lambda node: (port(node).up(), set_interface(operstate="up")(node)),
    ),
    Case(
        "wrong_link_layer",
        "critical",
        "mlx4_0:1",
        lambda node: node.cards[0].ports[1].set(link_layer="Ethernet"),
        lambda node: node.cards[0].port.set(link_layer="Ethernet"),
        lambda node: node.cards[0].port.set(link_layer="InfiniBand"),
        catalog.home_lab,
        says="LINK_TYPE_P1=1",
    ),
    Case(
        "link_flapping",
        "critical",
        "mlx5_3:1",
        lambda node: port(node).count(link_downed=2, symbol_error=9000),
        lambda node: port(node).count(link_downed=1),
        replace_card,
    ),
    Case(
        "link_degraded",
        "warning",
        "mlx5_3:1",
        lambda node: node.cards[0].port.set(rate="800 Gb/sec (4X XDR)"),
        lambda node: port(node).set(rate="200 Gb/sec (2X NDR)"),
        lambda node: port(node).up(),
    ),
    Case(
        "link_errors",
        "warning",
        "mlx5_3:1",
        lambda node: port(node).count(symbol_error=240),  # 1e-12 at 400 Gb/s for ten minutes
        lambda node: port(node).count(symbol_error=1),
        replace_card,
        says="bit error rate of 1.0e-12",
    ),
    Case(
        "counter_saturated",
        "warning",
        "mlx5_3:1",
        each(set_counter("VL15_dropped", 65534), set_counter("port_xmit_wait", 2**32 - 1)),
        set_counter("VL15_dropped", 65535),
        set_counter("VL15_dropped", 0),
    ),
    Case(
        "no_subnet_manager",
        "critical",
        "mlx5_3:1",
        lambda node: port(node).set(state="5: ACTIVE_DEFER"),
        lambda node: (port(node).set(state="2: INIT"), set_interface(operstate="down")(node)),
        lambda node: (port(node).up(), set_interface(operstate="up")(node)),
    ),
    Case(
        "pkey_missing",
        "critical",
        "mlx5_ib3:1",
        lambda node: node.write_all(f"{port(node).path}/pkeys", **{"0": "0xffff", "1": "0x8001"}),
        lambda node: node.write(f"{port(node).path}/pkeys/1", "0x0001"),
        lambda node: node.write(f"{port(node).path}/pkeys/1", "0x8001"),
        catalog.azure_h100,
        expect(pkeys=["0x8001", "0x7fff"]),
        "as a full member",
    ),
    Case(
        "driver_missing",
        "critical",
        "driver",
        put_card_under(None),
        each(unbind_all, lambda node: node.driver.uninstall()),
        bind_all,
    ),
    Case(
        "driver_kernel_mismatch",
        "critical",
        "driver",
        lambda node: node.driver.install(None, "5.15.0-1001-generic"),
        boot_new_kernel_without_driver,
        each(
            lambda node: node.driver.install(RELEASE, NEW_KERNEL),
            lambda node: node.driver.load(RELEASE),
        ),
        says="The kernel's own driver runs in its place",
    ),
    Case(
        "driver_unsupported_card",
        "critical",
        "0000:11:00.0",
        put_card_under("4.9-7.1.0.0"),
        install_stack_without_mlx4,
        restore_inbox_mlx4,
        catalog.home_lab,
    ),
    Case(
        "driver_drift",
        "warning",
        "driver",
        put_card_under("24.10-2.1.8.0"),
        lambda node: node.driver.load(OLD_RELEASE),
        put_card_under(RELEASE),
        config=expect(driver={"version": "24.10"}),
    ),
    Case(
        "driver_stale",
        "warning",
        "driver",
        put_card_under(OLD_RELEASE),
        lambda node: node.driver.install(RELEASE),
        lambda node: node.driver.load(RELEASE),
    ),
    Case(
        "driver_next_boot",
        "warning",
        "driver",
        lambda node: node.driver.install(None, "5.15.0-999-generic"),
        lambda node: node.driver.install(None, NEW_KERNEL),
        lambda node: node.driver.install(RELEASE, NEW_KERNEL),
        says=NEW_KERNEL,
    ),
    Case(
        "module_missing",
        "warning",
        "ib_umad",
        each(
            lambda node: node.remove("/sys/module/ib_umad"),
            write(f"/lib/modules/{KERNEL}/modules.builtin", "kernel/ib_umad.ko"),
        ),
        write(f"/lib/modules/{KERNEL}/modules.builtin", ""),
        lambda node: node.driver.load(RELEASE),
        config=expect(modules=["ib-umad"]),
    ),
    Case(
        "firmware_drift",
        "warning",
        "mlx5_3",
        set_firmware("28.43.1014", slice(None)),
        set_firmware("28.39.1002"),
        set_firmware("28.43.1014"),
        config=expect(firmware={"MT_0000000838": ">= 28.41", "*": "1.0"}),
    ),
    Case(
        "firmware_mixed",
        "warning",
        "MT_0000000838",
        lambda node: node.add_card("mlx5_8", card.CX6),
        set_firmware("28.39.1002"),
        set_firmware("28.41.1000"),
    ),
    Case(
        "reboot_required",
        "warning",
        "InfiniBandDriverLinux",
        extension(code=3010, age=2 * 86400),  # before this boot
        extension(code=3010),
        reboot,
    ),
    Case(
        "ipoib_down",
        "warning",
        "ib3",
        set_interface(operstate="down", flags="0x1002"),
        set_interface(flags="0x1003"),
        set_interface(operstate="up"),
    ),
    Case(
        "ipoib_config",
        "warning",
        "ib3",
        lambda node: node.remove("/sys/class/net/ib3/mode"),
        set_interface(mtu=1500),
        set_interface(mtu=2044),
        config=expect(ipoib={"interfaces": 8, "mode": "datagram", "mtu": 2044, "address": True}),
    ),
    Case(
        "extension_failed",
        "warning",
        "InfiniBandDriverLinux",
        extension("success", 1),
        extension("error", 11),
        extension(sequence=1),
        says="no Mellanox InfiniBand device",
    ),
    Case(
        "extension_stuck",
        "warning",
        "InfiniBandDriverLinux",
        extension("transitioning", age=3500),
        extension("transitioning", age=3661),
        extension(),
    ),
    Case(
        "extension_missing",
        "warning",
        "InfiniBandDriverLinux",
        extension(name="Microsoft.Azure.Extensions.CustomScript"),
        remove_extension(LINUX_EXTENSION),
        extension(),
        catalog.azure_h100,
        expect(extension="InfiniBandDriverLinux"),
    ),
    Case(
        "extension_deprecated",
        "info",
        "HpcVmDrivers",
        extension(),
        extension(name=DEPRECATED),
        remove_extension(DEPRECATED),
    ),
    Case(
        "agent_rdma_disabled",
        "warning",
        "agent",
        write(azure.AGENT_CONFIG, 'OS.EnableRDMA = "Y" # on'),
        each(write(azure.AGENT_CONFIG, "# OS.EnableRDMA=y"), drop_addresses),
        each(azure.add_agent, lambda node: node.add_address("ib0", "172.16.1.11/16")),
        catalog.azure_hb,
        expect(ipoib={"address": True}),
    ),
    Case(
        "agent_outdated",
        "info",
        "agent",
        lambda node: azure.set_agent_version(node, "2.4.0.2"),
        lambda node: azure.set_agent_version(node, "2.4.0.1"),
        lambda node: azure.set_agent_version(node, "2.10.0.8"),
        catalog.azure_hb,
        expect(ipoib={"interfaces": 1}),
    ),
    Case(
        "kvp_daemon_missing",
        "warning",
        "hv_kvp_daemon",
        write("/proc/640/comm", "hv_kvp_daemon"),
        write("/proc/640/comm", "hv_vss_daemon"),
        write("/proc/700/comm", "hypervkvpd"),
        catalog.network_direct,
    ),
    Case(
        "nd_driver_mismatch",
        "critical",
        "driver",
        lambda node: azure.write_kvp_pool(node, NdDriverVersion="144.1"),
        lambda node: azure.write_kvp_pool(node, NdDriverVersion="145.0"),
        lambda node: azure.install_network_direct(node, 145),
        catalog.network_direct,
        says="ends in .145",
    ),
    Case(
        "nd_interface",
        "critical",
        "eth1",
        lambda node: node.add_interface("eth2", 1, "00:15:5d:33:ff:0c"),
        drop_addresses,
        restore_rdma_address,
        catalog.network_direct,
        expect(dapl_provider="ofa-v2-ib0"),
    ),
    Case(
        "dapl_provider",
        "warning",
        "ofa-v2-ib0",
        write("/etc/dat.conf", f"other u2.0 broken\n\t{azure.dat_record()} # ours"),
        write("/etc/dat.conf", f"\r\n{azure.dat_record()}\r"),
        write("/etc/dat.conf", azure.dat_record()),
        catalog.network_direct,
        expect(dapl_provider="ofa-v2-ib0"),
        "/etc/dat.conf:2: the file has CRLF",
    ),
    Case(
        "transport_errors",
        "warning",
        "mlx5_3:1",
        lambda node: port(node).count(req_transport_retries_exceeded=4, req_cqe_flush_error=9000),
        lambda node: port(node).count(req_transport_retries_exceeded=1),
        replace_card,
        says="req_transport_retries_exceeded +5",
    ),
    Case(
        "verbs_unavailable",
        "warning",
        "mlx5_3",
        lambda node: ready.add_device_node(node, "umad3", 0o600),
        lambda node: ready.add_device_node(node, "uverbs3", 0o644),
        lambda node: ready.add_device_node(node, "uverbs3"),
        ready.gpu_rails,
        says="closed to ordinary users",
    ),
    Case(
        "gpudirect_unavailable",
        "warning",
        "nvidia",
        lambda node: ready.use_nvidia_driver(node, is_open=True, peermem=False),
        lambda node: ready.use_nvidia_driver(node, peermem=False),
        ready.use_nvidia_driver,
        ready.gpu_rails,
        says="modprobe nvidia_peermem",
    ),
    Case(
        "gpudirect_redirected",
        "warning",
        "mlx5_3",
        lambda node: ready.set_acs(node, ready.root_port(3), ready.ACS_ON),
        lambda node: ready.set_acs(node, ready.gpu_port(3), ready.ACS_ON),
        lambda node: ready.set_acs(node, ready.gpu_port(3), 0),
        ready.gpu_rails,
        says=f"setpci -s {ready.gpu_port(3)}",
    ),
    Case(
        "memlock_low",
        "warning",
        "slurmd",
        lambda node: ready.start_daemon(node, 700, "slurmd", 1024 * ready.MIB),
        lambda node: ready.set_memlock(node, 700, 1024 * ready.MIB - 1),
        lambda node: ready.set_memlock(node, 700, "unlimited"),
        says="LimitMEMLOCK=infinity",
    ),
    Case(
        "roce_config",
        "warning",
        "mlx5_3:1",
        write("/sys/class/net/ens3/mtu", 4200),
        lambda node: ready.set_gids(port(node), "ens3", None),
        lambda node: ready.set_gids(port(node), "ens3", 0xC0000209),
        ready.roce_node,
        says="Give ens3 an IP address",
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.check)
def test_a_check_spares_a_near_miss_fires_alone_and_clears(ibmedic, case):
    node = case.host(ibmedic.root)
    ibmedic.configure(**case.config)
    assert ibmedic.findings() == []
    case.near_miss(node)
    assert ibmedic.findings() == []

    case.fault(node)
    [finding] = ibmedic.check()["findings"]
    assert (finding["check"], finding["severity"]) == (case.check, case.severity)
    assert finding["subject"] == case.subject
    assert finding["observed"] and finding["advice"] and finding["message"].endswith(".")
    assert finding["expected"].endswith(")"), "it must say where the expectation came from"
    assert case.says in finding["message"] + finding["advice"]
    assert ibmedic.replayed()["findings"] == [finding]
    assert ibmedic.metrics().each("ibmedic_finding", "check") == {case.check: 1}

    case.mend(node)
    assert ibmedic.findings() == []


def with_log(ibmedic, *lines):
    """No made-up tree has a kernel log, but a capture of one can be given one."""

    def add_log(capture):
        now = capture["recording"]["taken_at"]["steady_ms"] = 3 * 86400_000
        text = "".join(
            f"{now - age * 1000} mlx5_core 0000:14:00.0: poll_health:825:(pid 0): {line}\n"
            for age, line in lines
        )
        capture["recording"]["answers"]["ask kernel log"] = {"text": text}

    verdict = ibmedic.replayed(add_log)
    return [(finding["check"], finding["severity"]) for finding in verdict["findings"]]


FATAL = "Fatal error 1 detected"


@pytest.mark.parametrize(
    "lines, found",
    [
        ([(5, "ACCESS_REG(0x805) op_mod(0x1) failed, status bad operation(0x2)")], []),
        ([(5, "Port module event: module 1, Cable unplugged")], []),
        ([(5, FATAL)], [("kernel_fault", "critical")]),
        ([(9, FATAL), (5, "health recovery succeeded")], [("kernel_fault", "warning")]),
        ([(9, "health recovery succeeded"), (5, FATAL)], [("kernel_fault", "critical")]),
        ([(4000, FATAL), (3990, "health recovery succeeded")], []),
        ([(4000, FATAL), (3990, "firmware version: 28.41.1000")], []),
        ([(90000, FATAL)], []),
        ([(5, "High temperature on sensors with bit set 0 1")], [("overheating", "warning")]),
        ([(5, "Detected insufficient power on the PCIe slot (27W).")], [("kernel_fault", "info")]),
    ],
)
def test_kernel_faults_and_recoveries(ibmedic, big_node, lines, found):
    assert with_log(ibmedic, *lines) == found


def test_a_card_that_the_driver_gave_up_is_one_finding(ibmedic, big_node):
    big_node.cards[3].unregister()
    assert with_log(ibmedic, (90000, "Driver is in error state. Unloading")) == [
        ("kernel_fault", "critical")
    ]


def with_cable(ibmedic, far_end):
    """No made-up tree answers MADs either. test_cables.py has these checks on a simulated fabric."""

    def add_cable(capture):
        view = {"local": {"obstacle": "none"}, "peer": {"obstacle": "none"} | far_end}
        text = json.dumps({"mlx5_3:1": view})
        capture["recording"]["answers"]["ask cables"] = {"text": text}

    return ibmedic.replayed(add_cable)["findings"]


def raw_ratio(ratio):
    return {"counts": {"raw": [1, 2, 90, 3]}, "ratios": {"raw": ratio, "worst_lane": 2}}


def module_with(quantity, low, high, *values):
    gauge = {"values": values, "limits": {"low": low, "high": high}}
    return {"module": {"serial_number": "MT01", quantity: gauge}}


CABLE_CASES = [
    ("link_quality", raw_ratio(1e-5), raw_ratio(2e-5), "lane 2"),
    (
        "cable_fault",
        module_with("receive_power", 1e-4, 5e-3, 1e-3, 1e-4, 5e-3, 1e-3, 0),
        module_with("receive_power", 1e-4, 5e-3, 1e-3, 9e-5, 1e-3, 1e-3),
        "-10.5 dBm on lane 1",
    ),
    (
        "cable_fault",
        module_with("voltage", 2.97, 3.63, 2.97),
        module_with("voltage", 2.97, 3.63, 2.9),
        "MT01",
    ),
    ("cable_fault", {"module": {}}, {"module": {"has_failed": True}}, "fault"),
    ("cable_fault", {"diagnosis": {"code": 15}}, {"diagnosis": {"code": 1031}}, "code 1031"),
]


@pytest.mark.parametrize("check, near_miss, fault, says", CABLE_CASES)
def test_a_check_of_a_cable_spares_a_near_miss_and_fires_alone(
    ibmedic, big_node, check, near_miss, fault, says
):
    assert with_cable(ibmedic, near_miss) == []
    [finding] = with_cable(ibmedic, fault)
    assert (finding["check"], finding["severity"]) == (check, "warning")
    assert finding["subject"] == "mlx5_3:1" and finding["expected"].endswith(")")
    assert "the far end" in finding["message"] and says in finding["message"]


def test_a_lane_that_a_narrow_link_does_not_use_is_judged_only_if_it_should_be_wide(
    ibmedic, big_node
):
    dark = module_with("receive_power", 1e-4, 5e-3, 1e-3, 1e-3, 1e-3, 0)
    for each in big_node.cards:
        each.port.set(rate="100 Gb/sec (2X HDR)")
    assert with_cable(ibmedic, dark) == []
    port(big_node).set(rate="50 Gb/sec (1X HDR)")
    assert [each["check"] for each in with_cable(ibmedic, dark)] == ["link_degraded", "cable_fault"]


def test_every_check_has_a_case(ibmedic):
    config = ibmedic.run("config").stdout
    checks = set(re.findall(r"^  (\w+):\n    enabled:", config, re.MULTILINE))
    by_replay = {"kernel_fault"} | {case[0] for case in CABLE_CASES}
    in_test_windows = {"nd_provider", "opensm_stopped"}
    assert checks == {case.check for case in CASES} | by_replay | in_test_windows
