"""Made-up Windows machines, replayed."""

import json
import subprocess

import pytest

from harness import BINARY, LIMIT, Metrics
from hosts import windows
from hosts.windows import DOWN, ETHERNET_MEDIUM

FAILED = {"text": "it failed", "error": "failed"}


class Replay:
    def __init__(self, file):
        self.file = file

    def run(self, machine, *arguments):
        command = [BINARY, *arguments, "--replay", machine.write(self.file)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=LIMIT)
        assert done.stdout, done.stderr
        return done.stdout

    def metrics(self, machine):
        return Metrics(self.run(machine, "metrics"))

    def verdict(self, machine):
        return json.loads(self.run(machine, "check", "--format=json"))

    def findings(self, machine):
        return [f"{each['check']} {each['subject']}" for each in self.verdict(machine)["findings"]]

    def only_finding(self, machine, check):
        [finding] = self.verdict(machine)["findings"]
        assert finding["check"] == check
        return " ".join(finding.values())


@pytest.fixture
def replay(tmp_path):
    return Replay(tmp_path / "capture.json")


@pytest.fixture
def vm():
    return windows.azure_connectx6()


@pytest.fixture
def a9():
    return windows.azure_a9()


@pytest.fixture
def pc():
    return windows.home_connectx3(runs_opensm=True)


def test_each_healthy_machine_is_ok_and_meets_its_own_baseline(replay, vm, a9, pc, tmp_path):
    for machine in (vm, a9, pc, windows.home_connectx3(runs_opensm=False)):
        verdict = replay.verdict(machine)
        assert (verdict["status"], verdict["findings"]) == ("ok", [])
        assert not {"driver_next_boot", "driver_stale", "kvp_daemon_missing"} & set(
            verdict["checks"]
        )
        assert replay.metrics(machine).complaints() == ""
        (config := tmp_path / "baseline.yaml").write_text(replay.run(machine, "baseline"))
        assert replay.run(machine, "check", "--config.file", config).startswith("OK")


def test_an_azure_vm_has_the_metrics_of_a_linux_node(replay, vm):
    metrics, port = replay.metrics(vm), dict(device="mlx5_0", port=1)
    assert metrics.each("ib_port_info", "link_layer") == {"InfiniBand": 1, "Ethernet": 1}
    assert metrics("ib_port_state_id", **port) == 4
    assert metrics("ib_port_rate_bytes_per_second", **port) == 25e9
    assert metrics("ib_port_receive_bytes_total", **port) == 4 << 40
    assert metrics.each("ib_port_errors_total", "counter") == {"symbol_error": 3, "link_downed": 1}
    assert metrics("ib_port_hw_req_cqe_error_total", **port) == 5
    assert metrics("ib_port_transmit_packets_total", **port) is None
    assert metrics.each("ib_ipoib_up", "interface", **port) == {"Ethernet 2": 1}
    assert metrics("ib_driver_info", flavor="vendor", version="2.22.21490.0") == 1
    assert metrics("ib_card_info", model="ConnectX-6 VF", pci_address="0000:01:00.0") == 1
    assert metrics.labels("ib_card_driver_info", pci_address="0000:01:00.0")["line"] == "WinOF-2"
    assert (metrics("ib_rdma_connections"), metrics("ib_rdma_receive_bytes_total")) == (2, 99)
    assert (metrics("ib_nd_providers"), metrics("ib_nd_provider_library_present")) == (1, 1)
    assert metrics("ib_pdh_set_present", set="IB Adapter Traffic Counters") == 0
    assert replay.verdict(vm)["checks"]["no_subnet_manager"] == "unknown"


def test_a_connectx3_has_two_ports_and_the_rate_on_its_cable(replay, pc):
    metrics = replay.metrics(pc)
    assert metrics.each("ib_port_state_id", "port", device="mlx4_0") == {"1": 4, "2": 1}
    assert metrics.each("ib_port_rate_bytes_per_second", "port") == {"1": 5e9}
    assert metrics.each("ib_port_transmit_bytes_total", "port") == {"1": 4000, "2": 0}
    assert metrics("ib_ipoib_address_info", address="169.254.7.1/16") == 1
    assert metrics("ib_opensm_service_up", service="OpenSM") == 1


