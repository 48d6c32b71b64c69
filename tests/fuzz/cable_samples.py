"""The seeds of the target `cables`: each register by its name, modules' EEPROMs, and a record."""

import json

import eeproms


def register(index, *words):
    """Each word is (offset, size, value), from the start of the page."""
    page = bytearray(212)
    for offset, size, value in words:
        page[offset : offset + size] = (
            value if isinstance(value, bytes) else value.to_bytes(size, "big")
        )
    return bytes(index).ljust(8, b"\0") + page


def pddr(page, *words):
    return register([0, 1, 0, 0, 0, 0, 0, page], *words)


def ppcnt(group, *counts):
    return register([0, 1, 0, group], *((8 * n, 8, count) for n, count in enumerate(counts)))


def module(power, limits):
    names = [(0x14, 6, b"<fuzz>"), (0x24, 4, b"part"), (0x3C, 6, b"serial")]
    gauges = [(0x4C, 4, 0x5300_7E21), (0x80, 8, 0x5000_F600_8DCC_7404), (0x88, 8, limits)]
    return pddr(3, (4, 4, 0x205E_0800), *names, *gauges, (0x50, 8, power), (0x60, 8, power))


def answers(power, limits):
    lanes = [(4 * lane - 4, 4, lane << 16) for lane in range(1, 4)]
    return [
        ("GeneralInfo", register([], (116, 4, 1 << 20))),
        ("PLIB", register([0, 1, 0, 1])),
        ("PMLP", register([0, 1, 0, 4], *lanes)),
        *(("PPCNT statistics", ppcnt(0x16, n, n << 44, 9 * n, n, n, n << 32)) for n in range(1, 5)),
        ("PPCNT retransmissions", ppcnt(0x22, 9, 1, 0, 9, 2)),
        ("PPCNT histogram", ppcnt(0x23, 900, 90, 9)),
        ("PPHCR", register([0x10, 1, 0, 0, 0, 3], (12, 4, 0x1_0001), (16, 4, 0xF_0002))),
        ("PDDR operation", pddr(0, (0, 4, 1 << 20), (0x10, 4, 0x7_00FF), (0x1C, 2, 7))),
        ("PDDR diagnosis", pddr(1, (4, 4, 1030), (12, 6, b"<fuzz>"))),
        ("PDDR link down", pddr(6, (0, 4, 2), (4, 4, 20), (8, 4, 2))),
        ("PDDR module", module(power, limits)),
    ]


GAUGE = dict(values=[1e-3, 0], limits=dict(low=1e-4, high=5e-3))
DAY = dict(day_ms=1_799_366_400_000, bits=1e16, raw_errors=1e6, receive_power=[2e-3, 2e-3])
END = dict(
    obstacle="none",
    counts=dict(bits=1000, raw=[1, 2], symbol=3),
    ratios=dict(raw=1e-4, worst_lane=1),
    fec_histogram=[dict(fewest=0, most=0, blocks=5), dict(fewest=1, most=3, blocks=1)],
    module=dict(vendor="<fuzz>", serial_number="serial", receive_power=GAUGE),
    earlier=DAY,
)
RECORD = dict(
    version=1,
    view=dict(local=END, peer=END),
    local=dict(last=END, days=[DAY], baseline=dict(counts=END["counts"], read_at=5)),
    peer=dict(local_port=1, rests={"PPHCR": dict(intervals=12, since=5, obstacle="refused")}),
)
IN_MICROWATTS = answers(0x07D0_0000_07D0_07D0, 0x1388_0064_1388_0064)
SEEDS = [
    IN_MICROWATTS,
    answers(0x0003_FFD8_FFFF_0000, 0x0007_FFF6_0007_FFF6),
    [*IN_MICROWATTS, ("record", json.dumps(RECORD, indent=0))],
    *([("eeprom", bytes(image()))] for image in (eeproms.sfp, eeproms.qsfp, eeproms.cmis)),
]
