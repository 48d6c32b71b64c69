"""What the collectors make of good and of odd hosts."""

import gzip
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import harness
from hosts import card
from hosts.modules import module_file
from hosts.node import KERNEL, Node

GOLDEN = Path(__file__).with_name("golden.prom")
VOLATILE = (
    r"ibmedic_(build_info|collection_timestamp|scrape_collector_duration)|\w+_timestamp_seconds"
)
PORT = {"device": "mlx5_0", "port": 1}


def test_golden_scrape(ibmedic, node):
    """IBMEDIC_REWRITE=1 rewrites the file."""
    node.add_card("mlx5_an0", card.CX5_VF, link_layer="Ethernet")
    node.cards[0].set_temperature(61)
    node.add_extension()
    node.write("/proc/sys/kernel/hostname", "gpu-017")
    remedy = {"name": "reinstall", "checks": ["driver_drift"], "command": ["/bin/false"]}
    ibmedic.configure(expect={"driver": {"version": ">= 25.01"}}, healing={"remedies": [remedy]})
    lines = ibmedic.metrics("--compat.node-exporter").text.splitlines(keepends=True)
    text = "".join(line for line in lines if not re.match(VOLATILE, line))
    if os.environ.get("IBMEDIC_REWRITE"):
        GOLDEN.write_text(text)
    assert text == GOLDEN.read_text()


def test_bytes_are_the_counter_times_four_on_a_2x_link(ibmedic, node):
    node.cards[0].port.set(**{"rate": "100 Gb/sec (2X HDR)", "counters/port_xmit_data": 1000})
    metrics = ibmedic.metrics()
    assert metrics("ib_port_transmit_bytes_total", **PORT) == 4000
    assert metrics("ib_port_width_lanes", **PORT) == 2
    assert metrics("ib_port_rate_bytes_per_second", **PORT) == 12.5e9


def test_counters_without_a_pma_give_no_series_and_no_error(ibmedic, node):
    for name in card.TRAFFIC + card.ERRORS:
        node.write(f"{node.cards[0].port.path}/counters/{name}", "N/A (no PMA)")
    metrics = ibmedic.metrics()
    assert not metrics.find("ib_port_errors_total") and not metrics.find(
        "ib_port_receive_bytes_total"
    )
    assert metrics("ib_port_state_id", **PORT) == 4
    assert metrics.each("ibmedic_read_errors_total", "cause", collector="infiniband") == {
        "failed": 0
    }


def test_any_driver_and_any_name_is_exported(ibmedic, node):
    node.cards[0].rename("ibp152s0f0")
    node.write_all("/sys/class/infiniband/irdma0", fw_ver="1.72")
    node.write_all("/sys/class/infiniband/irdma0/ports/1", state="4: ACTIVE", link_layer="Ethernet")
    node.write("/sys/class/infiniband/irdma0/ports/1/hw_counters/InRdmaWrites", 7)
    node.write("/sys/class/infiniband/irdma0/hw_counters/keep_alive_rcvd", 9)
    metrics = ibmedic.metrics()
    assert metrics.each("ib_device_info", "driver") == {"mlx5_core": 1, "": 1}
    assert metrics.labels("ib_device_info", device="ibp152s0f0")["pci_address"] == "0000:11:00.0"
    assert metrics.labels("ib_device_info", device="irdma0")["firmware_version"] == "1.72"
    assert metrics("ib_port_hw_inrdmawrites_total", device="irdma0") == 7
    assert metrics("ib_device_hw_keep_alive_rcvd_total", device="irdma0") == 9
    assert metrics("ibmedic_scrape_collector_success", collector="infiniband") == 1


def test_a_missing_link_layer_file_means_infiniband(ibmedic, node):
    node.remove(f"{node.cards[0].port.path}/link_layer")
    assert ibmedic.metrics().labels("ib_port_info")["link_layer"] == "InfiniBand"


def test_no_infiniband_class_is_zero_devices_and_one_log_line(ibmedic):
    Node(ibmedic.root)
    server = ibmedic.serve()
    for _ in range(3):
        metrics = server.scrape()
    assert metrics("ib_devices") == 0
    assert metrics("ibmedic_scrape_collector_success", collector="infiniband") == 1
    assert metrics("ibmedic_node_status") == 0
    assert server.log.count("/sys/class/infiniband does not exist") == 1


def test_a_container_without_counters_is_told_how_to_mend_it(ibmedic, node):
    for directory in ("counters", "hw_counters"):
        node.remove(f"{node.cards[0].port.path}/{directory}")
    assert re.search(
        "no counters/.*network namespace.*host's network", ibmedic.run("metrics").stderr
    )


