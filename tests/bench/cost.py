"""What ibmedic costs, beside node_exporter on the same trees. Usage: cost.py [PART...]"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median
from subprocess import PIPE

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import crowd, firmware, many_nodes, pace, sweep  # noqa: E402
from bench.exporters import BusyNode, start_all_three, start_node_exporter  # noqa: E402
from harness import BINARY, PATIENT, Metrics, tool  # noqa: E402
from mirror import mounted  # noqa: E402

PORTS = 8
MANY_PORTS = (80, 800)
ROUNDS = 20
SCRAPES_AN_HOUR = 240
IDLE_SECONDS = 20  # less than --collect.interval
EACH_SCRAPE_READS = ["--collect.max-age=0s", PATIENT]


def row(name, own, other="", floor="", remark=""):
    print(f"{name:<52}{own:>10}{other:>15}{floor:>10}   {remark}".rstrip(), flush=True)


def milliseconds(seconds):
    return f"{seconds * 1000:.2f} ms"


def cpu_row(name, own, other, floor):
    remark = f"{other / own:.1f} times less; {own / floor:.1f} times the floor"
    row(name, *map(milliseconds, (own, other, floor)), remark)


def memory_row(name, pairs):
    own, other = (median(each.peak_bytes() for each in kind) / 1e6 for kind in zip(*pairs))
    remark = f"{own / other:.0%}, in {len(pairs[0][0].processes())} processes against 1"
    row(name, f"{own:.1f} MB", f"{other:.1f} MB", "", remark)


def measure_pace(directory):
    """The state is on a disk, as a node's is, so that its writes cost what they do there."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as states:
        with pace.nodes_side_by_side(directory, Path(states), PORTS) as nodes:
            costs = pace.cpu_per_scrape(nodes)
            cpu_row(f"CPU per scrape, one in {pace.SCRAPE_INTERVAL} s", *map(mean, zip(*costs)))
            ratios = [other / own for own, other, _ in costs]
            print(
                f"  On each of {len(nodes)} nodes, {min(ratios):.1f} to {max(ratios):.1f} times less"
            )
            memory_row("Peak resident memory at that pace", [node[:2] for node in nodes])
            row("Threads at rest", *(max(each.threads() for each in kind) for kind in zip(*nodes)))


@contextlib.contextmanager
def all_three_on(directory, ports):
    with contextlib.closing(BusyNode(directory, ports)) as node:
        yield start_all_three(node, *EACH_SCRAPE_READS)


def cpu_per_scrape(exporter, scrapes):
    before = exporter.cpu_seconds()
    for _ in range(scrapes):
        exporter.scrape()
    return (exporter.cpu_seconds() - before) / scrapes


def in_turns(turns):
    """The servers take turns, so that a noisy neighbour costs them all the same."""
    rounds = [[cpu_per_scrape(*turn) for turn in turns] for _ in range(ROUNDS)]
    return [mean(each) for each in zip(*rounds)]


def measure_scrapes(directory):
    with all_three_on(directory / "scrape", PORTS) as exporters:
        cpu_row("CPU per scrape, back to back", *in_turns([(each, 50) for each in exporters]))
        memory_row("Peak resident memory, back to back", [exporters[:2]])


def measure_ports(directory):
    """Each port is a card. There is no floor, since it could not keep so many files open."""
    fewer, more = MANY_PORTS
    with all_three_on(directory / "fewer", fewer) as small:
        with all_three_on(directory / "more", more) as large:
            costs = in_turns([(each, 5) for each in small[:2]] + [(each, 1) for each in large[:2]])
            for ports, (own, other) in [(fewer, costs[:2]), (more, costs[2:])]:
                name, remark = f"CPU per scrape, {ports} ports", f"{other / own:.1f} times less"
                row(name, milliseconds(own), milliseconds(other), remark=remark)
            ratios = (f"{much / little:.1f}" for little, much in zip(costs[:2], costs[2:]))
            row(f"{more} ports against {fewer}", *ratios)
            memory_row(f"Peak resident memory, {more} ports", [large[:2]])


def measure_idling(directory):
    with all_three_on(directory / "idle", PORTS) as exporters:
        time.sleep(1)
        before = [exporter.wake_ups() for exporter in exporters]
        time.sleep(IDLE_SECONDS)
        rates = [(each.wake_ups() - was) / IDLE_SECONDS for each, was in zip(exporters, before)]
    row("Wake-ups a second between collections", *(f"{rate:.2f}" for rate in rates))


