"""Every file of a node in turn missing, empty, garbage, not UTF-8, huge, failing and hanging.

Each time the output is valid, no other device loses a value, and no remedy starts, though one
stands ready for every check. IBMEDIC_ENDURANCE=full takes every file, and otherwise a sample.
"""

import contextlib
import ctypes
import errno
import fnmatch
import json
import os
import queue
import random
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import LIMIT, STATUSES, Metrics, Program, eventually, growing, is_alive
from hosts import azure, catalog
from mirror import HANG, mounted
from repairs import AT_ONCE, runs

FULL = os.environ.get("IBMEDIC_ENDURANCE") == "full"
LIBC = ctypes.CDLL(None, use_errno=True)

CONTENTS = {
    "empty": b"",
    "garbage": b'q#7 "%s%n" {]\\ <b>\t-\n\x1b[2J ;; =\n',
    "not UTF-8": b"\x80\xfe\xc3\x28\x00\xed\xa0\x80\n",
    "huge": b"9" * 65536,  # the file is then extended to HUGE bytes as a sparse file
}
HUGE = 1 << 30
READABLE = set(CONTENTS) - {"huge"}
READS = {"failing": errno.EIO, "hanging": HANG}
FAULTS = ["missing", *CONTENTS, *READS]

# A file that cannot be read or parsed must not cause a finding. These are the exceptions, in which
# the spoilt file is itself a real fault. Each row has the files, the ways of spoiling them, and the
# check that may then fire.
TRUE_FAULTS = [
    # The driver, or the provider's library, is really gone from the disk.
    ("*/mlx5_core.ko", {"missing"}, "driver_missing"),
    ("*/libdaplofa.so.2", {"missing"}, "dapl_provider"),
    # The DAT library and Azure's agent read these very files, and find no setting either.
    ("/etc/dat.conf", {"missing", *READABLE}, "dapl_provider"),
    ("/etc/waagent.conf", READABLE, "agent_rdma_disabled"),
    # The loaded module then seems to have no version, unlike the module on disk.
    ("/sys/module/*/version", {"missing"}, "driver_stale"),
    # The P_Key table really lacks the key, or the interface is really gone or has no MAC address.
    ("*/pkeys/0", {"missing"}, "pkey_missing"),
    ("*/net/ib?/type", {"missing"}, "ipoib_down"),
    ("*/net/eth1/address", {"missing", "empty"}, "nd_interface"),
    # The daemon has ended, or the process is another one, since any bytes can be a process's name.
    ("/proc/640/comm", {"missing", *CONTENTS}, "kvp_daemon_missing"),
]

# A misreading of these files would start a remedy or lose another card's values, so every sample
# includes them.
ONCE_MISREAD = {
    "empty": ["*/modules.dep", "/proc/1/net/*"],
    "garbage": ["*/mlx5_0/fw_ver", "*/ib0/mode", "*/ib0/type", "*/srcversion", "*/eth1/address"],
    "huge": ["/etc/dat.conf"],
    "failing": ["*/mlx5_0/ports/1/state", "/proc/640/comm"],
    "hanging": ["*/0000:11:00.0/class"],
}


def with_two_cards(root):
    node = catalog.eight_cards(root, 2)
    azure.add_agent(node)
    node.add_extension()
    node.write(
        "/boot/grub/grub.cfg", f"menuentry Linux {{\n linux /vmlinuz-{node.driver.kernel}\n}}"
    )
    expect = dict(
        ports=2,
        rate_gbps=400,
        pkeys=["0xffff"],
        driver=dict(flavor="vendor", version=catalog.RELEASE),
        firmware={"*": "28.41.1000"},
        modules=["ib_umad"],
        ipoib=dict(interfaces=2, mode="datagram", mtu=2044, address=True),
        extension="InfiniBandDriverLinux",
    )
    return node, expect


def with_network_direct(root):
    return catalog.network_direct(root), dict(vm_size="Standard_H16mr", dapl_provider="ofa-v2-ib0")


