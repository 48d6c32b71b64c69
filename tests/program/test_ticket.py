"""`ibmedic ticket`."""

import gzip
import json
import os
import re

import pytest

from harness import tool
from hosts import catalog
from hosts.card import CX3
from hosts.mixed import vpd
from hosts.node import Node
from processes import add_verbs_nodes, slurm_cgroup, start_process


@pytest.fixture
def node(ibmedic):
    node = catalog.eight_cards(ibmedic.root, 2)
    node.write("/proc/sys/kernel/hostname", "node17")
    node.write_all(
        "/sys/class/dmi/id", sys_vendor="Acme", product_name="R9", product_serial="H0ST42"
    )
    for number, card in enumerate(node.cards):
        data = vpd("CX7 NDR", PN="MCX75310AAS-NEAT", EC="A7", SN=f"MT2301X0000{number}")
        node.write(f"{card.pci_path}/vpd", data)
    return node


def ticket(ibmedic, subject, *flags, **options):
    return json.loads(ibmedic.run("ticket", subject, "--format=json", *flags, **options).stdout)


def counters(port):
    return {each["name"]: (each["value"], each["rise"]) for each in port["counters"]}


def take_down(node, port):
    node.write_all(port.path, state="1: DOWN", phys_state="2: Polling")
    node.add(f"{port.path}/counters/link_downed", 1)


def test_it_has_what_a_vendor_asks_for_and_nothing_of_other_cards(ibmedic, node):
    other, card = node.cards
    start_process(node, 100, "a", add_verbs_nodes(node)["mlx5_1"], cgroup=slurm_cgroup(4711))
    node.write(f"{card.port.path}/counters/symbol_error", 100)
    ibmedic.check()
    assert counters(ticket(ibmedic, "mlx5_1:1")["ports"][0])["symbol_error"] == (100, 0)
    node.add(f"{card.port.path}/counters/symbol_error", 512)
    ibmedic.check()
    take_down(node, card.port)
    take_down(node, other.port)
    ibmedic.check()

    made = ticket(ibmedic, "mlx5_1:1")
    [port] = made["ports"]
    device = "/sys/class/infiniband/mlx5_1"
    assert (made["host"]["name"], made["host"]["serial_number"]) == ("node17", "H0ST42")
    expected = {
        "part_number": "MCX75310AAS-NEAT",
        "serial_number": "MT2301X00001",
        "pci_address": card.address,
        "board_id": node.read(f"{device}/board_id"),
        "firmware_version": node.read(f"{device}/fw_ver"),
        "driver": "mlx5_core",
        "driver_release": "vendor " + node.read("/sys/module/mlx5_core/version"),
        "workloads": "slurm 4711",
    }
    assert expected.items() <= made["card"].items()
    assert made["card"]["node_guid"].endswith(node.read(f"{device}/node_guid")[-4:])
    assert port["state"] == "DOWN (Polling)" and "rate" not in port
    assert counters(port)["symbol_error"] == (612, 512)
    assert counters(port)["link_downed"][1] == 1 and "lifespan" not in counters(port)
    assert "port_down" in [each["check"] for each in made["findings"]]
    [down] = [each for each in made["events"] if each["kind"] == "link_down"]
    assert (down["subject"], down["workloads"]) == ("mlx5_1:1", ["4711"])

    text = ibmedic.run("ticket", "mlx5_1:1").stdout
    assert all(
        value in text for value in [*expected.values(), "H0ST42", port["guid"], "link_down "]
    )
    assert re.search(r"symbol_error +612  \+512 since 20", text)
    assert not re.search(f"mlx5_0|{other.address}|X00000|SECRET", text + json.dumps(made))

    ibmedic.capture()
    for name in ("root/sys", "root/proc", "state"):
        (ibmedic.directory / name).rename(ibmedic.directory / f"{name}-away")
    replayed = ticket(ibmedic, "mlx5_1:1", "--replay", ibmedic.directory / "capture.gz")
    assert (replayed["card"], replayed["events"]) == (made["card"], made["events"])
    assert replayed["host"]["serial_number"] == "H0ST42"
    assert counters(replayed["ports"][0]) == counters(port)


def test_a_subject_may_be_written_as_other_tools_write_it(ibmedic, node):
    address = node.cards[1].address
    for subject in ("mlx5_1", "mlx5_1/1", " mlx5_1:1 ", "ib1", address.upper(), address[5:]):
        made = ticket(ibmedic, subject)
        assert made["card"]["pci_address"] == address
        assert [port["subject"] for port in made["ports"]] == ["mlx5_1:1"]


@pytest.mark.parametrize("subject", ["mlx5_9", "mlx5_0:2", "0000:ff:00.0", "\x1b[2J", " "])
def test_a_subject_that_does_not_exist_gets_those_that_do(ibmedic, node, subject):
    done = ibmedic.run("ticket", subject, code=3)
    assert done.stdout == "" and "\x1b" not in done.stderr
    for card in node.cards:
        assert f"{card.name}:1  {card.name}  {card.address}" in done.stderr


