"""What a scrape costs at the pace of Prometheus, with default flags.

Most of the time passes in sleep, so several nodes run side by side. That gives more samples in the
same minutes, and no two scrapes overlap.
"""

import contextlib
import itertools
import time
from pathlib import Path

from bench.exporters import BusyNode, Exporter, start_all_three

NODES = 8
SCRAPE_INTERVAL = 15
# The first scrapes open the files. The measured ones span five minutes, in which all but the
# hourly reads come round.
WARM_UP_SCRAPES = 2
SCRAPES = 20


def scrape_at_pace(exporters: list[Exporter], scrapes: int) -> None:
    """Each exporter is scraped once in an interval, at a moment of its own."""
    step = SCRAPE_INTERVAL / len(exporters)
    turns = itertools.chain.from_iterable([exporters] * scrapes)
    began = time.monotonic()
    for number, exporter in enumerate(turns, start=1):
        exporter.scrape()
        time.sleep(max(0.0, began + number * step - time.monotonic()))


@contextlib.contextmanager
def nodes_side_by_side(trees: Path, states: Path, ports: int):
    """Yields ibmedic, node_exporter and the floor of each node."""
    with contextlib.ExitStack() as stack:
        nodes = []
        for number in range(NODES):
            node = BusyNode(trees / f"pace{number}", ports)
            node.state = states / str(number)
            nodes.append(start_all_three(stack.enter_context(contextlib.closing(node))))
        yield nodes


def cpu_per_scrape(nodes: list[list[Exporter]]) -> list[list[float]]:
    """All that each exporter spends over the minutes, between the scrapes too, for each scrape."""
    exporters = [exporter for node in nodes for exporter in node]
    scrape_at_pace(exporters, WARM_UP_SCRAPES)
    before = {exporter: exporter.cpu_seconds() for exporter in exporters}
    scrape_at_pace(exporters, SCRAPES)
    return [[(each.cpu_seconds() - before[each]) / SCRAPES for each in node] for node in nodes]