class Bench:
    """A healthy node, and the program with a remedy that needs no idle node."""

    def __init__(self, directory, make_node, mirror=None):
        self.program, self.mirror = Program(directory), mirror
        self.node, expect = make_node(self.program.root)
        checks = re.findall(r"^  (\w+):\n    enabled:", self.program.run("config").stdout, re.M)
        # This check exists to report reads that fail or hang, so it may fire.
        checks.remove("device_unresponsive")
        hook = self.program.script("hook", f"echo $IBMEDIC_FINDINGS >> {directory}/runs")
        remedy = dict(name="any", checks=checks, command=[hook], disruptive=False)
        self.program.configure(expect=expect, healing={**AT_ONCE, "remedies": [remedy]})
        self.healthy = self.program.metrics()
        assert self.healthy("ibmedic_node_status") == 0, self.program.run("status").stdout
        # This saves a history of the healthy node, so that the program notices what seems to
        # vanish.
        shutil.copytree(self.program.state, directory / "past")

    def files(self):
        paths = [path for path in self.node.root.rglob("*") if path.is_file()]
        return sorted(f"/{path.relative_to(self.node.root)}" for path in paths)

    @contextlib.contextmanager
    def spoilt(self, file, fault):
        path, kept = self.node.path(file), self.program.directory / "kept"
        if fault in READS:
            # Only this one file goes through the mirror, which is slow.
            self.mirror.set_faults({"*": READS[fault]})
            source, bind, detach = self.program.directory / "mirror/file", 4096, 2
            assert LIBC.mount(bytes(source), bytes(path), None, bind, None) == 0
            try:
                yield
            finally:
                self.mirror.set_faults({})
                LIBC.umount2(bytes(path), detach)
            return
        path.rename(kept)
        if fault in CONTENTS:
            path.write_bytes(CONTENTS[fault])
        if fault == "huge":
            os.truncate(path, HUGE)
        try:
            yield
        finally:
            kept.replace(path)

    def lost_values(self, file, metrics):
        own = {card.name for card in self.node.cards if file.startswith(card.bridge_path + "/")}
        own |= set(re.findall(r"/infiniband/([^/]+)/", file))
        lost = []
        for (name, labels), value in self.healthy.series.items():
            # The addresses of all interfaces are in the same files.
            shared = file.startswith("/proc/1/net/") and name.startswith("ib_ipoib_address")
            is_others = dict(labels).get("device") not in {None, *own} and not shared
            if is_others and metrics.series.get((name, labels)) != value:
                lost.append(name)
        return lost

    def complaints(self, file, fault):
        for seconds in growing(3) if fault == "hanging" else [60]:
            wrongs = self.wrongs(file, fault, f"--collect.timeout={seconds}s")
            # A sound read that is cut short costs its values too, but must start no remedy either.
            if wrongs["started a remedy for"] or not any(wrongs.values()):
                break
        return [f"{file} {fault}: {what} {names}" for what, names in wrongs.items() if names]

    def wrongs(self, file, fault, timeout):
        program = self.program
        shutil.rmtree(program.state)
        shutil.copytree(program.directory / "past", program.state)
        (program.directory / "runs").unlink(missing_ok=True)

        def run(command):
            return program.run(*command, timeout, code=None, encoding="utf-8")

        commands = [["metrics"], ["check", "--format=json"]]
        with self.spoilt(file, fault), ThreadPoolExecutor(2 if fault == "hanging" else 1) as pool:
            healer = program.start(program.command("heal", timeout))
            scraped, checked = pool.map(run, commands)
            # The process has exited, but the kernel withholds its exit code while one of its reads
            # hangs.
            eventually(lambda: not is_alive(healer.process.pid))
        assert scraped.returncode == 0 and healer.process.wait(LIMIT) in (0, 1, 2), (file, fault)
        verdict = json.loads(checked.stdout)
        assert checked.returncode == STATUSES.index(verdict["status"]), file

        allowed = {
            check
            for pattern, faults, check in TRUE_FAULTS
            if fault in faults and fnmatch.fnmatch(file, pattern)
        }
        started = {finding.split(":")[0] for finding in runs(program)} - allowed
        if "/infiniband/" in file and fault in READS:
            allowed.add("device_unresponsive")
        found = {each["check"] for each in verdict["findings"] if each["severity"] != "info"}
        return {
            "lost": self.lost_values(file, Metrics(scraped.stdout)),
            "found": found - allowed,
            "started a remedy for": started,
        }


def sample_of(files, fault):
    known = [fnmatch.filter(files, pattern) for pattern in ONCE_MISREAD.get(fault, [])]
    return sum(known, random.Random(fault).sample(files, 2))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("make_node", [with_two_cards, with_network_direct])
def test_a_bad_file_costs_only_itself(tmp_path, monkeypatch, make_node, fault):
    if fault == "hanging":
        # To look for leaks, ASan would wait at the exit until it has stopped the hung thread.
        monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    began = time.monotonic()
    benches = queue.Queue()
    with contextlib.ExitStack() as mounts:
        # A hanging read costs only time, so several nodes wait side by side.
        for number in range((10 if FULL else 2) if fault == "hanging" else 1):
            (directory := tmp_path / str(number)).mkdir()
            mirror = None
            if fault in READS:
                (directory / "source").mkdir()
                (directory / "source/file").write_text("never read\n")
                mirror = mounts.enter_context(mounted(directory / "source", directory / "mirror"))
            benches.put(last := Bench(directory, make_node, mirror))
        files = last.files()
        if not FULL:
            files = sample_of(files, fault)

        def try_file(file):
            bench = benches.get()
            try:
                return bench.complaints(file, fault)
            finally:
                benches.put(bench)

        with ThreadPoolExecutor(benches.qsize()) as pool:
            complaints = sum(pool.map(try_file, files), [])
    seconds = time.monotonic() - began
    print(f"\n{make_node.__name__}: {len(files)} files {fault}, in {seconds:.0f} s", end=" ")
    assert not complaints, "\n".join(complaints)


def test_a_real_fault_does_start_that_remedy(tmp_path):
    bench = Bench(tmp_path, with_two_cards)
    bench.node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    bench.program.run("heal", code=2)
    assert runs(bench.program) == ["driver_drift:driver"]
