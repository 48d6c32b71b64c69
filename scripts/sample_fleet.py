"""Runs a sample fleet in a directory, plays a few faults and one repair, and goes on until stopped."""

import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from hosts.fleet import Fleet, move_counters


def play(fleet: Fleet) -> None:
    cable = fleet.nodes[1].cards[1].port
    noisy = fleet.nodes[2].cards[0].port
    scenes: dict[int, tuple[int, str, Callable[[], None]]] = {
        10: (1, "a cable is pulled", cable.down),
        20: (2, "a link counts errors", lambda: noisy.count(symbol_error=4000)),
        30: (3, "the driver drifts, and is repaired", lambda: fleet.drift(3)),
        40: (7, "the driver drifts on a node in a dry run", lambda: fleet.drift(7)),
        120: (1, "the cable is back", cable.up),
    }
    for second in range(sys.maxsize):
        if second in scenes:
            index, text, act = scenes[second]
            act()
            print(f"node{index:02}: {text}: http://{fleet.addresses[index]}/", flush=True)
        for node in fleet.nodes:
            move_counters(node)
        time.sleep(1)


def main() -> None:
    directory, program, prometheus, alertmanager = sys.argv[1:]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    fleet = Fleet(Path(directory), Path(program), 8)
    try:
        fleet.monitor(prometheus, alertmanager)
        print("A SAMPLE fleet of 8 made-up nodes. The rules wait two seconds for each minute.")
        print(f"  A healthy node  http://{fleet.addresses[0]}/")
        print(f"  Prometheus      http://{fleet.prometheus}/alerts")
        print(f"  Alertmanager    http://{fleet.alertmanager}/api/v2/alerts")
        print(
            "For the dashboards, give Grafana that Prometheus and import dashboards/*.json.",
            flush=True,
        )
        play(fleet)
    finally:
        fleet.stop()


if __name__ == "__main__":
    main()
