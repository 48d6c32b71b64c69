"""What a command costs on an input of the usual size, and on one that is ten times as large."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import BINARY, STATUSES, Program, tool  # noqa: E402
from hosts import catalog  # noqa: E402
from hosts.node import status_text  # noqa: E402

TRIES = 5


def check(program, ports):
    catalog.eight_cards(program.root, ports)
    return program.command("check")


def capture(program, ports):
    catalog.eight_cards(program.root, ports)
    program.check()
    return program.command("capture", program.directory / "capture.gz")


def replay(program, ports):
    subprocess.run(capture(program, ports), check=True, capture_output=True)
    return [BINARY, "check", "--replay", program.directory / "capture.gz"]


def check_with_every_port_down(program, ports):
    node = catalog.eight_cards(program.root, ports)
    program.check()
    for card in node.cards:
        card.port.down()
    return program.command("check")


def status_file(program, keys):
    node = catalog.one_card(program.root)
    [report] = json.loads(status_text("success", 0))
    report["status"] |= {f"key{number}": 0 for number in range(keys)}
    node.write(f"{node.add_extension()}/status/0.status", json.dumps([report]))
    return program.command("check")


def config(program, versions):
    firmware = {f"MT_{number:010}": "28.41.1000" for number in range(versions)}
    program.configure(expect={"firmware": firmware})
    return program.command("config")


# Each has a node or a file of the smaller size, and one of ten times that.
CASES = [
    ("`check`, ports", check, 8),
    ("`check`, ports", check, 80),
    ("`check`, ports that are all down", check_with_every_port_down, 80),
    ("`capture`, ports", capture, 80),
    ("`check --replay`, ports", replay, 16),
    ("`check --replay`, ports", replay, 80),
    ("`check`, keys of a status file", status_file, 5000),
    ("`config`, firmware entries", config, 1000),
]


def cost_of(command):
    """The CPU seconds of all its processes, and the peak memory of the largest in MB."""
    # Python's own memory would count as the peak of a child that it starts itself.
    timed = ["bash", "-c", 'TIMEFORMAT="%3U %3S"; time "$@"', "-", tool("time"), "-qf%M", *command]
    done = subprocess.run(timed, capture_output=True, text=True)
    if done.returncode not in range(STATUSES.index("unknown")):
        sys.exit(done.stdout + done.stderr)
    kibibytes, user, system = re.split(r"\s", done.stderr.strip())[-3:]
    return float(user) + float(system), int(kibibytes) * 1024 / 1e6


def least_cost(prepare, size):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        command = prepare(Program(Path(directory)), size)
        return map(min, zip(*(cost_of(command) for _ in range(TRIES))))


def main():
    print("| Command, and what grows | Size | CPU | Peak memory |\n| --- | --- | --- | --- |")
    for name, prepare, size in CASES:
        cpu, memory = least_cost(prepare, size)
        more_cpu, more_memory = least_cost(prepare, 10 * size)
        print(
            f"| {name} | {size:,} to {10 * size:,}",
            f"| {1000 * cpu:,.0f} to {1000 * more_cpu:,.0f} ms, {more_cpu / cpu:.1f} times",
            f"| {memory:.0f} to {more_memory:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
