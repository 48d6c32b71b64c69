"""No finding on another maker's card names a tool, a driver or a card that is not its own."""

import re

import pytest

from hosts.node import KERNEL
from kernel_lines import text_of
from other_makers import BROADCOM, EFA, MAKERS, OMNI_PATH, SOFT_ROCE, node_of

NVIDIAS = r"mlx|mlnx|mellanox|nvidia|\bmst|15b3|connectx|openib|ofed|winof|\bufm"
INFINIBANDS = r"opensm|perfquery|sminfo|ibstat"


def go_down(node):
    node.cards[0].port.set(state="1: DOWN", phys_state="3: Disabled")


def lose_the_manager_or_the_address(node):
    for each in node.cards:
        each.port.set(state="2: INIT")


def slow_down(node):
    node.cards[0].port.set(rate="25 Gb/sec (1X EDR)")


def counter(node, name):
    path = node.cards[0].port.path
    return f"{path}/{'' if node.path(path + '/counters').exists() else 'hw_'}counters/{name}"


def flap(node):
    node.write(counter(node, "link_downed"), 9)


def saturate(node):
    node.write(f"{node.cards[0].port.path}/counters/symbol_error", 65535)


def hang(node):
    node.remove(f"{node.cards[0].path}/ports")
    node.write(f"{node.cards[0].path}/ports", "")


def unload(node):
    for each in node.cards:
        each.unregister()
    node.remove(f"/sys/module/{node.driver.core}")


def uninstall(node):
    node.driver.uninstall()


def pull(node):
    node.cards[0].pull()


def build_for_another_kernel(node):
    node.driver.install("1.2-3", built_for="4.18.0")
    node.remove("/usr/bin/ofed_info")


def update_the_kernel(node):
    node.driver.use("1.2-3")
    node.driver.install(None, kernel=KERNEL.replace("1073", "1090"))
    node.remove("/usr/bin/ofed_info")


def narrow_the_slot(node):
    node.write(f"{node.cards[0].pci_path}/current_link_width", 4)
    node.cards[0].set_pcie_errors(fatal=1)
    node.cards[0].set_temperature(104)


def mix_firmware(node):
    node.write(f"{node.cards[0].path}/fw_ver", "1.0.1")


FAULTS = [
    go_down,
    lose_the_manager_or_the_address,
    slow_down,
    flap,
    saturate,
    hang,
    unload,
    uninstall,
    pull,
    build_for_another_kernel,
    update_the_kernel,
    narrow_the_slot,
    mix_firmware,
]
DEMANDS = {
    "ports": 3,
    "rate_gbps": 200,
    "pkeys": [0x8002],
    "modules": ["ib_umad"],
    "firmware": {"*": "999.1"},
    "driver": {"version": "9.9"},
    "ipoib": {"interfaces": 1},
}


@pytest.mark.parametrize("maker", MAKERS, ids=lambda maker: maker.module)
def test_no_advice_names_another_makers_tool(ibmedic, tmp_path, maker):
    layers = {} if maker is EFA else {"link_layers": [maker.link_layer]}
    texts = {}
    for fault in FAULTS:
        ibmedic.root = tmp_path / fault.__name__
        node = node_of(ibmedic.root, maker)
        ibmedic.configure(expect=layers)
        assert ibmedic.findings(fresh=True) == []
        fault(node)
        for demands in ({}, DEMANDS):
            ibmedic.configure(expect=layers | demands)
            verdict = ibmedic.check()
            texts |= {text_of(finding): finding["check"] for finding in verdict["findings"]}
            texts |= dict.fromkeys(verdict["notes"], "note")
    assert [text for text in texts if re.search(f"{NVIDIAS}|{INFINIBANDS}", text, re.I)] == []
    everywhere = {"port_down", "device_missing", "module_missing", "driver_drift"}
    on_bus = set() if maker is SOFT_ROCE else {"pcie_degraded", "device_unbound"}
    of_links = set() if maker is EFA else {"link_flapping"}
    assert (everywhere | on_bus | of_links) - set(texts.values()) == set()


def test_cards_without_their_rdma_module_are_said_to_have_no_rdma_driver(ibmedic):
    unload(node_of(ibmedic.root, BROADCOM))
    ibmedic.configure(expect={"link_layers": ["Ethernet"], "ports": 2})
    findings = ibmedic.check()["findings"]
    assert [finding["check"] for finding in findings] == ["device_unbound"] * 2
    for finding in findings:
        assert "no RDMA driver" in finding["message"] and "`modprobe bnxt_re`" in finding["advice"]

    ibmedic.configure(expect={"link_layers": ["Ethernet"], "ports": 3})
    [short] = [each for each in ibmedic.check()["findings"] if each["check"] == "device_missing"]
    assert "15b3" not in short["advice"] and "link_layers" not in short["advice"]


def test_omni_path_has_its_own_manager(ibmedic):
    lose_the_manager_or_the_address(node_of(ibmedic.root, OMNI_PATH, 1))
    [finding] = ibmedic.check()["findings"]
    assert "opafm" in finding["advice"]


@pytest.mark.parametrize("maker", [BROADCOM, SOFT_ROCE], ids=lambda maker: maker.module)
def test_a_roce_port_that_is_down_points_at_its_interface(ibmedic, maker):
    go_down(node_of(ibmedic.root, maker, 1))
    ibmedic.configure(expect={"link_layers": ["Ethernet"]})
    [finding] = ibmedic.check()["findings"]
    assert "network interface" in finding["advice"]
    assert ("cable" in finding["advice"]) == (maker is BROADCOM)
