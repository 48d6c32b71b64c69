"""The made-up nodes on which a release is recorded, and on which today's program is compared."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

import yaml

from harness import BINARY, PATIENT, Metrics, Program
from hosts import catalog
from hosts.node import Node
from repairs import AT_ONCE
from simulator import Fabric

OLD_DRIVER = "23.10-2.1.3.1"
EXPECT = {"driver": {"flavor": "vendor", "version": catalog.RELEASE}}
REPAIR = 'echo 24.10-1.1.4 > "$IBMEDIC_ROOTFS/sys/module/mlx5_core/version"'

# It answers for the node n1 in scontrol's words, and for any others that are in the file `others`.
SCONTROL = r"""cd "${0%/*}"
case "$*" in
  update*)
    for word; do
      case $word in Reason=*) echo "${word#*=}" >reason ;; State=RESUME | State=UNDRAIN) : >reason ;; esac
    done ;;
  *"show reservation") echo 'No reservations in the system' ;;
  "show config") printf 'Configuration data\nSuspendProgram = (null)\nSuspendTime = INFINITE\n' ;;
  *"show node"*)
    printf 'NodeName=n1\n   CPUAlloc=0\n'
    if [ -s reason ]; then printf '   State=IDLE+DRAIN\n   Reason=%s\n' "$(cat reason)"; else echo '   State=IDLE'; fi
    case "$*" in *n1) ;; *) [ ! -e others ] || cat others ;; esac ;;
esac"""


@contextmanager
def program_in(directory: Path) -> Iterator[Program]:
    directory.mkdir()
    program = Program(directory)
    try:
        yield program
    finally:
        program.close()


@contextmanager
def fabric_of(program: Program) -> Iterator[Fabric]:
    fabric = Fabric(program)
    try:
        yield fabric
    finally:
        fabric.close()


def identify(node: Node) -> Node:
    """Stored files belong to one machine and one boot, so these values must never change."""
    node.write("/etc/machine-id", "5f0c1d2e3a4b45c6879a0b1c2d3e4f50")
    node.write("/sys/class/dmi/id/product_uuid", "3f2a6c1e-8d44-4b7a-9c55-0e1f2a3b4c5d")
    node.write("/proc/sys/kernel/random/boot_id", "00000000-0000-0000-0000-000000000001")
    node.write("/proc/sys/kernel/hostname", "n1")
    return node


def healthy_node(program: Program, cards: int = 1) -> Node:
    return identify(catalog.eight_cards(program.root, cards))


def drifted_node(program: Program) -> Node:
    (node := healthy_node(program)).driver.load(OLD_DRIVER)
    return node


def troubled_node(program: Program) -> Node:
    """Four cards that the program has watched as one flapped, two were accepted and one was pulled."""

    def look() -> None:
        program.run("check", PATIENT, code=None)

    node = healthy_node(program, 4)
    flapping, slow, spare, pulled = node.cards
    node.add_extension("transitioning")
    program.configure(expect=EXPECT)
    look()
    slow.port.set(rate="200 Gb/sec (2X NDR)")
    slow.port.count(symbol_error=65535)
    spare.port.down()
    for subject in (slow.name, f"{spare.name}:1"):
        program.run("ack", subject, PATIENT)
    flapping.port.count(link_downed=4)
    flapping.set_pcie_errors(correctable=500)
    pulled.pull()
    node.driver.load(OLD_DRIVER)
    look()
    return node


def fail_an_accepted_link(program: Program, node: Node) -> None:
    program.run("ack", f"{node.cards[0].name}:1", PATIENT)
    node.cards[0].port.down()


def remedy(script: str, **more: Any) -> dict[str, Any]:
    """Its command names no scratch folder, which the journal would keep."""
    return {"name": "own", "checks": ["driver_drift"], "command": ["/bin/sh", "-c", script], **more}


def healing(*remedies: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {**AT_ONCE, "max_attempts": 9, "remedies": remedies, **more}


def slurm(program: Program, **more: Any) -> dict[str, Any]:
    """The config's `cluster`, with a stand-in for scontrol. test_slurm.py has the real one."""
    return {
        "scheduler": "slurm",
        "node_name": "n1",
        "hold": "0s",
        "keep_jobs_off": True,
        "slurm": {"scontrol": program.script("scontrol", SCONTROL)},
        **more,
    }


def parse_config(text: str) -> Any:
    """Every value stays text, as the program takes it: 24.10 is not 24.1, and `off` is not false."""
    return yaml.load(text, yaml.BaseLoader)


def full_config(program: Program) -> str:
    """What the program prints of a config in which no key has its default."""

    def other_than(default: Any) -> Any:
        if isinstance(default, dict):
            return {key: other_than(value) for key, value in default.items()}
        words = {"true": "false", "critical": "warning", "warning": "info", "info": "warning"}
        return words.get(default) or re.sub(r"\d+", lambda old: str(int(old[0]) + 1), default, 1)

    program.config.write_text("")
    checks = other_than(parse_config(program.run("config").stdout)["checks"])
    text = Path(__file__).with_name("full_config.yaml").read_text()
    program.config.write_text(text + yaml.safe_dump({"checks": checks}))
    return str(program.run("config").stdout)


def replay(capture: Path) -> tuple[Metrics, list[str]]:
    """The metrics and the findings of a capture, from a program that is given nothing else."""

    def output(*arguments: str) -> str:
        done = subprocess.run([BINARY, *arguments, "--replay", capture], capture_output=True)
        assert done.stdout, done.stderr
        return done.stdout.decode()

    findings = json.loads(output("check", "--format=json"))["findings"]
    lines = [f"{each['severity']} {each['check']} {each['subject']}" for each in findings]
    return Metrics(output("metrics")), lines


def clocks() -> dict[str, int]:
    """The two clocks of the stored files, in milliseconds."""
    return {
        "wall": int(time.time() * 1000),
        "steady": int(time.clock_gettime(time.CLOCK_BOOTTIME) * 1000),
    }