def test_wait_and_narrow_traffic_counters_at_their_maximum_are_flagged(ibmedic, node):
    counters = f"{node.cards[0].port.path}/counters"
    node.write_all(counters, port_xmit_wait=2**32 - 2, port_xmit_data=2**32 - 1)
    assert not ibmedic.metrics().find("ib_port_errors_saturated")
    node.write_all(counters, port_xmit_wait=2**32 - 1)
    assert ibmedic.metrics().each("ib_port_errors_saturated", "counter") == {"port_xmit_wait": 1}
    node.remove(f"{counters}/unicast_xmit_packets")
    assert ibmedic.metrics()("ib_port_errors_saturated", counter="port_xmit_data") == 1
    assert ibmedic.findings() == []


def test_permission_denied_is_told_apart_from_absent(monkeypatch):
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        monkeypatch.setattr(harness, "BINARY", shutil.copy(harness.BINARY, directory))
        ibmedic = harness.Program(Path(directory))
        node = Node(ibmedic.root)
        port = node.add_card("mlx5_0", card.CX7).port
        node.add_extension()
        node.path("/var/lib/waagent").chmod(0)
        node.path(f"{port.path}/counters/symbol_error").chmod(0)
        done = ibmedic.run("metrics", user=65534 if os.geteuid() == 0 else None)
        node.path("/var/lib/waagent").chmod(0o700)
    metrics = harness.Metrics(done.stdout)
    assert metrics("ib_port_errors_total", counter="symbol_error") is None
    assert metrics("ib_port_errors_total", counter="link_downed") == 0
    assert metrics.each("ibmedic_read_errors_total", "collector", cause="permission_denied") == {
        "azure": 1,
        "infiniband": 1,
        "extension": 1,
    }
    assert metrics("ibmedic_scrape_collector_success", collector="extension") == 0
    assert "/var/lib/waagent: Permission denied" in done.stderr


@pytest.mark.parametrize(
    "junk", [b"", b"-1\n", b"12 apples\n", b"1" * 30, b"\xff\xfe", b"7" * 100_000], ids=range(6)
)
def test_one_bad_file_costs_one_value(ibmedic, node, junk):
    before = ibmedic.metrics()
    node.write(f"{node.cards[0].port.path}/counters/port_rcv_packets", junk)
    done = ibmedic.run("metrics")
    lost = set(before.series) - set(harness.Metrics(done.stdout).series)
    assert [name for name, _ in lost] == ["ib_port_receive_packets_total"]
    assert "mlx5_0/ports/1/counters/port_rcv_packets: " in done.stderr


def test_a_fifo_in_place_of_a_file_does_not_block(ibmedic, node):
    for name in ("fw_ver", "ports/1/counters/symbol_error"):
        node.remove(f"{node.cards[0].path}/{name}")
        os.mkfifo(node.path(f"{node.cards[0].path}/{name}"))
    assert ibmedic.metrics()("ib_device_readable") == 1


def test_text_from_the_host_stays_text(ibmedic, node):
    node.write(f"{node.cards[0].path}/fw_ver", b'1.0"} 1\nforged{a="\\\xff' + b"x" * 500)
    for name in (b"bad\xfe", b"bad\xff"):
        node.write(f"/sys/class/infiniband/{os.fsdecode(name)}/ports/1/state", "4: ACTIVE")
    metrics = ibmedic.metrics()
    version = metrics.labels("ib_device_info", device="mlx5_0")["firmware_version"]
    assert version.startswith('1.0"} 1 forged{a="\\\ufffdxxx') and len(version.encode()) <= 128
    assert len(metrics.find("ib_port_state_id")) == 3


def test_unknown_counters_get_valid_names_that_do_not_collide(ibmedic, node):
    port = node.cards[0].port
    odd = {"rx_odd": 1, "rx-odd": 2, "RX.Odd": 3, "rx_odd_total": 4, "active_qps": 5, "VL[0] é": 6}
    node.write_all(f"{port.path}/hw_counters", **odd)
    port.set(**{"counters/port_new": 7, "counters_ext/port_new_64": 8})
    metrics = ibmedic.metrics()
    assert metrics("ib_port_hw_rx_odd_total") == 1
    assert sorted(value for (name, _), value in metrics.series.items() if "rx_odd" in name) == [
        1,
        2,
        3,
        4,
    ]
    assert metrics.types["ib_port_hw_active_qps"] == "gauge"
    assert (metrics("ib_port_pma_port_new_total"), metrics("ib_port_ext_port_new_64_total")) == (
        7,
        8,
    )


