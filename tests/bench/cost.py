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
from statistics import median
from subprocess import PIPE

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import crowd, firmware  # noqa: E402
from bench.exporters import BusyNode, start_ibmedic, start_node_exporter  # noqa: E402
from harness import BINARY, Metrics, tool  # noqa: E402
from mirror import mounted  # noqa: E402

PORTS = 8
MANY_PORTS = 80
ROUNDS = 20
SCRAPES_AN_HOUR = 240
IDLE_SECONDS = 20  # less than --collect.interval


def row(name, own, other="", verdict=""):
    print(f"{name:<50}{own:>10}{other:>15}   {verdict}".rstrip(), flush=True)


def against(goal, holds):
    return f"{goal}: {'holds' if holds else 'MISSED'}"


def milliseconds(seconds):
    return f"{seconds * 1000:.2f} ms"


@contextlib.contextmanager
def both_on(directory, ports):
    with contextlib.closing(BusyNode(directory, ports)) as node:
        exporters = start_ibmedic(node), start_node_exporter(node)
        assert [exporter.ports() for exporter in exporters] == [ports, ports]
        yield exporters


def cpu_per_scrape(exporter, scrapes):
    before = exporter.cpu_seconds()
    for _ in range(scrapes):
        exporter.scrape()
    return (exporter.cpu_seconds() - before) / scrapes


def measure_scrapes(directory):
    """The four servers take turns, so that a noisy neighbour costs them all the same."""
    with both_on(directory / "few", PORTS) as few, both_on(directory / "many", MANY_PORTS) as many:
        turns = [(exporter, 50) for exporter in few] + [(exporter, 5) for exporter in many]
        rounds = [[cpu_per_scrape(*turn) for turn in turns] for _ in range(ROUNDS)]
        own, other, own_many, other_many = (sum(each) / ROUNDS for each in zip(*rounds))
        own_peak, other_peak = (exporter.peak_bytes() / 1e6 for exporter in few)
        processes = len(few[0].processes())

    verdict = against(f"{other / own:.1f} times less; at least 6", other >= 6 * own)
    row("CPU per scrape", milliseconds(own), milliseconds(other), verdict)
    row(f"CPU per scrape, {MANY_PORTS} ports", milliseconds(own_many), milliseconds(other_many))
    row(
        f"{MANY_PORTS} ports against {PORTS}",
        f"{own_many / own:.1f}",
        f"{other_many / other:.1f}",
        against("at most 10", own_many <= 10 * own),
    )
    row(
        f"Peak resident memory, {processes} processes against 1",
        f"{own_peak:.1f} MB",
        f"{other_peak:.1f} MB",
        against("at most half", own_peak <= other_peak / 2),
    )


def measure_idling(directory):
    with both_on(directory / "idle", PORTS) as exporters:
        time.sleep(1)
        before = [exporter.wake_ups() for exporter in exporters]
        time.sleep(IDLE_SECONDS)
        own, other = (
            (each.wake_ups() - was) / IDLE_SECONDS for each, was in zip(exporters, before)
        )
    verdict = against("at most 1", own <= 1)
    row("Wake-ups a second between collections", f"{own:.2f}", f"{other:.2f}", verdict)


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
            goal = f"{own / reading:.1f} times {milliseconds(reading)}; at most 5"
            row(f"  {name}", milliseconds(own), "", against(goal, own <= 5 * reading))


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
        for source, goal in [("sysfs", 32), ("mad", 12)]:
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
                against(f"a model; at most {goal}", own <= goal),
            )


def measure_processes(directory):
    """The cost of scrapes on a node with few processes and on one with many, readers included."""
    print(f"{'Processes on the node':<50}{crowd.FEW:>10}{crowd.MANY:>15}")
    for name, measure in crowd.MEASURES.items():
        few, many = measure(directory / measure.__name__)
        verdict = against(f"{many / few - 1:+.0%}; at most +20%", many <= 1.2 * few)
        row(f"  {name}", milliseconds(few), milliseconds(many), verdict)


PARTS = {
    "scrape": measure_scrapes,
    "hour": measure_hour,
    "idle": measure_idling,
    "check": measure_check,
    "firmware": measure_firmware,
    "processes": measure_processes,
}


def main(parts):
    if not set(parts) <= set(PARTS):
        sys.exit(f"The parts are {', '.join(PARTS)}.")
    about = subprocess.check_output([tool("prometheus-node-exporter"), "--version"], text=True)
    print(f"{os.cpu_count()} cores, Linux {os.uname().release}, {about.partition(' (')[0]}")
    row(f"{PORTS} ports", "ibmedic", "node_exporter")
    # The trees go on a tmpfs, which like sysfs writes no journal when a file is read.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        for part in parts or PARTS:
            PARTS[part](Path(directory))


if __name__ == "__main__":
    main(sys.argv[1:])
