"""What the tools that an administrator trusts print in the guest, parsed."""

import json
import re

# Debian 12's infiniband-diags do not know XDR. Newer ones need their own C library.
NEWER = "/tools/newer-diags/usr"
NEWER_LIBRARIES = f"{NEWER}/lib/x86_64-linux-gnu"
NEWER_LOADER = f"{NEWER_LIBRARIES}/ld-linux-x86-64.so.2 --library-path {NEWER_LIBRARIES}"

# The tools print a lane's signalling rate. This is its nominal rate, from ibstat's and the kernel's.
NOMINAL_GBPS = {10: 10, 14.0625: 14, 25.78125: 25, 53.125: 50, 106.25: 100, 212.5: 200}


def fields(text):
    """The lines of the forms `Name: value` and `Name:.....value`."""
    return dict(re.findall(r"(?m)^\s*(\w[\w ]*):[. \t]*([^.\s].*)$", text))


def guid(text):
    """0x0002c90300a00001, as sysfs writes it."""
    return ":".join(re.findall("....", f"{int(text, 16):016x}"))


def ibstat(guest, device):
    return fields(guest.run(f"ibstat {device}"))


def perfquery(guest, arguments):
    counters = fields(guest.run(f"perfquery {arguments}"))
    return {name: int(value, 0) for name, value in counters.items()}


def iblinkinfo(guest):
    """Each card's link, by device."""
    line = re.compile(
        r'guest (?P<device>\w+)" +(?P<lid>\d+) +1\[ *\] ==\( *(?P<lanes>\d+)X +(?P<gbps>[\d.]+) Gbps'
        r".*==> +(?P<peer_guid>\w+) +(?P<peer_lid>\d+) +(?P<peer_port>\d+)\[ *\] "
        r'"(?P<peer_name>[^"]*)"'
    )
    text = guest.run(f"{NEWER_LOADER} {NEWER}/sbin/iblinkinfo --line")
    return {link["device"]: link.groupdict() for link in line.finditer(text)}


def link_modes(guest, device, path, port):
    """From PortInfo: the most lanes and the best Gb/s of one, by supported, enabled and active."""
    text = guest.run(f"{NEWER_LOADER} {NEWER}/sbin/smpquery -C {device} -D portinfo {path} {port}")
    modes = {}
    for mode in ("Supported", "Enabled", "Active"):
        widths = re.findall(r"(\d+)X", fields(text)[f"LinkWidth{mode}"])
        speed_lines = "".join(re.findall(rf"LinkSpeed(?:Ext)?{mode}2?:\.+(.*\n)", text))
        speeds = re.findall(r"([\d.]+) Gbps", speed_lines)
        modes[mode.lower()] = max(map(int, widths)), NOMINAL_GBPS[max(map(float, speeds))]
    return modes


def pkeys(guest, device):
    table = guest.run(f"smpquery -C {device} -D pkeys 0")
    return set(re.findall(r"0x\w{4}", table)) - {"0x0000"}


def sminfo(guest):
    pattern = (
        r"sm lid (?P<lid>\d+) sm guid (?P<guid>\w+), activity count \d+ priority (?P<priority>\d+)"
    )
    return re.search(pattern, guest.run("sminfo")).groupdict()


def ibv_devinfo(guest, device):
    return fields(guest.run(f"ibv_devinfo -v -d {device}"))


def lspci(guest):
    """The text about each InfiniBand card, by its address."""
    cards = guest.run("lspci -D -vv -d ::0207").strip().split("\n\n")
    return {text.split()[0]: text for text in cards}


def interfaces(guest):
    """IPoIB interfaces and bonds, with their details, addresses and statistics."""
    links = json.loads(guest.run("ip -json -details -statistics address"))
    return {link["ifname"]: link for link in links if link["link_type"] == "infiniband"}


def rdma(guest, what):
    return {row.pop("ifname"): row for row in json.loads(guest.run(f"rdma -j {what} show"))}
