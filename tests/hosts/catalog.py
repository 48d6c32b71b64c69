"""Healthy nodes of the kinds that users run."""

from pathlib import Path

from . import azure, card
from .node import Node

RELEASE = "24.10-1.1.4.0"


def one_card(root: Path) -> Node:
    node = Node(root)
    node.add_ipoib("ib0", node.add_card("mlx5_0", card.CX7).port, "172.16.0.11/16")
    node.driver.use(RELEASE)
    return node


def eight_cards(root: Path, count: int = 8) -> Node:
    node = Node(root)
    for index in range(count):
        added = node.add_card(f"mlx5_{index}", card.CX7)
        added.set_temperature(52 + index % 8)
        node.add_ipoib(f"ib{index}", added.port, f"172.{16 + index // 256}.{index % 256}.11/24")
    node.driver.use(RELEASE)
    return node


def hypervisor(root: Path, cards: int, functions: int) -> Node:
    """Each card has that many virtual functions, which no guest has taken yet."""
    node = eight_cards(root, cards)
    for parent in node.cards[:cards]:
        for _ in range(functions):
            function = node.add_card(f"mlx5_{len(node.cards)}", card.CX7_VF)
            node.link(f"{function.pci_path}/physfn", parent.pci_path)
    return node


def azure_h100(root: Path) -> Node:
    """Standard_ND96isr_H100_v5, with the names of Azure's HPC images."""
    node = Node(root)
    for index in range(8):
        added = node.add_card(f"mlx5_ib{index}", card.CX7_VF)
        node.add_ipoib(f"ib{index}", added.port, f"172.16.1.{11 + index}/16", 0x8001)
    node.add_card("mlx5_an0", card.CX5_VF, link_layer="Ethernet")
    node.driver.use(RELEASE)
    azure.add_agent(node)
    node.add_extension()
    return node


def azure_hb(root: Path) -> Node:
    """Standard_HB120rs_v3, where mlx5_0 is the Ethernet function of accelerated networking."""
    node = Node(root)
    node.add_card("mlx5_0", card.CX5_VF, link_layer="Ethernet")
    node.add_ipoib("ib0", node.add_card("mlx5_1", card.CX6_VF).port, "172.16.1.11/16", 0x8001)
    node.driver.use("5.8-3.0.7.0")
    azure.add_agent(node)
    node.add_extension()
    return node


def network_direct(root: Path) -> Node:
    """Standard_H16mr."""
    node = Node(root, "mlx4")
    azure.add_network_direct(node)
    return node


def bare_metal(root: Path) -> Node:
    """Eight cards, each with a second port that has no cable."""
    node = Node(root)
    for index in range(8):
        added = node.add_card(f"mlx5_{index}", card.CX6, ports=2)
        added.set_temperature(60)
        node.add_ipoib(f"ib{2 * index}", added.port, f"10.{index + 1}.0.11/16")
        added.ports[1].down()
        node.write(node.add_ipoib(f"ib{2 * index + 1}", added.ports[1]) + "/operstate", "down")
    node.driver.use(RELEASE)
    return node


def home_lab(root: Path) -> Node:
    """A 56 Gb/s ConnectX-3 on a 40 Gb/s switch, with the kernel's own driver."""
    node = Node(root, "mlx4")
    added = node.add_card("mlx4_0", card.CX3, ports=2)
    added.ports[1].down()
    node.write_all(
        node.add_ipoib("ibp17s0", added.port, "10.9.0.2/24"), mode="connected", mtu=65520
    )
    node.driver.use(None)
    return node


def roce_only(root: Path) -> Node:
    node = Node(root)
    for index in range(2):
        node.add_card(f"mlx5_{index}", card.CX6_DX, link_layer="Ethernet")
    node.driver.use(None)
    return node


def no_card(root: Path) -> Node:
    node = Node(root)
    node.write_all("/sys/bus/pci/devices/0000:00:03.0", vendor="0x8086", **{"class": "0x020000"})
    node.driver.install(None)
    return node


ALL = [azure_h100, azure_hb, network_direct, bare_metal, home_lab, roce_only, no_card]
