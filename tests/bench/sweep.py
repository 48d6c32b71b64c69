"""What a sweep of ibsim's fabric costs, beside ibqueryerrors, and at two sizes."""

import re
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from fat_tree import FatTree, SweptFabric
from harness import SOURCE, Program, tool

RUNS = 15
LARGE = dict(leaves=64, spines=32, hosts=32, rails=8)
# Each has as many links between switches as adapters.
SIZES = [
    dict(leaves=2, spines=2, hosts=2, rails=1),
    dict(leaves=10, spines=20, hosts=20, rails=5),
    dict(leaves=100, spines=20, hosts=20, rails=5),
]


def run(fabric, command, **more):
    """Returns the seconds, the CPU seconds, the peak of resident bytes and the standard error."""
    options = fabric.on(fabric.home, **more)
    # Only the measured program may be a client of ibsim.
    preload = "LD_PRELOAD=" + options["env"].pop("LD_PRELOAD")
    timed = [tool("time"), "-f", "usage %U %S %M", "env", preload, *map(str, command)]
    began = time.monotonic()
    done = subprocess.run(
        timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )
    seconds = time.monotonic() - began
    assert done.returncode == 0, done.stderr
    user, system, kibibytes = re.search(r"usage (\S+) (\S+) (\d+)", done.stderr).groups()
    return seconds, float(user) + float(system), int(kibibytes) * 1024, done.stderr


def count_mads(fabric, command):
    """Both programs are counted alike, by what they write to the simulated port."""
    counter = fabric.directory / "count_mads.so"
    source = SOURCE / "tests/bench/count_mads.c"
    subprocess.run([tool("cc"), "-shared", "-fPIC", "-o", counter, source], check=True)
    tally = fabric.directory / "tally"
    tally.write_bytes(b"")
    run(fabric, command, LD_PRELOAD=f"{counter} {fabric.shim}", TALLY=str(tally))
    return tally.stat().st_size


def compare(directory, shape, commands_of):
    """The programs take turns, so that a busy machine slows them alike."""
    with closing(SweptFabric(Program(directory), tree := FatTree(**shape))) as fabric:
        commands = commands_of(fabric)
        samples = {name: [] for name in commands}
        for _ in range(RUNS):
            for name, command in commands.items():
                samples[name].append(run(fabric, command)[:3])
        for name, command in commands.items():
            seconds, cpu, resident = map(median, zip(*samples[name]))
            print(
                f"{name:<26}{len(tree.adapters):>9}{len(tree.switches):>9}"
                f"{count_mads(fabric, command):>8}{seconds:>9.3f}{cpu:>8.2f}{resident / 1e6:>7.1f}"
            )


def sweeps(fabric, *formats):
    return {
        f"sweep --format {each}": fabric.ibmedic.command(*fabric.FLAGS, "sweep", "--format", each)
        for each in formats
    }


def measure(directory):
    print(f"{'':<26}{'adapters':>9}{'switches':>9}{'MADs':>8}{'seconds':>9}{'CPU':>8}{'MB':>7}")
    with tempfile.TemporaryDirectory(dir=directory) as own:
        compare(
            Path(own),
            LARGE,
            lambda fabric: {"ibqueryerrors": [tool("ibqueryerrors")]}
            | sweeps(fabric, "text", "json", "metrics"),
        )
    for shape in SIZES:
        with tempfile.TemporaryDirectory(dir=directory) as own:
            compare(Path(own), shape, lambda fabric: sweeps(fabric, "text", "json"))
