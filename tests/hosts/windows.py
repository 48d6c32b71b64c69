"""Made-up Windows machines: what their calls would answer, as a capture that replays anywhere."""

import json
from pathlib import Path
from typing import Any

Facts = dict[str, Any]

EXTENSION = "/Packages/Plugins/Microsoft.HpcCompute.InfiniBandDriverWindows"
FOLDERS = {"WinOF": "MLNX_VPI", "WinOF-2": "MLNX_WinOF2"}
NOW_MS = 1_800_000_000_000
UP, DOWN = 1, 2
ETHERNET_MEDIUM = 14


class WindowsMachine:
    def __init__(self) -> None:
        self.devices: list[Facts] = []
        self.adapters: list[Facts] = []
        self.counters: Facts = {}
        self.protocols: list[Facts] = [dict(name="TCP/IP", family=2, socket_type=1, protocol=6)]
        self.answers: Facts = {}
        self.expect: Facts = {}
        self.uptime_ms = 86_400_000

    def add_adapter(self, name: str, description: str, *addresses: str, **facts: Any) -> Facts:
        index = len(self.adapters) + 3
        adapter = dict(
            guid=f"{{{index:08X}-AAAA-BBBB-CCCC-000000000000}}",
            name=name,
            description=description,
            index=index,
            type=6,
            status=UP,
            mtu=1500,
            addresses=list(addresses),
            statistics=dict(rx_bytes=1000, tx_bytes=2000),
        )
        self.adapters.append(adapter | facts)
        return self.adapters[-1]

    def add_function(self, device: str, code: str, **facts: Any) -> Facts:
        ids = f"PCI\\VEN_15B3&DEV_{device}"
        function = dict(
            instance=f"{ids}&SUBSYS_000115B3&REV_00\\4&1&0&{len(self.devices):04}",
            hardware_ids=[ids, f"{ids}&CC_{code}00"],
            driver_provider="Mellanox Technologies Ltd.",
            problem=0,
            bus=len(self.devices) + 1,
            address=0,
        )
        self.devices.append(function | facts)
        return self.devices[-1]

    def add_port(self, card: Facts, number: int, adapter: Facts) -> None:
        """Adds a port as WinOF shows it, which is as a child device of the card."""
        kind = "IBA\\CONNECTX-3_IPOIB" if "IPoIB" in adapter["description"] else "MLX4\\ETH"
        self.devices.append(
            dict(
                instance=f"{kind}\\5&2&0&{number:02}",
                parent=card["instance"].lower(),
                interface_guid=adapter["guid"].lower(),
                problem=0,
            )
        )

    def remove_driver(self, card: Facts) -> None:
        self.devices = [each for each in self.devices if "parent" not in each]
        self.adapters = [each for each in self.adapters if "IPoIB" not in each["description"]]
        card.update(problem=28, service="", driver_version="", interface_guid="")

    def install(self, *lines: str) -> None:
        for line, folder in FOLDERS.items():
            self.answers.pop(key := f"status /Program Files/Mellanox/{folder}", None)
            if line in lines:
                self.answers[key] = "directory 0 0"

    def count(self, name: str, instance: str, values: dict[str, int]) -> None:
        instances = self.counters.setdefault(name, {"instances": {"_Total": {}}})["instances"]
        instances.setdefault(instance.replace("#", "_"), {}).update(values)

    def add_provider(self, library: str, version: int = 0x20000) -> None:
        path = f"C:\\Windows\\System32\\{library}"
        self.answers["status " + path.replace("\\", "/")] = "file 1 0"
        for family in (2, 23):
            self.protocols.append(
                dict(
                    provider_id="{52CB6AAC-0112-4428-93B6-EB25E6B7A0E2}",
                    name="NDv2 Provider",
                    path=path,
                    service_flags=0x8E,
                    provider_flags=0x14,
                    version=version,
                    family=family,
                    socket_type=2**32 - 1,
                )
            )

    def set_extension(self, status: str, code: int) -> None:
        handler, written = f"{EXTENSION}/1.5.0.1", f"file 1 {NOW_MS - 60_000}"
        self.answers |= {
            "list /Packages/Plugins": EXTENSION.rsplit("/", 1)[1],
            f"list {EXTENSION}": "1.5.0.1",
            f"list {handler}/Status": "0.status",
            f"status {handler}/Status/0.status": written,
            f"read {handler}/Status/0.status": f"{status} {code}",
        }

    def set_dat_conf(self, library: str, adapter: str) -> None:
        record = f'ND0 u2.0 nonthreadsafe default {library} ri.2.0 "{adapter} 1" ""'
        self.answers["read D:/dat/dat.conf"] = record.replace("%", "%25")

    def set_opensm(self, **facts: Any) -> None:
        self.answers["ask windows service: OpenSM"] = json.dumps(facts)

    def write(self, path: Path) -> Path:
        system = dict(name="node", version="windows-20348", boot_id="7", uptime_ms=self.uptime_ms)
        asked = {"windows system": system} | {
            f"windows {topic}": {"all": getattr(self, topic)}
            for topic in ("devices", "adapters", "counters", "protocols")
        }
        answers = {f"ask {topic}": json.dumps(answer) for topic, answer in asked.items()}
        answers |= {"ask platform": "windows", "ask variable SYSTEMROOT": "D:\\Windows"}
        recording = {
            "taken_at": {"wall_ms": NOW_MS, "steady_ms": self.uptime_ms},
            "answers": {
                key: {"text": answer} if isinstance(answer, str) else answer
                for key, answer in (answers | self.answers).items()
            },
        }
        config = json.dumps({"expect": self.expect})
        # A replay collects for as long as its capture was allowed to, up to these ten seconds.
        capture = {"version": 1, "timeout_ms": 10_000, "config": config, "recording": recording}
        path.write_text(json.dumps(capture))
        return path


