"""Makes a sample 8-port node in a directory, then moves its counters until it is stopped."""

import sys
import time
from pathlib import Path

from hosts.catalog import eight_cards
from hosts.fleet import move_counters

CONFIG = """\
expect:
  driver: {flavor: vendor, version: 24.10-1.1.4.0}
"""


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