def test_counter_names_are_matched_loosely(replay, vm):
    name = vm.adapters[1]["description"]
    vm.counters = {}
    vm.count("NVIDIA WinOF2 PORT traffic", name.upper(), {"BytesSent": 40})
    assert replay.metrics(vm)("ib_port_transmit_bytes_total") == 40


@pytest.mark.parametrize("answer", [FAILED, {"error": "pending"}, "{", '{"all": 5}'])
def test_counters_that_fail_or_hang_cost_no_port_its_state(replay, vm, answer):
    vm.answers["ask windows counters"] = answer
    metrics = replay.metrics(vm)
    assert metrics("ib_port_state_id", device="mlx5_0") == 4
    assert metrics("ibmedic_scrape_collector_success", collector="infiniband") == 0
    assert not metrics.find("ib_port_receive_bytes_total") + metrics.find("ib_pdh_set_present")


@pytest.mark.parametrize("topic", ["devices", "adapters"])
def test_a_call_that_fails_gives_unknown_and_no_finding(replay, vm, topic):
    vm.answers[f"ask windows {topic}"] = FAILED
    verdict = replay.verdict(vm)
    assert (verdict["status"], verdict["findings"]) == ("unknown", [])


def test_functions_that_claim_one_place_stay_apart(replay, vm):
    vm.devices[1]["bus"] = vm.devices[0]["bus"]
    assert len(replay.metrics(vm).find("ib_card_problem_code")) == 2
    assert replay.findings(vm) == []


def test_a_card_without_a_driver(replay, vm):
    vm.remove_driver(vm.devices[0])
    assert "Install WinOF-2" in replay.only_finding(vm, "driver_missing")
    assert replay.metrics(vm)("ib_card_problem_code", pci_address="0000:01:00.0") == 28


def test_the_wrong_line_either_way(replay, vm, pc):
    for machine, wrong, right in ((vm, "WinOF", "WinOF-2"), (pc, "WinOF-2", "WinOF")):
        machine.remove_driver(machine.devices[0])
        machine.install(wrong)
        assert f"Install {right}:" in replay.only_finding(machine, "driver_unsupported_card")


@pytest.mark.parametrize("code, advice", [(10, "System log"), (14, "Reboot"), (22, "Enable it")])
def test_a_problem_code_is_told(replay, vm, code, advice):
    vm.devices[0]["problem"] = code
    text = replay.only_finding(vm, "device_unbound")
    assert f"code {code} (it " in text and advice in text


@pytest.mark.parametrize("rule, drifts", [("2.22", 0), (">= 2.22.50000", 0), ("2.70.51000", 1)])
def test_a_driver_is_held_to_two_numbers(replay, vm, rule, drifts):
    vm.expect["driver"]["version"] = rule
    assert replay.findings(vm) == ["driver_drift driver"] * drifts


def test_a_connectx3_in_ethernet_mode(replay, pc):
    for adapter, device in zip(pc.adapters[1:], pc.devices[:0:-1]):
        adapter.update(description="Mellanox ConnectX-3 Ethernet Adapter", medium=ETHERNET_MEDIUM)
        device["instance"] = device["instance"].replace("IBA\\CONNECTX-3_IPOIB", "MLX4\\ETH")
    assert "LINK_TYPE_P1=1" in replay.only_finding(pc, "wrong_link_layer")


def test_an_adapter_of_no_known_kind_is_not_called_ethernet(replay, vm):
    vm.devices[0]["hardware_ids"] = []
    vm.expect.pop("ipoib")
    assert replay.findings(vm) == []
    assert replay.metrics(vm).labels("ib_port_info", device="mlx5_0")["link_layer"] == ""


