"""Healthy nodes whose RDMA devices are not all alike, or not Mellanox's InfiniBand."""

from dataclasses import replace
from pathlib import Path

from . import card
from .card import Card, Port, in_groups
from .catalog import RELEASE, eight_cards
from .node import Node


def vpd(product: str, **fields: str) -> bytes:
    """A PCI function's vital product data, laid out as in the PCI Local Bus Specification 3.0."""

    def resource(tag: int, content: bytes) -> bytes:
        return bytes([tag]) + len(content).to_bytes(2, "little") + content

    keywords = b"".join(
        key.encode() + bytes([len(value.encode())]) + value.encode()
        for key, value in fields.items()
    )
    # The last field, RV, is a checksum of all that comes before it.
    data = resource(0x82, product.encode()) + resource(0x90, keywords + b"RV\x01\x00")
    return data[:-1] + bytes([-sum(data) % 256]) + b"\x78"


def rails_and_storage(root: Path) -> Node:
    """Eight rails at 400 Gb/s, and two storage ports of another board at 200 Gb/s."""
    node = eight_cards(root)
    for index in (8, 9):
        node.add_card(f"mlx5_{index}", card.CX6)
    return node


def add_bridge(node: Node, model: card.Model = card.CX7_BRIDGE) -> list[Card]:
    """Adds the four functions that manage an HGX board's NVSwitches. Only two have the mark."""
    functions: list[Card] = []
    for number in range(4):
        beside = functions[-1] if functions else None
        functions.append(node.add_card(f"mlx5_{len(node.cards)}", model, beside=beside))
        mark = ":SMDL=SW_MNG" if number < 2 else ""
        node.write(f"{functions[-1].pci_path}/vpd", vpd("Bridge", VA=f"MLX:MN=MLNX{mark}"))
    return functions


def hgx_b200(root: Path) -> Node:
    add_bridge(node := eight_cards(root))
    return node


def add_plane_twin(added: Card, name: str) -> list[Port]:
    """Gives the card's PCI function its `smi` device, and returns that device's four planes."""
    tree, path = added.tree, f"{added.pci_path}/infiniband/{name}"
    tree.write_all(
        path,
        node_guid=in_groups(f"{added.guid:016x}", 4),
        fw_ver=added.model.firmware,
        board_id=added.model.board_id,
        hca_type=f"MT{added.model.pci_id}",
    )
    tree.raw_link(f"{path}/device", f"../../../{added.address}")
    tree.link(f"/sys/class/infiniband/{name}", path)
    twin = object.__new__(Card)
    vars(twin).update(vars(added), name=name)
    twin.model = replace(added.model, rate="200 Gb/sec (1X XDR)")
    planes = [Port(twin, number) for number in range(1, 5)]
    for plane in planes:
        plane.guid = added.port.guid
        plane.create("InfiniBand")
        tree.remove(f"{plane.path}/hw_counters")
    return planes


def multi_plane(root: Path) -> Node:
    """Four ConnectX-8 cards. Only the device that jobs use has a verbs node."""
    node = Node(root)
    for index in range(4):
        added = node.add_card(f"mlx5_{index}", card.CX8)
        node.write(f"/sys/class/infiniband_verbs/uverbs{index}/ibdev", added.name)
        node.add_ipoib(f"ib{index}", added.port, f"172.16.{index}.11/24")
        add_plane_twin(added, f"smi{index}")
    node.driver.use(RELEASE)
    return node


def lend(node: Node, added: Card) -> None:
    """Moves the card's RDMA device into a pod's network namespace."""
    node.write("/sys/module/ib_core/parameters/netns_mode", "N")
    added.unregister()
    node.write(f"{added.pci_path}/infiniband_verbs/uverbs{added.slot}/ibdev", added.name)


def roce_rails(root: Path) -> Node:
    node = Node(root)
    for index in range(8):
        node.add_card(f"mlx5_{index}", card.CX7, link_layer="Ethernet")
    node.driver.use(RELEASE)
    return node


def roce_bond(root: Path) -> Node:
    """The two functions of one card in an Ethernet bond, which leaves them one RDMA device."""
    node = Node(root)
    first = node.add_card("mlx5_bond_0", card.CX6_DX, link_layer="Ethernet")
    second = node.add_card("mlx5_1", card.CX6_DX, link_layer="Ethernet", beside=first)
    second.unregister()
    bond = node.add_interface("bond0", 1, "b8:3f:d2:00:00:01")
    node.write(f"{bond}/bonding/slaves", "ens1f0 ens1f1")
    for name, function in (("ens1f0", first), ("ens1f1", second)):
        member = node.add_interface(name, 1, "b8:3f:d2:00:00:01", function.pci_path)
        node.link(f"{member}/master", bond)
        node.link(f"{member}/device", function.pci_path)
        node.write(f"{member}/bonding_slave/mii_status", "up")
    node.write(f"{first.port.path}/gid_attrs/ndevs/0", "bond0")
    node.driver.use(None)
    return node


def efa(root: Path) -> Node:
    """EFA has no counters/, and its driver gives a fixed state and no link layer."""
    node = Node(root)
    for index in range(4):
        port = node.add_card(f"rdmap{index}s0", card.EFA, link_layer="Unknown").port
        node.remove(f"{port.path}/counters")
        traffic = dict(tx_bytes=4000 + index, rx_bytes=3000, tx_pkts=40, rx_pkts=30, rx_drops=0)
        node.write_all(f"{port.path}/hw_counters", lifespan=12, **traffic)
    node.driver.modules = ["efa", "ib_core", "ib_uverbs"]
    node.driver.use(None)
    return node


def broadcom(root: Path) -> Node:
    node = Node(root)
    for index in range(4):
        node.add_card(f"bnxt_re{index}", card.THOR, link_layer="Ethernet")
    node.driver.modules = ["bnxt_en", "bnxt_re", "ib_core", "ib_uverbs"]
    node.driver.use(None)
    return node


ALL = [rails_and_storage, hgx_b200, multi_plane, roce_rails, roce_bond, efa, broadcom]
