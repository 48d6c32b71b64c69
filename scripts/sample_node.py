"""Makes a sample 8-port node in a directory, then moves its counters until it is stopped."""

import math
import sys
import time
from pathlib import Path

from hosts.catalog import eight_cards
from hosts.node import Node

CONFIG = """\
expect:
  driver: {flavor: vendor, version: 24.10-1.1.4.0}
"""


def move_counters(node: Node) -> None:
    for card in node.cards:
        line_rate = float(node.read(f"{card.port.path}/rate").split()[0]) * 125e6
        load = 0.55 + 0.35 * math.sin(time.time() / 20 + card.slot)
        words = int(line_rate * load / 4)
        card.port.count(port_xmit_data=words, port_rcv_data=words * 9 // 10)
        card.port.count(port_xmit_packets=words // 1024, port_rcv_packets=words // 1100)


def main() -> None:
    directory = Path(sys.argv[1])
    node = eight_cards(directory / "root")
    node.driver.use("23.10-2.1.3.1")  # the fault
    (directory / "config.yaml").write_text(CONFIG)  # last: it says that the tree is ready
    while directory.exists():
        move_counters(node)
        time.sleep(1)


if __name__ == "__main__":
    main()