def azure_connectx6() -> WindowsMachine:
    """Standard_HB120rs_v3, with accelerated networking beside the InfiniBand card."""
    vm = WindowsMachine()
    vm.add_adapter("Ethernet", "Microsoft Hyper-V Network Adapter", "10.0.0.4/24", has_gateway=True)
    name = "Mellanox ConnectX-6 Virtual Adapter"
    ipoib = vm.add_adapter("Ethernet 2", name, "172.16.1.7/16", bits_per_second=200 * 10**9)
    ethernet = vm.add_adapter("Ethernet 3", "Mellanox ConnectX-5 Virtual Adapter #2", medium=14)
    for device, code, adapter in (("101C", "0207", ipoib), ("1018", "0200", ethernet)):
        driver = dict(service="mlx5", driver_version="2.22.21490.0")
        vm.add_function(device, code, interface_guid=adapter["guid"], **driver)
    vm.install("WinOF-2")
    vm.add_provider("mlx5nd.dll")
    vm.set_extension("success", 0)
    vm.count("Mellanox WinOF-2 Port Traffic", name, {"Bytes Received": 4 << 40, "Bytes Sent": 800})
    vm.count("Mellanox WinOF-2 IB Port", name, {"Symbol Error": 3, "LinkDowned": 1})
    vm.count("Mellanox WinOF-2 Diagnostics", name, {"Requester CQEs with Error": 5})
    vm.count("RDMA Activity", name, {"RDMA Active Connections": 2, "RDMA Inbound Bytes/sec": 99})
    vm.expect = {
        "vm_size": "Standard_HB120rs_v3",
        "driver": {"flavor": "vendor", "version": "2.22.50000"},
        "extension": "InfiniBandDriverWindows",
        "ipoib": {"interfaces": 1, "address": True},
    }
    return vm


def azure_a9() -> WindowsMachine:
    """A Network Direct VM, which has no card on the PCI bus, and has Windows on D:."""
    vm = WindowsMachine()
    vm.add_adapter("Ethernet", "Microsoft Hyper-V Network Adapter", "100.64.0.9/23")
    vm.add_adapter("Ethernet 2", "Microsoft Hyper-V Network Adapter #2", "172.16.2.59/16")
    vm.add_provider("mlx4nd.dll")
    vm.answers["status D:/Windows/dapl2-ND.dll"] = "file 1 0"
    vm.set_dat_conf("%SYSTEMROOT%\\dapl2-ND.dll", "ND0_172.16.0.0/16")
    vm.expect = {"vm_size": "A9", "dapl_provider": "ND0", "driver": {"flavor": "network_direct"}}
    return vm


def home_connectx3(runs_opensm: bool) -> WindowsMachine:
    """One of two machines with a QDR cable between their first ports."""
    pc = WindowsMachine()
    pc.add_adapter("Ethernet", "Realtek PCIe GbE", "192.168.1.20/24", has_gateway=True)
    card = pc.add_function("1003", "0280", service="mlx4_bus", driver_version="5.50.14688.0")
    name = "Mellanox ConnectX-3 IPoIB Adapter"
    first = pc.add_adapter("IB 1", name, "169.254.7.1/16", bits_per_second=32 * 10**9)
    pc.add_port(card, 2, pc.add_adapter("IB 2", f"{name} #2", status=DOWN))
    pc.add_port(card, 1, first)
    pc.install("WinOF")
    pc.add_provider("mlx4nd.dll")
    for adapter, sent in ((name, 4000), (f"{name} #2", 0)):
        values = {"Bytes Sent": sent, "Bytes Sent/Sec": 1, "Packets Received Errors": 65535}
        pc.count("Mellanox IB Adapter Traffic Counters", adapter, values)
    pc.expect = {"ports": 1, "rate_gbps": 40, "ipoib": {"address": True}}
    if runs_opensm:
        pc.set_opensm(state="running")
        pc.expect["opensm_service"] = "OpenSM"
    return pc