def files_read_by_check(node):
    trace = node.directory / "trace"
    node.run("check", wrapper=[tool("strace"), "-ff", "-o", trace, "-e", "trace=openat", "-y"])
    calls = "".join(path.read_text() for path in node.directory.glob("trace.*"))
    opened = set(re.findall(rf"= \d+<({re.escape(str(node.root))}/.*)>", calls))
    return sorted(filter(os.path.isfile, opened))


def cost_of(command):
    """Returns the command's CPU seconds, with the children it waited for, and its elapsed time."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - began


def measure_check(directory):
    reader = BINARY.with_name("bench_read_once")
    for pkeys in (2, 128):
        node = BusyNode(directory / f"check{pkeys}", PORTS, pkeys)
        files = files_read_by_check(node)
        rounds = [
            (
                *cost_of(node.command("check")),
                *cost_of(["cat", *files]),
                float(subprocess.check_output(reader, input="\n".join(files), text=True)),
            )
            for _ in range(2 * ROUNDS)
        ]
        cpu, elapsed, cat_cpu, cat_elapsed, bare_cpu = map(median, zip(*rounds))
        print(f"`check` with {pkeys} P_Keys, which reads {len(files)} files")
        for name, own, reading in [
            ("elapsed, against `cat` of those", elapsed, cat_elapsed),
            ("CPU, against `cat` of those", cpu, cat_cpu),
            ("CPU, against open, read and close alone", cpu, bare_cpu),
        ]:
            remark = f"{own / reading:.1f} times"
            row(f"  {name}", milliseconds(own), "", milliseconds(reading), remark)


def run_hour(node):
    shutil.rmtree(node.state, ignore_errors=True)
    command = [BINARY.with_name("bench_hour"), *node.command()[1:]]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as driver:
        for _ in range(SCRAPES_AN_HOUR):
            node.carry_traffic()
            driver.stdin.write("\n")
            driver.stdout.readline()
        figures, _, last_scrape = driver.communicate()[0].partition("\n")
    metrics = Metrics(last_scrape)
    assert len(metrics.find("ib_port_transmit_bytes_total")) == PORTS
    assert metrics("ibmedic_node_status") == 0
    return json.loads(figures)


def measure_hour(directory):
    """Measures a whole hour, since quick scrapes miss what is read or stored only now and then."""
    node = BusyNode(directory / "hour", PORTS, pkeys=128)
    hours = [run_hour(node) for _ in range(3)]
    cost = median(hour["cpu_seconds"] / SCRAPES_AN_HOUR for hour in hours)
    row("CPU per scrape over an hour, without HTTP", milliseconds(cost))


def measure_firmware(directory):
    node = BusyNode(directory / "firmware", PORTS, pkeys=128)
    tree, node.root = node.root, directory / "mirror"
    with mounted(tree, node.root, changes=False) as mirror, contextlib.closing(node):
        assert start_node_exporter(node).ports() == PORTS
        other = firmware.commands_for(mirror.reads) / PORTS
        for source in ("sysfs", "mad"):
            mirror.reads.clear()
            node.configure(collectors={"infiniband": {"counters": source}})
            hour = run_hour(node)
            commands = firmware.commands_for(mirror.reads)
            commands += firmware.commands_for_mads(hour["port_infos"], hour["counter_mads"])
            own = commands / PORTS / SCRAPES_AN_HOUR
            row(
                f"Firmware commands per port and scrape, {source}",
                f"{own:.1f}",
                f"{other:.1f}",
                remark="a model",
            )


def measure_processes(directory):
    """The cost of scrapes on a node with few processes and on one with many, readers included."""
    row("Processes on the node", crowd.FEW, crowd.MANY)
    for name, measure in crowd.MEASURES.items():
        few, many = measure(directory / measure.__name__)
        row(f"  {name}", milliseconds(few), milliseconds(many), remark=f"{many / few - 1:+.0%}")


PARTS = {
    "pace": measure_pace,
    "scrape": measure_scrapes,
    "ports": measure_ports,
    "hour": measure_hour,
    "idle": measure_idling,
    "check": measure_check,
    "firmware": measure_firmware,
    "processes": measure_processes,
    "fleet": many_nodes.measure,
    "sweep": sweep.measure,
}


def main(parts):
    if not set(parts) <= set(PARTS):
        sys.exit(f"The parts are {', '.join(PARTS)}.")
    about = subprocess.check_output([tool("prometheus-node-exporter"), "--version"], text=True)
    print(f"{os.cpu_count()} cores, Linux {os.uname().release}, {about.partition(' (')[0]}")
    row(f"{PORTS} ports", "ibmedic", "node_exporter", "floor")
    # The trees go on a tmpfs, which like sysfs writes no journal when a file is read.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        for part in parts or PARTS:
            PARTS[part](Path(directory))


if __name__ == "__main__":
    main(sys.argv[1:])
