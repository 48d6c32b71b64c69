"""Nodes that show all that the readiness checks read: /dev, libibverbs, GPUs, ACS and GIDs."""

import struct
from pathlib import Path

from . import card
from .card import Card, Port, in_groups
from .catalog import RELEASE
from .node import Node

LIBRARIES = "/usr/lib/x86_64-linux-gnu"
PROVIDER = f"{LIBRARIES}/libibverbs/libmlx5-rdmav34.so"
# What Linux switches on wherever an IOMMU is in use.
ACS_ON = 0x1D
KIB, MIB = 1 << 10, 1 << 20


def config_space(control: int | None = 0) -> bytes:
    """A bridge's, in which ACS follows AER. With no control word it has no ACS."""
    space = bytearray(4096)
    struct.pack_into("<HH", space, 0, 0x1000, 0xC030)
    struct.pack_into("<I", space, 0x100, 0x0001_0001 | (0 if control is None else 0x148 << 20))
    if control is not None:
        struct.pack_into("<IHH", space, 0x148, 0x0001_000D, 0x7F, control)
    return bytes(space)


def add_function(node: Node, path: str, kind: int, vendor: int, device: int = 0) -> str:
    node.write_all(path, vendor=hex(vendor), device=hex(device), **{"class": f"{kind << 8:#08x}"})
    node.link(f"/sys/bus/pci/devices/{path.rsplit('/', 1)[1]}", path)
    return path


def add_bridge(node: Node, path: str, control: int | None = 0) -> str:
    node.write(f"{path}/config", config_space(control))
    return add_function(node, path, 0x0604, 0x1000)


def set_acs(node: Node, address: str, control: int) -> None:
    node.write(f"/sys/bus/pci/devices/{address}/config", config_space(control))


def add_device_node(node: Node, name: str, mode: int = 0o666) -> None:
    node.write(f"/dev/infiniband/{name}", b"")
    node.path(f"/dev/infiniband/{name}").chmod(mode)


def load_connection_manager(node: Node) -> None:
    node.write("/sys/module/rdma_ucm/taint", "")
    node.write("/sys/class/misc/rdma_cm/dev", "10:58")
    add_device_node(node, "rdma_cm")


def unload_connection_manager(node: Node) -> None:
    for path in ("/sys/module/rdma_ucm", "/sys/class/misc/rdma_cm", "/dev/infiniband/rdma_cm"):
        node.remove(path)


def add_verbs(node: Node) -> Node:
    """The card at index N gets the node uverbsN."""
    for number, added in enumerate(node.cards):
        node.write(f"/sys/class/infiniband_verbs/uverbs{number}/ibdev", added.name)
        add_device_node(node, f"uverbs{number}")
    load_connection_manager(node)
    for path in ("/dev/null", f"{LIBRARIES}/libibverbs.so.1", PROVIDER):
        node.write(path, b"")
    node.write("/etc/libibverbs.d/mlx5.driver", "driver mlx5")
    node.write("/proc/1/comm", "systemd")
    node.raw_link("/proc/1/fd/0", "/dev/null")
    return node


def set_memlock(node: Node, process: int, soft: object, hard: object = None) -> None:
    rows = [
        ("Limit", "Soft Limit", "Hard Limit", "Units"),
        ("Max open files", 1024, 524288, "files"),
        ("Max locked memory", soft, hard or soft, "bytes"),
    ]
    node.write(
        f"/proc/{process}/limits",
        "\n".join("{:<26}{:<21}{:<21}{:<10}".format(*map(str, row)) for row in rows),
    )


def start_daemon(node: Node, process: int, name: str, soft: object, hard: object = None) -> None:
    node.write_all(f"/proc/{process}", comm=name, cgroup=f"0::/system.slice/{name}.service")
    set_memlock(node, process, soft, hard)


def use_nvidia_driver(node: Node, is_open: bool = False, peermem: bool = True) -> None:
    kind = "Open Kernel Module for x86_64" if is_open else "x86_64 Kernel Module"
    node.write("/proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX {kind}  570.1 (SECRET@b)")
    node.write("/sys/module/nvidia/taint", "OE" if is_open else "POE")
    node.remove("/sys/module/nvidia_peermem")
    if peermem:
        node.write("/sys/module/nvidia_peermem/version", "570.1")


