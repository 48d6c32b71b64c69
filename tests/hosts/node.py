"""A whole made-up node."""

import ipaddress
import json
import os
import time
import uuid
from pathlib import Path

from .card import STATISTICS, Card, Model, Port, in_groups
from .modules import Driver
from .tree import Tree

KERNEL = "5.15.0-1073-generic"
LINUX_EXTENSION = "Microsoft.HpcCompute.InfiniBandDriverLinux"


class Node(Tree):
    def __init__(self, root: Path, family: str = "mlx5") -> None:
        super().__init__(root)
        self.cards: list[Card] = []
        self.driver = Driver(self, KERNEL, family)
        self.interfaces = 0
        self.boots = 0
        self.write("/proc/sys/kernel/osrelease", KERNEL)
        self.write("/etc/machine-id", "5f0c1d2e3a4b45c6879a0b1c2d3e4f50")
        self.write("/proc/1/mounts", "/dev/sda1 / ext4 rw 0 0")
        self.write(
            "/proc/1/net/route", "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask"
        )
        self.mkdir("/sys/module/kernel")
        self.boot()
        self.add_interface("eth0", 1, "00:0d:3a:10:1e:d4")
        self.add_address("eth0", "10.0.0.4/24")
        self.append("/proc/1/net/route", "eth0\t00000000\t0100000A\t0003\t0\t0\t0\t00000000")

    def boot(self, seconds_ago: int = 86400) -> None:
        self.boots += 1
        self.write("/proc/sys/kernel/random/boot_id", uuid.UUID(int=self.boots))
        self.write("/proc/uptime", f"{seconds_ago}.00 0.00")

    def add_card(
        self,
        name: str,
        model: Model,
        ports: int = 1,
        link_layer: str = "InfiniBand",
        beside: Card | None = None,
        under: str | None = None,
    ) -> Card:
        slot = len(self.cards) + 1
        self.cards.append(Card(self, name, model, slot, ports, link_layer, beside, under))
        return self.cards[-1]

    def add_interface(
        self, name: str, kind: int, address: str, parent: str = "/sys/devices/virtual"
    ) -> str:
        self.interfaces += 1
        path = f"{parent}/net/{name}"
        self.write_all(
            path,
            type=kind,
            address=address,
            ifindex=self.interfaces,
            iflink=self.interfaces,
            operstate="up",
            flags="0x1003",
            mtu=1500,
        )
        self.link(f"/sys/class/net/{name}", path)
        return path

    def add_ipoib(
        self, name: str, port: Port, address: str | None = None, pkey: int = 0xFFFF
    ) -> str:
        hardware = in_groups("00000148fe80000000000000" + port.guid, 2)
        path = self.add_interface(name, 32, hardware, port.card.pci_path)
        broadcast = in_groups(f"00ffffffff12401b{pkey:04x}000000000000ffffffff", 2)
        self.write_all(
            path,
            mode="datagram",
            mtu=2044,
            pkey=f"0x{pkey:04x}",
            broadcast=broadcast,
            dev_port=port.number - 1,
            carrier_changes=3,
            carrier_down_count=1,
        )
        self.write_all(f"{path}/statistics", **{key: 4096 * ("bytes" in key) for key in STATISTICS})
        self.raw_link(f"{path}/device", f"../../../{port.card.address}")
        if address:
            self.add_address(name, address)
        return path

    def add_address(self, interface: str, address: str) -> None:
        own = ipaddress.IPv4Interface(address)
        network, mask = (
            part.packed[::-1].hex().upper() for part in (own.network.network_address, own.netmask)
        )
        self.append("/proc/1/net/route", f"{interface}\t{network}\t00000000\t0001\t0\t0\t0\t{mask}")
        self.append("/proc/1/net/fib_trie", f"     |-- {own.ip}\n        /32 host LOCAL")

    def add_process(self, number: int, name: str, holds: str) -> None:
        self.write(f"/proc/{number}/comm", name)
        self.raw_link(f"/proc/{number}/fd/3", holds)

    def add_extension(
        self,
        status: str = "success",
        code: object = 0,
        name: str = LINUX_EXTENSION,
        version: str = "1.2.0.1",
        sequence: int = 0,
        age: float = 0,
    ) -> str:
        """Returns the handler's directory. Every text in it holds the word SECRET."""
        path = f"/var/lib/waagent/{name}-{version}"
        self.write(f"{path}/config/HandlerState", b"Enabled")
        self.write(
            f"{path}/config/HandlerStatus",
            json.dumps({"status": "Ready", "code": 0, "message": "SECRET"}),
        )
        self.write(f"{path}/config/{sequence}.settings", '{"protectedSettings": "SECRET"}')
        self.write(f"{path}/status/{sequence}.status", status_text(status, code))
        for file in (f"config/{sequence}.settings", f"status/{sequence}.status"):
            os.utime(self.path(f"{path}/{file}"), (time.time() - age,) * 2)
        return path


def status_text(status: str, code: object) -> str:
    message = {"lang": "en-US", "message": "wget https://example.invalid/ofed.tgz?sig=SECRET"}
    body = {"operation": "Enable", "status": status, "code": code, "formattedMessage": message}
    return json.dumps(
        [{"version": 1.0, "timestampUTC": "2026-01-05T10:00:00Z", "status": body}], indent=1
    )
