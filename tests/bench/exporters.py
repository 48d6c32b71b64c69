"""The two exporters on one made-up node, and what their processes use."""

import gzip
import http.client
import os
import random
import re
import time
from os.path import isfile
from pathlib import Path

from harness import BINARY, PATIENT, Metrics, Program, Server, eventually, fetch, free_port, tool
from hosts import catalog
from hosts.card import TRAFFIC

BUSY_FILES = [
    *(f"infiniband/*/ports/1/counters/{name}" for name in TRAFFIC),
    "infiniband/*/ports/1/hw_counters/rx_*_requests",
    "net/*/statistics/?x_bytes",
    "net/*/statistics/?x_packets",
]
READ_IN_EACH_SCRAPE = re.compile(
    r"/((counters|hw_counters|statistics)/\w+|state|operstate|carrier_changes)$"
)


class BusyNode(Program):
    """Each card has one port, with 21 counters, 25 hw_counters, a sensor and an IPoIB interface."""

    def __init__(self, directory, ports, pkeys=2):
        directory.mkdir(exist_ok=True)
        super().__init__(directory)
        self.ports = ports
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


def cpu_seconds_of(process: int) -> float:
    """Includes the threads that have ended, and in clock ticks the children that it has reaped."""
    fields = Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()
    reaped = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    # The clock's id is the one that clock_getcpuclockid(3) would give.
    return time.clock_gettime(~process << 3 | 2) + reaped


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
        return sum(map(cpu_seconds_of, self.processes()))

    def threads(self):
        return total_in(self.processes()[:1], "status", r"Threads:\s*(\d+)")

    def peak_bytes(self):
        """Returns the first process's peak memory, plus the pages that the others do not share."""
        first, *others = self.processes()
        peak = total_in([first], "status", r"VmHWM:\s*(\d+)")
        return 1024 * (peak + total_in(others, "smaps_rollup", r"Private_(?:Clean|Dirty):\s*(\d+)"))

    def wake_ups(self):
        return total_in(self.processes(), "task/*/status", r"\nvoluntary_ctxt_switches:\s*(\d+)")


def start_ibmedic(node: BusyNode, *flags: str) -> Exporter:
    command = node.command("serve", "--web.listen-address=127.0.0.1:0", *flags)
    command.remove(PATIENT)
    server = node.start(command, Server)
    server.wait_until_listening()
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


def files_of_each_scrape(ibmedic: Exporter) -> list[str]:
    """It keeps those open, and also some that it reads only now and then."""
    links = Path(f"/proc/{ibmedic.started.process.pid}/fd").iterdir()
    paths = [os.path.realpath(link) for link in links]
    return [path for path in paths if READ_IN_EACH_SCRAPE.search(path) and isfile(path)]


def start_floor(ibmedic: Exporter) -> Exporter:
    """The floor reads what this ibmedic reads in every scrape, and sends what it has sent."""
    node, port = ibmedic.node, free_port()
    answer, names = node.directory / "answer.gz", node.directory / "names"
    answer.write_bytes(ibmedic.scrape())
    names.write_text("\n".join(files_of_each_scrape(ibmedic)))
    with names.open() as stdin:
        started = node.start([BINARY.with_name("bench_floor"), port, answer], stdin=stdin)
    eventually(lambda: fetch(f"http://127.0.0.1:{port}/")[0] == 200)
    return Exporter(node, started, f"127.0.0.1:{port}", ibmedic.port_metric)


def start_all_three(node: BusyNode, *flags: str) -> list[Exporter]:
    ibmedic = start_ibmedic(node, *flags)
    exporters = [ibmedic, start_node_exporter(node), start_floor(ibmedic)]
    assert [exporter.ports() for exporter in exporters] == [node.ports] * 3
    return exporters