def test_counters_beyond_the_cap_are_left_out_and_counted(ibmedic, node):
    node.write_all(
        f"{node.cards[0].port.path}/counters", **{f"a{index}": 1 for index in range(1100)}
    )
    metrics = ibmedic.metrics()
    assert metrics("ibmedic_counters_over_limit") == 1100 + 21 - 1024
    assert metrics("ib_port_errors_total", counter="symbol_error") == 0


def test_the_64_bit_twin_is_preferred_and_never_swapped_for_the_narrow_one(ibmedic, node):
    port = node.cards[0].port
    port.set(**{"counters/port_rcv_data": 2**32 - 1, "counters_ext/port_rcv_data_64": 2**40})
    assert ibmedic.metrics()("ib_port_receive_bytes_total") == 2**42
    port.set(**{"counters_ext/port_rcv_data_64": "junk"})
    assert ibmedic.metrics()("ib_port_receive_bytes_total") is None


def test_a_running_server_follows_resets_renames_and_reloads(ibmedic, node):
    server, adapter = ibmedic.serve(), node.cards[0]
    counter = f"{adapter.port.path}/counters/port_rcv_packets"
    server.scrape()
    node.write(counter, 0)
    assert server.scrape()("ib_port_receive_packets_total") == 0
    node.write(counter + ".new", 5)
    node.path(counter + ".new").rename(node.path(counter))
    assert server.scrape()("ib_port_receive_packets_total") == 5
    node.remove(counter)
    assert server.scrape()("ib_port_receive_packets_total") is None
    adapter.rename("mlx5_ib0")
    assert server.scrape().each("ib_port_state_id", "device") == {"mlx5_ib0": 4}
    assert server.scrape().labels("ib_ipoib_up")["device"] == "mlx5_ib0"
    adapter.unregister()
    assert server.scrape()("ib_devices") == 0
    adapter.register()
    adapter.port.count(symbol_error=3)
    assert server.scrape()("ib_port_errors_total", counter="symbol_error") == 3


def test_a_running_server_follows_the_files_that_it_reads_now_and_then(ibmedic, node):
    adapter = node.cards[0]
    adapter.set_temperature(61)
    server = ibmedic.serve("--collect.interval=1s")
    assert server.scrape()("ib_temperature_celsius") == 61

    def shows(value, name, **labels):
        harness.eventually(lambda: server.scrape()(name, **labels) == value)

    # The kernel's file has a line for each kind of error, and the total comes last.
    kinds = "".join(f"UncorrIntErr{number} 0\n" for number in range(27))
    node.write(f"{adapter.pci_path}/aer_dev_nonfatal", f"{kinds}TOTAL_ERR_NONFATAL 7")
    shows(7, "ib_pcie_errors_total", severity="nonfatal")
    node.write("/sys/class/net/ib0/mtu", 1500)
    shows(1500, "ib_ipoib_mtu_bytes")
    node.remove(f"{adapter.pci_path}/current_link_width")
    shows(None, "ib_pcie_width_lanes")
    node.write(f"{adapter.pci_path}/current_link_width", 8)
    shows(8, "ib_pcie_width_lanes")
    node.remove(f"{adapter.pci_path}/hwmon")
    adapter.set_temperature(70)
    shows(70, "ib_temperature_celsius")


@pytest.mark.parametrize(
    "links",
    [
        {"/usr/bin": "/opt/tools"},
        {"/usr/bin": "../../../../opt/tools"},
        {"/usr/bin": "/next/tools", "/next": "opt"},
        {"/usr/bin/ofed_info": "/opt/tools/../tools/./ofed_info"},
    ],
)
def test_links_are_followed_inside_the_root(ibmedic, node, links):
    node.write("/opt/tools/ofed_info", "echo MLNX_OFED_LINUX-9.8-7.6.5.4:")
    for name, target in links.items():
        node.raw_link(name, target)
    assert ibmedic.metrics().labels("ib_driver_bundle_info") == {"version": "9.8-7.6.5.4"}


