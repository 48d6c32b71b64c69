"""The two exporters on one made-up node, and what their processes use."""

import gzip
import http.client
import os
import random
import re
import time
from pathlib import Path

from harness import Metrics, Program, eventually, fetch, free_port, tool
from hosts import catalog
from hosts.card import TRAFFIC

BUSY_FILES = [
    *(f"infiniband/*/ports/1/counters/{name}" for name in TRAFFIC),
    "infiniband/*/ports/1/hw_counters/rx_*_requests",
    "net/*/statistics/?x_bytes",
    "net/*/statistics/?x_packets",
]


class BusyNode(Program):
    """Each card has one port, with 21 counters, 25 hw_counters, a sensor and an IPoIB interface."""

    def __init__(self, directory, ports, pkeys=2):
        directory.mkdir(exist_ok=True)
        super().__init__(directory)
        node = catalog.eight_cards(self.root, ports)
        for card in node.cards:
            for slot in range(2, pkeys):
                node.write(f"{card.port.path}/pkeys/{slot}", "0x0000")
        # With a remedy, `serve` has a second process.
        self.configure(
            expect={"ports": ports, "driver": {"flavor": "vendor", "version": catalog.RELEASE}},
            healing={"remedies": [{"name": "load-modules"}]},
        )
        files = [path for pattern in BUSY_FILES for path in self.root.glob(f"sys/class/{pattern}")]
        self.counts = {str(path): 10**12 for path in files}

    def carry_traffic(self):
        """Raises the counters, so that no exporter looks cheaper because values stand still."""
        for path in self.counts:
            self.counts[path] += random.getrandbits(30)
            file = os.open(path, os.O_WRONLY)
            os.write(file, b"%d\n" % self.counts[path])
            os.close(file)


def family_of(process):
    children = " ".join(
        path.read_text() for path in Path(f"/proc/{process}").glob("task/*/children")
    )
    return [process, *(each for child in children.split() for each in family_of(int(child)))]


def total_in(processes, files, pattern):
    paths = [path for process in processes for path in Path(f"/proc/{process}").glob(files)]
    return sum(int(number) for path in paths for number in re.findall(pattern, path.read_text()))


class Exporter:
    """An exporter that is scraped as Prometheus does it, with gzip and with keep-alive."""

    def __init__(self, node, started, address, port_metric):
        self.node = node
        self.started = started
        self.port_metric = port_metric
        self.connection = http.client.HTTPConnection(address)

    def scrape(self):
        self.node.carry_traffic()
        self.connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
        response = self.connection.getresponse()
        assert response.status == 200
        return response.read()

    def ports(self):
        text = gzip.decompress(self.scrape()).decode()
        return len(Metrics(text).find(self.port_metric))

    def processes(self):
        return family_of(self.started.process.pid)

    def cpu_seconds(self):
        """Returns the CPU time of all its processes, including threads that have ended.

        The clock's id is the one that clock_getcpuclockid(3) would give.
        """
        return sum(time.clock_gettime(~process << 3 | 2) for process in self.processes())

    def peak_bytes(self):
        """Returns the first process's peak memory, plus the pages that the others do not share."""
        first, *others = self.processes()
        peak = total_in([first], "status", r"VmHWM:\s*(\d+)")
        return 1024 * (peak + total_in(others, "smaps_rollup", r"Private_(?:Clean|Dirty):\s*(\d+)"))

    def wake_ups(self):
        return total_in(self.processes(), "task/*/status", r"\nvoluntary_ctxt_switches:\s*(\d+)")


def start_ibmedic(node):
    server = node.serve()
    return Exporter(node, server, server.address, "ib_port_transmit_bytes_total")


def start_node_exporter(node):
    address = f"127.0.0.1:{free_port()}"
    command = [
        tool("prometheus-node-exporter"),
        f"--web.listen-address={address}",
        f"--path.sysfs={node.root}/sys",
        "--collector.disable-defaults",
        "--collector.infiniband",
        "--web.disable-exporter-metrics",
    ]
    started = node.start(command)
    eventually(lambda: fetch(f"http://{address}/")[0] == 200)
    return Exporter(node, started, address, "node_infiniband_port_data_transmitted_bytes_total")
