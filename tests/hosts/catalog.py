"""Healthy nodes of the kinds that users run."""

from pathlib import Path

from . import card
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
        node.add_ipoib(f"ib{index}", added.port, f"172.16.{index}.11/24")
    node.driver.use(RELEASE)
    return node
