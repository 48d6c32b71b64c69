"""The threads that read: how many there are, and what happens when no more can be started."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness import SOURCE, STATUSES, Server, eventually, is_sanitized, threads_of_tsan, tool
from hosts import catalog
from mirror import HANG, mounted

# What the kernel charges for a sysfs file that is kept open, most of it for the file's buffer.
KERNEL_BYTES_A_FILE = 4500


def memory_limit_of_chart():
    values = yaml.safe_load((SOURCE / "deploy/helm/ibmedic/values.yaml").read_text())
    return int(values["resources"]["limits"]["memory"].removesuffix("Mi")) << 20


def peak_bytes_of(command):
    """Returns the most that the command, or any child that it has waited for, had resident.

    A process inherits its parent's peak, so a small one stands between the tests and the command.
    """
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(subprocess.check_output([sys.executable, "-c", measure, *command]))


def test_a_thousand_virtual_functions_fit_the_charts_memory_limit(ibmedic):
    functions = 4 if is_sanitized() else 128
    catalog.hypervisor(ibmedic.root, 8, functions)
    server = ibmedic.serve("--collect.interval=1h")
    for _ in range(2):
        status, _, body = server.get("/metrics")
        assert status == 200 and body.count(b"\nib_port_state_id{") == 8 + 8 * functions
    eventually(lambda: server.count("task") <= 12)
    if is_sanitized():
        return
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    held = [path for path in Path(f"/proc/{server.process.pid}/fd").iterdir() if path.is_file()]
    in_kernel = KERNEL_BYTES_A_FILE * len(held)
    assert 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1]) + in_kernel < memory_limit_of_chart()
    assert peak_bytes_of(ibmedic.command("check")) + in_kernel < memory_limit_of_chart()


def test_a_hung_card_keeps_one_thread_and_costs_no_other_card(ibmedic):
    node = catalog.hypervisor(ibmedic.root, 2, 2)
    hung = [node.cards[0], *node.cards[2:4]]
    ibmedic.root = ibmedic.directory / "mirror"
    with mounted(node.root, ibmedic.root, changes=False) as mirror:
        from_firmware = ["infiniband/*/ports/*", "hwmon/*/*"]
        mirror.set_faults(
            {f"{card.pci_path}/{files}": HANG for card in hung for files in from_firmware}
        )
        server = ibmedic.serve("--collect.timeout=2s", "--collect.interval=1h")

        def all_else_is_read():
            metrics = server.scrape()
            readable = metrics.each("ib_device_readable", "device")
            return (
                readable == {card.name: card not in hung for card in node.cards}
                and set(metrics.each("ib_temperature_celsius", "device")) == {"mlx5_1"}
                and set(metrics.each("ib_pcie_width_lanes", "device")) == {"mlx5_0", "mlx5_1"}
            )

        eventually(lambda: all_else_is_read() and mirror.hanging)
        assert mirror.hanging == 1
        mirror.end_faults()
        eventually(lambda: len(server.scrape().find("ib_port_state_id")) == 6)
        eventually(lambda: len(server.scrape().find("ib_temperature_celsius")) == 2)


def with_threads_at_most(ibmedic, count):
    """The limit does not bind root, and counts all threads of a user, so a test has its own."""
    if os.geteuid() != 0:
        pytest.skip("changing the user needs root")
    if threads_of_tsan():
        pytest.skip("TSan's own threads count against the limit")
    user = 1_000_000 + 64 * os.getpid() + count
    ibmedic.state.mkdir()
    os.chown(ibmedic.state, user, user)
    rights = [f"--{kind}-caps=+dac_read_search" for kind in ("inh", "ambient")]
    become = [tool("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups", *rights]
    return [*become, tool("prlimit"), f"--nproc={count}"]


@contextlib.contextmanager
def hanging(path):
    """A read of a pipe waits for as long as a writer has it open."""
    path.unlink()
    os.mkfifo(path)
    with open(os.open(path, os.O_RDWR), "wb"):
        yield


@pytest.mark.parametrize("threads", [10, 30, 37])
def test_with_few_threads_allowed_a_hung_card_still_costs_only_itself(ibmedic, big_node, threads):
    flags = ["--web.listen-address=127.0.0.1:0", "--collect.max-age=0s", "--collect.timeout=2s"]
    command = [*with_threads_at_most(ibmedic, threads), *ibmedic.command("serve", *flags)]
    with hanging(big_node.path(f"{big_node.cards[0].path}/fw_ver")):
        server = ibmedic.start(command, Server)
        server.wait_until_listening()
        others = {card.name for card in big_node.cards[1:]}
        eventually(lambda: set(server.scrape().each("ib_port_state_id", "device")) == others)
    eventually(lambda: len(server.scrape().find("ib_port_state_id")) == 8)


@pytest.mark.parametrize("threads, status", [(3, "ok"), (2, "unknown")])
def test_check_needs_one_thread_beside_its_two_processes(ibmedic, big_node, threads, status):
    # To look for leaks, ASan would start one more.
    wrapper = ["env", "ASAN_OPTIONS=detect_leaks=0", *with_threads_at_most(ibmedic, threads)]
    done = ibmedic.run("check", code=STATUSES.index(status), wrapper=wrapper)
    assert ("no thread was free" in done.stdout) == (status == "unknown")


def test_a_sweep_whose_last_thread_is_stuck_in_a_card_is_unknown(ibmedic, big_node):
    wrapper = ["env", "ASAN_OPTIONS=detect_leaks=0", *with_threads_at_most(ibmedic, 3)]
    with hanging(big_node.path(f"{big_node.cards[-1].path}/fw_ver")):
        done = ibmedic.run("sweep", "--collect.timeout=2s", code=3, wrapper=wrapper)
    assert done.stdout.startswith("UNKNOWN")