def test_a_card_that_has_vanished_is_told_as_it_was_last_seen(ibmedic, node):
    card = node.cards[1]
    ibmedic.check()
    before = ticket(ibmedic, "mlx5_1")
    peer = {"name": "leaf07", "guid": "0x0002c90300000007", "port": 12}
    stored = {"version": 1, "ports": {before["ports"][0]["guid"]: {"view": {"peer": peer}}}}
    (ibmedic.state / "fabric.json").write_text(json.dumps(stored))
    for path in ("/sys/class/infiniband/mlx5_1", f"/sys/bus/pci/devices/{card.address}"):
        node.remove(path)
    node.remove(card.pci_path)
    ibmedic.check()
    for subject in ("mlx5_1:1", "mlx5_1", card.address):
        made = ticket(ibmedic, subject)
        assert made["card"]["state"].startswith("gone")
        kept = "part_number serial_number pci_address board_id node_guid firmware_version"
        for key in kept.split():
            assert made["card"][key] == before["card"][key] is not None
        assert made["ports"][0]["peer"] == "leaf07 port 12"
        assert made["findings"] and made["events"]
    assert f"{card.address}  (gone)" in ibmedic.run("ticket", "mlx5_7", code=3).stderr


def test_what_cannot_be_read_says_why(ibmedic, node):
    card = node.cards[0]
    for file in ("/sys/class/dmi/id/product_serial", f"{card.pci_path}/vpd"):
        node.path(file).chmod(0)
    node.remove(f"{card.port.path}/counters")
    without = [tool("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
    options = {"wrapper": without if os.geteuid() == 0 else ()}
    made = ticket(ibmedic, "mlx5_0", **options)
    for part in ("host", "card"):
        assert made[part]["serial_number"] is None
        assert re.search("Permission denied.*root", made[part]["unknown"]["serial_number"])
    [port] = made["ports"]
    assert port["peer"] is None and port["unknown"]["peer"]
    assert "counters cannot be read" in port["notes"][0]
    assert made["kernel_lines"] is None and made["unknown"]["kernel_lines"]
    text = ibmedic.run("ticket", "mlx5_0", **options).stdout
    assert len(re.findall("Serial number +unknown: .*Permission denied", text)) == 2


def test_the_kernels_lines_are_the_cards_own_and_bounded(ibmedic, node):
    other, card = node.cards
    capture = ibmedic.capture()
    lines = [
        f"mlx5_core {other.address}: Fatal error 1 detected",
        "audit: a0=ib_write_bw a1=SECRET mlx5_1: x",
        "infiniband mlx5_1: \x1b[2Jcreate_qp failed",
        *(f"mlx5_core {card.address}: Fatal error {number} detected" for number in range(100)),
    ]
    text = "".join(f"{1000 * number} {line}\n" for number, line in enumerate(lines))
    capture["recording"]["answers"]["ask kernel log"] = {"text": text}
    (file := ibmedic.directory / "logged.gz").write_bytes(
        gzip.compress(json.dumps(capture).encode())
    )
    made = ticket(ibmedic, "mlx5_1", "--replay", file)
    shown = [line["text"] for line in made["kernel_lines"]]
    assert shown[1:] == lines[3:32] + lines[-30:]
    assert shown[0].endswith("create_qp failed") and "\x1b" not in shown[0]
    assert any("41 lines" in note for note in made["notes"])


def test_a_port_has_its_own_past_under_any_name_and_a_card_that_of_all_its_ports(ibmedic):
    node = Node(ibmedic.root)
    card = node.add_card("mlx4_0", CX3, ports=2)
    ibmedic.check()
    for port in card.ports:
        port.count(link_downed=1)
    ibmedic.check()
    card.rename("ibp17s0")

    def fallen(subject):
        events = ticket(ibmedic, subject)["events"]
        return [each["subject"] for each in events if each["kind"] == "link_down"]

    assert fallen("ibp17s0:2") == ["mlx4_0:2"]
    assert fallen("ibp17s0") == ["mlx4_0:1", "mlx4_0:2"]


def test_a_long_timeline_keeps_the_start_of_the_present_trouble(ibmedic, node):
    take_down(node, node.cards[0].port)
    ibmedic.check()
    capture = ibmedic.capture()
    began = next(each for each in capture["timeline"]["events"] if each["kind"] == "finding_began")

    def shown(earlier, later):
        capture["timeline"]["events"] = [
            began | {"time_ms": began["time_ms"] + 3_600_000 * number, "message": str(number)}
            for number in range(-earlier, later + 1)
        ]
        (file := ibmedic.directory / "long.json").write_text(json.dumps(capture))
        made = ticket(ibmedic, "mlx5_0:1", "--replay", file)
        assert any(f"leaves out {earlier + later - 59} events" in note for note in made["notes"])
        return [int(each["message"]) for each in made["events"]]

    assert shown(100, 9) == [*range(-50, 10)]
    assert shown(100, 99) == [*range(30), *range(70, 100)]
