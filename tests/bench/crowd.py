"""What a scrape costs on a node with few processes, and on one with many.

Each measure returns the CPU seconds per scrape for both. No made-up card has netlink, so all holders
are found the costly way, through their descriptors.
"""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from statistics import median
from subprocess import PIPE

from bench.exporters import BusyNode, Exporter, cpu_seconds_of
from harness import BINARY, Metrics, Server, tool
from hosts.tree import Tree
from processes import add_verbs_nodes, slurm_cgroup, start_process

FEW, MANY = 50, 5000
PORTS = 8
RANKS = 8
ROUNDS = 20
SCRAPES_A_ROUND = 50
SCRAPES_IN_FOUR_HOURS = 960
# The first process of a PID namespace: it starts the ranks and the idlers, and becomes the exporter.
CROWD = """idlers=$1 ranks=$2; shift 2
for ((rank = 0; rank < ranks; rank++)); do sleep 3600 <root/dev/infiniband/uverbs$rank & done
for ((idler = 0; idler < idlers; idler++)); do sleep 3600 & done >/dev/null 2>&1
exec "$@" """


def made_up_crowd(directory, count):
    """A job has a rank on each card."""
    directory.mkdir(parents=True)
    node = BusyNode(directory, PORTS)
    node.tree = Tree(node.root)
    verbs = list(add_verbs_nodes(node.tree).values())
    for rank in range(RANKS):
        start_process(node.tree, 2 + rank, "python", verbs[rank], cgroup=slurm_cgroup(4711))
    for number in range(2 + RANKS, count + 1):
        start_process(node.tree, number, "idle")
    return node


def assert_all_cards_are_held(metrics):
    assert len(metrics.find("ib_device_workload_info")) == PORTS


def in_turns(cpu_clocks, exporters):
    totals = [0.0] * len(exporters)
    for _ in range(ROUNDS):
        for index, (cpu_seconds, exporter) in enumerate(zip(cpu_clocks, exporters)):
            before = cpu_seconds()
            for _ in range(SCRAPES_A_ROUND):
                exporter.scrape()
            totals[index] += cpu_seconds() - before
    return [total / ROUNDS / SCRAPES_A_ROUND for total in totals]


def clock_with_readers(first):
    """The CPU time of the exporter, of its launchers, and of the readers that those have reaped."""
    children = Path(f"/proc/{first}/task/{first}/children").read_text().split()
    own = [first] + [
        int(child) for child in children if "ibmedic" in Path(f"/proc/{child}/comm").read_text()
    ]
    return lambda: sum(map(cpu_seconds_of, own))


def scrape_in_turns(directory, start):
    with contextlib.ExitStack() as stack:
        clocks, exporters = [], []
        for count in (FEW, MANY):
            node, server, first = start(directory / str(count), count, stack)
            assert_all_cards_are_held(server.scrape())
            clocks.append(clock_with_readers(first))
            exporters.append(Exporter(node, server, server.address, ""))
        return in_turns(clocks, exporters)


def made_up(directory):
    def start(folder, count, stack):
        node = stack.enter_context(contextlib.closing(made_up_crowd(folder, count)))
        server = node.serve()
        return node, server, server.process.pid

    return scrape_in_turns(directory, start)


def real(directory):
    """Each exporter has a PID namespace, whose /proc shows just its own crowd."""

    def start(folder, count, stack):
        node = made_up_crowd(folder, 0)
        for rank in range(RANKS):
            node.tree.write(f"/dev/infiniband/uverbs{rank}", "")
        alone = [tool("unshare"), "--pid", "--kill-child", "--mount-proc"]
        flags = ["--path.procfs=/proc", "--web.listen-address=127.0.0.1:0", "--collect.max-age=0s"]
        crowd = ["bash", "-c", CROWD, "-", count - RANKS - 3, RANKS]
        server = node.start([*alone, *crowd, *node.command("serve", *flags)], Server, cwd=folder)
        stack.callback(server.process.kill)
        server.wait_until_listening()
        parent = server.process.pid
        first = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
        assert sum(map(str.isdigit, os.listdir(f"/proc/{first}/root/proc"))) >= count
        return node, server, first

    return scrape_in_turns(directory, start)


def hours(directory):
    """On an injected clock, so that the walks count. A process starts and one ends at each scrape."""

    def run(node):
        command = [BINARY.with_name("bench_hour"), *node.command()[1:]]
        with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as driver:
            for scrape in range(SCRAPES_IN_FOUR_HOURS):
                node.carry_traffic()
                start_process(node.tree, 10_000 + scrape, "brief")
                node.tree.remove(f"/proc/{10_000 + scrape - 1}")
                driver.stdin.write("\n")
                driver.stdout.readline()
            figures, _, last_scrape = driver.communicate()[0].partition("\n")
        node.tree.remove(f"/proc/{10_000 + scrape}")
        shutil.rmtree(node.state)
        assert_all_cards_are_held(Metrics(last_scrape))
        return json.loads(figures)["cpu_seconds"] / SCRAPES_IN_FOUR_HOURS

    nodes = [made_up_crowd(directory / str(count), count) for count in (FEW, MANY)]
    return [median(each) for each in zip(*([run(node) for node in nodes] for _ in range(3)))]


MEASURES = {
    "CPU per scrape, real processes": real,
    "CPU per scrape, made-up processes": made_up,
    "The same over four hours, as processes come and go": hours,
}
