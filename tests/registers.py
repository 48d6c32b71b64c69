"""The registers of one end of a cable, laid out by the register database that mstflint ships.

No offset is written here. Each value is planted by its field's name, so a decoder that reads it back
has the database's offset.
"""

import functools
import math
from dataclasses import dataclass, field
from xml.etree import ElementTree

import pytest

from harness import TOOLS

MSTFLINT = TOOLS / "mstflint"
GENERAL_INFO, ACCESS_REGISTER = 0x17, 0x51
PMLP, PTYS, PPCNT, PLIB, PMAOS, SLTP, PDDR, PPHCR = (
    0x5002,
    0x5004,
    0x5008,
    0x500A,
    0x5012,
    0x5027,
    0x5031,
    0x503E,
)
BLOCK = 220  # the bytes of a register that one MAD holds
SPEEDS = "SDR DDR QDR FDR10 FDR EDR HDR NDR XDR".split()


@functools.cache
def database(kind):
    file = MSTFLINT / f"usr/share/mstflint/prm_dbs/{kind}/ext/register_access_table.adb"
    if not file.exists():
        pytest.skip("mstflint is not unpacked")
    return {
        node.get("name"): (
            bits(node.get("size")),
            {each.get("name"): (bits(each.get("offset")), bits(each.get("size"))) for each in node},
        )
        for node in ElementTree.parse(file).iter("node")
    }


def bits(text):
    """0x4.16 is 4 bytes and 16 bits, which count from the low end of a word."""
    whole, _, rest = text.partition(".")
    return int(whole or "0", 16) * 8 + int(rest or "0")


