"""Plants the cables of the test adapter's cards, and of its Ethernet interface."""

import re

import pytest

import registers
from adapter_guest import CONTROLS
from registers import ACCESS_REGISTER, GENERAL_INFO, block

ETHTOOL = "/tools/ethtool/sbin/ethtool"
ETHERNET = f"{CONTROLS}/ethernet"


def table_of(end):
    """Each harmless request from its attribute on, and its answer."""

    def entry(attribute, modifier, request, answer):
        header = attribute.to_bytes(2, "big") + bytes(2) + modifier.to_bytes(4, "big") + bytes(12)
        return header + block(request) + block(answer)

    return entry(GENERAL_INFO, 0, b"", registers.general_info()) + b"".join(
        entry(ACCESS_REGISTER, register, request, end.register(register, request))
        for register, request in end.harmless_requests()
        if register != registers.PLIB or request[1] <= end.local_port
    )


def write_table(guest, file, content):
    (guest.share / "table").write_bytes(content)
    guest.run(f"dd if=/share/table of={file} bs=32k iflag=fullblock status=none")


def plant(guest, card, own, switch):
    write_table(guest, f"{CONTROLS}/card{card}/registers", table_of(own))
    write_table(guest, f"{CONTROLS}/card{card}/peer_registers", table_of(switch))


def add_roce_port(guest, eeprom):
    """The cards must have no driver: theirs passes for soft RoCE, which would try to remove them."""
    write_table(guest, f"{ETHERNET}/eeprom", eeprom)
    guest.run(
        f"""echo 1 >{ETHERNET}/plugged
        ip link set roce0 up
        modprobe ib_uverbs
        modprobe --dirname /share/roce --all crc32_generic rdma_rxe
        rdma link add rxe0 type rxe netdev roce0"""
    )


def remove_roce_port(guest):
    guest.run(f"rdma link delete rxe0; echo 0 >{ETHERNET}/plugged; rmmod rdma_rxe")


def eeprom_bytes_read(guest):
    guest.run(f"cat {ETHERNET}/eeprom_reads >/share/eeprom_reads")
    return {at for at, flag in enumerate((guest.share / "eeprom_reads").read_bytes()) if flag}


def ethtool(guest, option):
    lines = re.findall(r"(?m)^\s*(\S.*?)\s*: (.*?)\s*$", guest.run(f"{ETHTOOL} {option} roce0"))
    return dict(lines)


def assert_module_is_as_ethtool_says(guest, metrics):
    theirs = ethtool(guest, "-m")
    info = metrics.labels("ib_cable_info", device="rxe0")
    for label, line in dict(vendor="name", part_number="PN", serial_number="SN").items():
        assert info[label] == theirs[f"Vendor {line}"]

    def numbers(pattern):
        return [float(text.split()[0]) for line, text in theirs.items() if re.match(pattern, line)]

    for metric, unit, factor, values, limits in [
        ("temperature", "celsius", 1, "Module temperature$", "Module temperature"),
        ("voltage", "volts", 1, "Module voltage$", "Module voltage"),
        ("bias", "amperes", 1e3, r"Laser (tx )?bias current($| \()", "Laser bias current"),
        ("transmit_power", "watts", 1e3, "Transmit avg|Laser output power$", "Laser output power"),
        ("receive_power", "watts", 1e3, "Rcvr signal|Receiver signal", "Laser rx power"),
    ]:
        found = metrics.find(f"ib_cable_{metric}_{unit}", device="rxe0")
        ours = [value * factor for _, value in found]
        assert ours and ours == pytest.approx(numbers(values)[: len(ours)], rel=1e-3), metric
        assert not any(numbers(values)[len(ours) :]), metric
        for side in ("low", "high"):
            limit = metrics(f"ib_cable_{metric}_limit_{unit}", device="rxe0", limit=side) * factor
            assert [limit] == pytest.approx(numbers(f"{limits} {side} alarm threshold")), metric