def gpu_address(rail: int) -> str:
    return f"0000:{0x40 + rail:02x}:00.0"


def gpu_port(rail: int) -> str:
    return f"0000:03:{rail:02x}.0"


def card_port(added: Card) -> str:
    return added.bridge_path.rsplit("/", 1)[1]


def root_port(rail: int) -> str:
    return f"0000:{0x80 + rail:02x}:01.0"


def switch_path(rail: int) -> str:
    """Its upstream port. Two switches share each host bridge."""
    return (
        f"/sys/devices/pci0000:{0x80 + rail // 2:02x}/{root_port(rail)}/0000:{0x90 + rail:02x}:00.0"
    )


def gpu_rails(root: Path, kind: int = 0x0302, vendor: int = 0x10DE) -> Node:
    """Four PCIe switches, each with a card and a GPU."""
    node = Node(root)
    for rail in range(4):
        switch = switch_path(rail)
        add_bridge(node, switch.rsplit("/", 1)[0])
        add_bridge(node, switch, None)
        add_bridge(node, node.add_card(f"mlx5_{rail}", card.CX7, under=switch).bridge_path)
        port = add_bridge(node, f"{switch}/{gpu_port(rail)}")
        add_function(node, f"{port}/{gpu_address(rail)}", kind, vendor)
    node.driver.use(RELEASE)
    if vendor == 0x10DE:
        use_nvidia_driver(node)
    return add_verbs(node)


def grace(root: Path) -> Node:
    """Two Grace Hopper modules. A GPU has a PCI domain of its own, and its data goes by NVLink."""
    node = Node(root)
    node.write("/proc/cpuinfo", "processor\t: 0\nFeatures\t: fp asimd sve2\nCPU part\t: 0xd4f")
    for module in range(2):
        added = node.add_card(f"mlx5_{module}", card.CX7)
        add_bridge(node, added.bridge_path, ACS_ON)
        domain = f"00{module}9"
        port = add_bridge(node, f"/sys/devices/pci{domain}:00/{domain}:00:00.0", ACS_ON)
        gpu = add_function(node, f"{port}/{domain}:01:00.0", 0x0302, 0x10DE)
        for path in added.pci_path, gpu:
            node.write_all(path, numa_node=module, **{"iommu_group/type": "DMA-FQ"})
    node.driver.use(RELEASE)
    use_nvidia_driver(node, is_open=True, peermem=False)
    return add_verbs(node)


def set_gids(port: Port, interface: str, address: int | None, v2: bool = True) -> None:
    """As mlx5 lays them out: each address has a GID of each version."""
    link_local = "fe80000000000000" + port.guid
    gids = [link_local] * 2 + [f"ffff{address:08x}" if address else "0"] * 2 + ["0"] * 4
    if not v2:
        gids[3] = "0"
    for slot, gid in enumerate(gids):
        kind = "RoCE v2" if slot % 2 else "IB/RoCE v1"
        port.set(
            **{
                f"gids/{slot}": in_groups(gid.zfill(32), 4),
                f"gid_attrs/types/{slot}": kind if gid != "0" else "",
                f"gid_attrs/ndevs/{slot}": interface if gid != "0" else "",
            }
        )


def add_roce_card(node: Node, model: card.Model = card.CX7, mtu: int = 9000) -> Card:
    number = len(node.cards)
    added = node.add_card(f"mlx5_{number}", model, link_layer="Ethernet")
    path = node.add_interface(f"ens{number}", 1, f"b8:3f:d2:00:00:{number:02x}", added.pci_path)
    node.write(f"{path}/mtu", mtu)
    set_gids(added.port, f"ens{number}", 0xC0000201 + number)
    return added


def roce_node(root: Path) -> Node:
    node = Node(root)
    for _ in range(4):
        add_roce_card(node)
    node.driver.use(RELEASE)
    return add_verbs(node)