def pack(kind, node, /, **values):
    size, fields = database(kind)[node]
    packed = bytearray(size // 8)
    for name, value in values.items():
        if name not in fields:
            places = [(fields[f"{name}_high"], value >> 32), (fields[f"{name}_low"], value)]
        else:
            places = [(fields[name], value)]
        for (offset, width), part in places:
            start = offset // 32 * 4
            if isinstance(part, bytes):
                assert len(part) * 8 <= width and offset % 32 == 0, name
                packed[start : start + len(part)] = part
            else:
                word = int.from_bytes(packed[start : start + 4], "big")
                word |= (part & (1 << width) - 1) << offset % 32
                packed[start : start + 4] = word.to_bytes(4, "big")
    return bytes(packed)


def microwatts(dbm):
    return round(1000 * 10 ** (dbm / 10))


def whole_dbm(power):
    return round(10 * math.log10(power / 1000)) if power else -40


def default(*values):
    return field(default_factory=lambda: list(values))


@dataclass
class End:
    """By default a healthy 400G DR4 link, with the values that mlxlink printed for a real one."""

    kind: str = "hca"
    number: int = 1  # the port's, in InfiniBand
    local_port: int = 1
    takes_infiniband_numbers: bool = True
    knows_microwatts: bool = True

    milliseconds: int = round(4876.6 * 60_000)
    bits: int = round(4876.6 * 60 * 425e9)
    raw: list = default(5550000, 28835305, 14640119, 16746846)
    effective: int = 0
    symbol: int = 0
    # Each is a coefficient and a negative power of ten.
    ratios: list = default((5, 10), (15, 255), (15, 255))
    bins: list = default(22858119037881, 65755507, 7970, 177, 64, 2, 1, 1, 3, *[0] * 7)
    retransmissions: list = default(9_000_000_001, 17, 9_000_000_002, 19)
    fec: int = 7
    speed: str = "EDR"
    cable_speed: str = "NDR"
    diagnosis: tuple = (0, "No issue was observed")
    fall: tuple = (2, 20, 23)  # who is blamed, and this end's and the other's reason

    cable_type: int = 2
    form: int = 8  # OSFP
    module_state: int = 3
    lanes: list = default(0, 1, 2, 3)  # the module's
    vendor: bytes = b"NVIDIA"
    part: bytes = b"MMS4X00-NS400"
    serial: bytes = b"MT2301FT00001"
    length: int = 0x40 | 30
    celsius: float = 62
    millivolts: float = 3228.9
    rx: list = default(*map(microwatts, (2.651, 3.608, 3.1, 2.9)))
    tx: list = default(*map(microwatts, (2.1, 2.2, 2.3, 2.4)))
    milliamperes: list = default(24.9, 25.4, 26, 26.6)
    bias_exponent: int = 0
    limits: dict = field(
        default_factory=lambda: dict(
            celsius=(-10, 80),
            millivolts=(2970, 3630),
            rx=(microwatts(-9.914), microwatts(6.999)),
            tx=(microwatts(-6.9), microwatts(6.5)),
            milliamperes=(4, 48),
        )
    )

    def run_for(self, seconds, raw=(0, 0, 0, 0), symbol=0):
        self.milliseconds += seconds * 1000
        self.bits += seconds * 400 * 10**9
        self.raw = [old + new for old, new in zip(self.raw, raw)]
        self.raw[0] += 2 * symbol
        self.effective += 2 * symbol
        self.symbol += symbol

    def pack(self, node, /, **values):
        return pack(self.kind, node, **values)

    def statistics(self):
        values = {f"phy_raw_errors_lane{lane}": errors for lane, errors in enumerate(self.raw)}
        for stage, (coefficient, power) in zip(["raw", "effective", "symbol"], self.ratios):
            values |= {f"{stage}_ber_coef": coefficient, f"{stage}_ber_magnitude": power}
        return self.pack(
            "phys_layer_stat_cntrs_ext",
            time_since_last_clear=self.milliseconds,
            phy_received_bits=self.bits,
            phy_corrected_bits=sum(self.raw) - self.effective,
            phy_effective_errors=self.effective,
            phy_symbol_errors=self.symbol,
            **values,
        )

    def counter_group(self, group):
        if group == 0x16:
            return self.statistics()
        if group == 0x22:
            names = "plr_rcv_codes plr_rcv_code_err plr_xmit_codes plr_xmit_retry_codes".split()
            return self.pack("ppcnt_plr_counters_ext", **dict(zip(names, self.retransmissions)))
        if group == 0x23:
            counts = b"".join(count.to_bytes(8, "big") for count in self.bins)
            return self.pack("ppcnt_rs_fec_histograms_counters_ext", hist=counts)
        return b""

    def module(self, in_microwatts):
        power = int if in_microwatts and self.knows_microwatts else whole_dbm
        values = {}
        for name, own, word in [
            ("temperature", "celsius", lambda celsius: round(celsius * 256)),
            ("voltage", "millivolts", lambda millivolts: round(millivolts * 10)),
            ("rx_power", "rx", power),
            ("tx_power", "tx", power),
            ("tx_bias", "milliamperes", lambda bias: round(bias * 500) >> self.bias_exponent),
        ]:
            value = getattr(self, own)
            if isinstance(value, list):
                # The module's other lanes are a neighbour's, and dark.
                by_lane = dict.fromkeys(range(8), 0) | dict(zip(self.lanes, value))
                values |= {f"{name}_lane{lane}": word(each) for lane, each in by_lane.items()}
            else:
                values[name] = word(value)
            values[f"{name}_low_th"], values[f"{name}_high_th"] = map(word, self.limits[own])
        return self.pack(
            "pddr_module_info_ext",
            cable_type=self.cable_type,
            cable_identifier=self.form,
            cable_length=self.length,
            module_st=self.module_state,
            tx_bias_scaling_factor=self.bias_exponent,
            vendor_name=self.vendor.ljust(16),
            vendor_pn=self.part.ljust(16),
            vendor_sn=self.serial.ljust(16),
            **values,
        )

    def diagnostic_page(self, page, in_microwatts):
        if page == 0:
            speeds = (2 << SPEEDS.index(self.cable_speed)) - 1
            cable = dict(cable_link_speed_cap=speeds, cable_link_width_cap=7)
            active = dict(link_speed_active=1 << SPEEDS.index(self.speed), link_width_active=4)
            return self.pack(
                "pddr_operation_info_page_ext",
                proto_active=1,
                phy_mngr_fsm_state=3,
                ib_phy_fsm_state=7,
                fec_mode_active=self.fec,
                cable_proto_cap=self.pack("pddr_cable_cap_ib_ext", **cable),
                link_active=self.pack("pddr_link_active_ib_ext", **active),
            )
        if page == 1:
            code, text = self.diagnosis
            return self.pack(
                "pddr_troubleshooting_page_ext",
                status_opcode=self.pack("pddr_monitor_opcode_ext", monitor_opcode=code),
                status_message=text.encode(),
            )
        if page == 6:
            names = "down_blame local_reason_opcode remote_reason_opcode".split()
            return self.pack("pddr_link_down_info_page_ext", **dict(zip(names, self.fall)))
        return self.module(in_microwatts) if page == 3 else b""

    def field_of(self, node, name, request):
        offset, width = database(self.kind)[node][1][name]
        word = int.from_bytes(request[offset // 32 * 4 :][:4], "big")
        return word >> offset % 32 & (1 << width) - 1

    def register(self, register, request):
        """The register's bytes, or None if the request names a port that it refuses."""
        port = self.field_of("pddr_reg_ext", "local_port", request)
        if register == PLIB:
            # The switch's own numbers are far from InfiniBand's.
            others = port + 100 if port != self.local_port else self.number
            return self.pack("plib_reg_ext", local_port=port, ib_port=others)
        if register in (PPCNT, PDDR, PPHCR, PMLP):
            by_infiniband = self.field_of("pddr_reg_ext", "pnat", request) == 1
            if by_infiniband and not self.takes_infiniband_numbers:
                return None
            if port != (self.number if by_infiniband else self.local_port):
                return None
        if register == PPCNT:
            return request[:8] + self.counter_group(self.field_of("ppcnt_reg_ext", "grp", request))
        if register == PDDR:
            page, unit = (
                self.field_of("pddr_reg_ext", name, request)
                for name in ("page_select", "module_info_ext")
            )
            return request[:8] + self.diagnostic_page(page, unit == 1)
        if register == PPHCR:
            ranges = [self.pack("pphcr_bin_range_ext", low_val=n, high_val=n) for n in range(16)]
            sizes = dict(active_hist_type=1, num_of_bins=16, hist_max_measurement=15)
            return self.pack("pphcr_ext", local_port=port, bin_range=b"".join(ranges), **sizes)
        if register == PMLP:
            lanes = [self.pack("lane_2_module_mapping_ext", tx_lane=lane) for lane in self.lanes]
            mapping = dict(width=len(lanes), lane_module_mapping=b"".join(lanes))
            return self.pack("pmlp_reg_ext", local_port=port, **mapping)
        return request

    def harmless_requests(self):
        """Each (register, request) that ibmedic may send to this end, with all other bytes zero."""
        ports = [dict(local_port=self.local_port)]
        requests = [(PMLP, self.pack("pmlp_reg_ext", **ports[0]))]
        if self.kind == "switch":
            ports.append(dict(local_port=self.number, pnat=1))
            requests += [(PLIB, self.pack("plib_reg_ext", local_port=n)) for n in range(1, 255)]
        for port in ports:
            requests += [
                *((PPCNT, self.pack("ppcnt_reg_ext", grp=n, **port)) for n in (0x16, 0x22, 0x23)),
                *((PDDR, self.pack("pddr_reg_ext", page_select=n, **port)) for n in (0, 1, 3, 6)),
                (PDDR, self.pack("pddr_reg_ext", page_select=3, module_info_ext=1, **port)),
                (PPHCR, self.pack("pphcr_ext", **port)),
            ]
        return [(register, block(request)) for register, request in requests]


def block(register, number=0):
    return register[number * BLOCK :][:BLOCK].ljust(BLOCK, b"\0")


def general_info(serves_registers=True):
    """From the MAD's byte 36 on. mstflint has no database for it; mstlink reads the same bit."""
    return block(bytes(124) + (serves_registers << 20 | 1).to_bytes(4, "big"))


def switch_end(number):
    """Its module has two ports, of which this one has the upper lanes."""
    return End(
        kind="switch",
        number=number,
        local_port=number + 9,
        lanes=[4, 5, 6, 7],
        part=b"MMS4X00-NS",
        serial=b"MT2301FT00002",
        raw=[1100, 2200, 3300, 4400],
        ratios=[(9, 14), (15, 255), (15, 255)],
        celsius=54,
        bins=[10 ** (12 - errors) for errors in range(13)] + [0] * 3,
        retransmissions=[8_000_000_001, 5, 8_000_000_002, 7],
        rx=[microwatts(dbm) for dbm in (1.886, 2.281, 2, 2.1)],
        fall=(1, 23, 20),
    )