def test_ipoib_is_found_by_type_and_mapped_to_its_port(ibmedic, node):
    second = node.add_card("mlx4_0", card.CX3, ports=2).ports[1]
    parent = node.add_ipoib("storage", second, "192.0.2.9/24")
    node.write(f"{parent}/dev_port", 0)  # as old kernels have it
    child = node.add_ipoib("storage.8002", second, pkey=0x8002)
    for name in ("mode", "pkey", "device", "address"):
        node.remove(f"{child}/{name}")
    node.write_all(child, iflink=node.read(f"{parent}/ifindex"), operstate="lowerlayerdown")
    node.add_interface("ib9", 1, "02:00:00:00:00:09")
    node.write("/proc/1/net/if_inet6", "20010db8000000000000000000000009 04 40 00 80  storage")
    metrics = ibmedic.metrics()
    assert metrics.each("ib_ipoib_up", "interface") == {"ib0": 1, "storage": 1, "storage.8002": 0}
    assert metrics.labels("ib_ipoib_info", parent="storage") == dict(
        interface="storage.8002",
        device="mlx4_0",
        port="2",
        mode="",
        pkey="0x8002",
        parent="storage",
    )
    assert set(metrics.each("ib_ipoib_address_info", "address", interface="storage", port=2)) == {
        "192.0.2.9/24",
        "2001:db8::9/64",
    }


@pytest.mark.parametrize(
    "family, release, flavor, version",
    [
        ("mlx5", "5.8-3.0.7.0", "vendor", "5.8-3.0.7"),
        ("mlx5", None, "inbox", ""),
        ("mlx4", None, "inbox", "4.0-0"),
    ],
)
def test_driver_flavor_and_version(ibmedic, family, release, flavor, version):
    Node(ibmedic.root, family).driver.use(release)
    metrics = ibmedic.metrics()
    assert metrics.labels("ib_driver_info") == dict(flavor=flavor, version=version, kernel=KERNEL)
    assert metrics.labels("ib_driver_installed_info")["flavor"] == flavor
    assert metrics("ib_driver_module_loaded", module="ib_umad") == 1


def test_network_direct_is_a_flavor(ibmedic):
    Node(ibmedic.root).write("/sys/module/hv_network_direct_144_0/version", "4.2.3")
    assert ibmedic.metrics().labels("ib_driver_info")["flavor"] == "network_direct"


def zstd(data):
    return subprocess.run(
        [harness.tool("zstd")], input=data, capture_output=True, check=True
    ).stdout


@pytest.mark.parametrize(
    "suffix, pack", [("", bytes), (".gz", gzip.compress), (".xz", lzma.compress), (".zst", zstd)]
)
def test_the_installed_version_comes_from_the_module_file(ibmedic, node, suffix, pack):
    """The file is reached through an absolute link, which must not lead out of the root."""
    target, name = (
        f"/lib/modules/older/extra/mlx5_core.ko{suffix}",
        f"weak-updates/mlx5_core.ko{suffix}",
    )
    node.write(target, pack(module_file(version="25.10-1.7.1") + bytes(100_000)))
    node.raw_link(f"/lib/modules/{KERNEL}/{name}", target)
    node.write(f"/lib/modules/{KERNEL}/modules.dep", f"{name}: weak-updates/mlx_compat.ko")
    assert ibmedic.metrics().labels("ib_driver_installed_info") == dict(
        flavor="vendor", version="25.10-1.7.1"
    )


def test_ofed_info_is_read_and_never_run(ibmedic, node):
    marker = ibmedic.directory / "ran"
    node.write("/usr/bin/ofed_info", f"#!/bin/sh\ntouch {marker}\necho OFED-internal-25.10-1.7.1:")
    node.path("/usr/bin/ofed_info").chmod(0o755)
    assert ibmedic.metrics().labels("ib_driver_bundle_info") == {"version": "25.10-1.7.1"}
    assert not marker.exists()


def test_each_collector_has_its_switch(ibmedic, node):
    def collectors(*flags):
        return set(ibmedic.metrics(*flags).each("ibmedic_scrape_collector_success", "collector"))

    assert collectors() - collectors("--no-collector.ipoib") == {"ipoib"}
    assert collectors("--collector.disable-defaults", "--collector.driver") == {"driver"}
    assert not ibmedic.metrics("--no-collector.infiniband").find("ib_port_state_id")


def test_sysfs_can_be_elsewhere(ibmedic, node):
    node.path("/sys").rename(ibmedic.directory / "elsewhere")
    assert ibmedic.metrics(f"--path.sysfs={ibmedic.directory}/elsewhere/")("ib_devices") == 1


def test_output_file_is_replaced_whole(ibmedic, node):
    output = ibmedic.directory / "out" / "ib.prom"
    assert "No such file" in ibmedic.run("metrics", "--output", output, code=1).stderr
    output.parent.mkdir()
    output.write_text("old")
    with output.open() as reader:
        assert ibmedic.run("metrics", "--output", output).stdout == ""
        assert reader.read() == "old"
    assert harness.Metrics(output.read_text())("ib_devices") == 1
    assert (os.listdir(output.parent), output.stat().st_mode & 0o777) == (["ib.prom"], 0o644)