def test_the_pair_when_opensm_stops(replay, pc):
    other = windows.home_connectx3(runs_opensm=False)
    pc.set_opensm(state="stopped")
    assert "Start-Service OpenSM" in replay.only_finding(pc, "opensm_stopped")
    for machine in (pc, other):
        machine.adapters[1]["status"] = DOWN
    advice = {each["check"]: each["advice"] for each in replay.verdict(pc)["findings"]}
    assert advice["port_down"] == "Mend opensm_stopped first."
    assert "subnet manager" in replay.verdict(other)["findings"][0]["advice"]


def test_opensm_by_hand_missing_and_unreadable(replay, pc):
    pc.set_opensm(state="stopped", runs_by_hand=True)
    assert replay.findings(pc) == []
    pc.answers["ask windows service: OpenSM"] = {"text": "no such service", "error": "absent"}
    assert "not installed" in replay.only_finding(pc, "opensm_stopped")
    pc.answers["ask windows service: OpenSM"] = FAILED
    assert replay.verdict(pc)["status"] == "unknown"


@pytest.mark.parametrize(
    "library, adapter, flaw",
    [
        ("C:\\Windows\\dapl2-ND.dll", "ND0_172.16.0.0/16", "C:\\Windows\\dapl2-ND.dll does not"),
        ('"D:\\Windows\\dapl2-ND.dll"', "ND0_172.16.0.0/16", "D:Windowsdapl2-ND.dll does not"),
        ("D:\\Windows\\dapl2-ND.dll", "ND0_172.17.0.0/16", "no interface is on the network"),
        (
            "D:\\Windows\\dapl2-ND.dll",
            "ND0",
            "100.64.0.9, is not the RDMA one; name the adapter ND0_172.16.0.0/16",
        ),
    ],
)
def test_a_flawed_dat_conf(replay, a9, library, adapter, flaw):
    a9.set_dat_conf(library, adapter)
    assert flaw in replay.only_finding(a9, "dapl_provider")


def test_no_network_is_needed_where_the_rdma_address_is_first(replay, a9):
    a9.set_dat_conf("D:\\Windows\\dapl2-ND.dll", "ND0")
    a9.adapters.reverse()
    assert replay.verdict(a9)["checks"]["dapl_provider"] == "ok"


def test_a_provider_whose_library_is_gone(replay, a9, pc):
    for machine, severity in ((a9, "critical"), (pc, "warning")):
        del machine.answers["status C:/Windows/System32/mlx4nd.dll"]
        assert severity in replay.only_finding(machine, "nd_provider")


@pytest.mark.parametrize(
    "change",
    [
        {"service_flags": 0x0E},
        {"provider_flags": 4},
        {"version": 2},
        {"socket_type": 1},
        {"family": 1},
    ],
)
def test_what_is_nearly_a_provider_is_none(replay, a9, change):
    for entry in a9.protocols:
        entry.update(change)
    assert "No Network Direct provider" in replay.only_finding(a9, "nd_provider")


def test_a_network_direct_vm_whose_rdma_adapter_is_down(replay, a9):
    a9.adapters[1]["status"] = DOWN
    assert replay.findings(a9)[0] == "nd_interface network_direct"


@pytest.mark.parametrize(
    "status, code, check, advice",
    [
        ("error", 100, "extension_failed", "PowerShell"),
        ("error", 840, "extension_failed", "again"),
        (
            "error",
            -1,
            "extension_failed",
            "C:\\WindowsAzure\\Logs\\Plugins\\Microsoft.HpcCompute.InfiniBandDriverWindows\\1.5.0.1",
        ),
        ("success", 3010, "reboot_required", "reboot"),
        ("error", 3010, "reboot_required", "reboot"),
    ],
)
def test_the_extensions_codes(replay, vm, status, code, check, advice):
    vm.set_extension(status, code)
    assert advice in replay.only_finding(vm, check)
