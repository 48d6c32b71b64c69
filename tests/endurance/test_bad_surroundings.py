"""A read-only or full state directory, a clock that jumps, a closed log pipe, few open files.

IBMEDIC_ENDURANCE=full scrapes more often in each.
"""

import errno
import os
import resource
import signal
import subprocess
import time

import pytest

from harness import LIMIT, Metrics, eventually, fetch, free_port, tool
from hosts import catalog
from repairs import REPAIR, configure, heal_in_turn, runs

FULL = os.environ.get("IBMEDIC_ENDURANCE") == "full"
SCRAPES = 1000 if FULL else 20

# This library shifts the wall clock of one process and its children. It reads the number of seconds
# from the target of a symbolic link.
SHIFTED_CLOCK = """
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* now) {
  char text[32] = {0};
  long result = syscall(SYS_clock_gettime, clock, now);
  if (clock == CLOCK_REALTIME && syscall(SYS_readlinkat, -1, LINK, text, sizeof text - 1) > 0)
    now->tv_sec += atol(text);
  return result;
}

time_t time(time_t* copy) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return copy ? *copy = now.tv_sec : now.tv_sec;
}
"""


def of_devices(metrics):
    return {key: value for key, value in metrics.series.items() if "device" in dict(key[1])}


def scrape_steadily(server, expected, count=SCRAPES):
    """Asserts that each scrape has every value of every device, and returns the last scrape."""
    for _ in range(count):
        metrics = server.scrape()
        assert of_devices(metrics) == expected
    return metrics


def flap(node, server, times):
    for _ in range(times):
        node.cards[0].port.count(link_downed=1)
        metrics = server.scrape()
    return metrics


class Volume:
    """A small file system of the test's own, as the state directory."""

    def __init__(self, path):
        self.path = path

    def mount(self, options):
        command = [tool("mount"), "-t", "tmpfs", "-o", options, "none", self.path]
        return subprocess.run(command, capture_output=True).returncode == 0

    def spoil(self, how):
        if how == "read-only":
            # The kernel refuses a read-only remount while a file is open for writing.
            return eventually(lambda: self.mount("remount,ro"))
        with pytest.raises(OSError) as refusal:
            (self.path / "filler").write_bytes(bytes(16 << 20))
        assert refusal.value.errno == errno.ENOSPC

    def mend(self):
        assert self.mount("remount,rw")
        (self.path / "filler").unlink(missing_ok=True)


@pytest.fixture
def volume(ibmedic):
    ibmedic.state.mkdir()
    volume = Volume(ibmedic.state)
    if not volume.mount("size=8m,mode=755"):
        pytest.skip("this machine refuses a tmpfs mount")
    yield volume
    subprocess.run([tool("umount"), "--lazy", ibmedic.state], check=True)


@pytest.mark.parametrize("since", ["the start", "later"])
@pytest.mark.parametrize("how", ["read-only", "full"])
def test_without_room_for_state_it_judges_and_does_not_repair(ibmedic, node, volume, how, since):
    configure(ibmedic, REPAIR)
    if since == "the start":
        volume.spoil(how)
    server = ibmedic.serve()
    server.scrape()
    if since == "later":
        volume.spoil(how)
    node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    metrics = scrape_steadily(server, of_devices(flap(node, server, 4)))
    assert set(metrics.each("ibmedic_finding", "check")) == {"link_flapping", "driver_drift"}
    assert metrics("ibmedic_history_stored") == 0
    assert metrics("ibmedic_healing_blocked", reason="journal") == 1
    assert "driver_drift driver" in ibmedic.findings()
    assert ibmedic.run("heal", code=None).returncode != 0
    # No hook may run, since an attempt that is not in the journal would escape the attempt limit.
    assert runs(ibmedic) == []
    assert not list(ibmedic.state.glob("*.tmp-*"))
    lines = server.log.count("\n")
    assert lines < 20, server.log

    volume.mend()
    assert flap(node, server, 1)("ibmedic_history_stored") == 1
    eventually(lambda: server.scrape() and ibmedic.results() == ["healed"])
    print(f"\nstate {how} since {since}: {SCRAPES} whole scrapes, {lines} log lines", end=" ")


class Clock:
    def __init__(self, directory):
        self.link, shim = directory / "shift", directory / "shifted_clock.so"
        command = [tool("cc"), "-xc", "-shared", "-fPIC", f'-DLINK="{self.link}"', "-o", shim, "-"]
        subprocess.run(command, input=SHIFTED_CLOCK, text=True, check=True)
        self.environment = os.environ | {
            "LD_PRELOAD": str(shim),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }

    def shift(self, seconds):
        self.link.with_suffix(".new").symlink_to(str(seconds))
        self.link.with_suffix(".new").replace(self.link)


YEAR = 365 * 86400
SHIFTS = [3600, -3600, 20 * YEAR, -20 * YEAR, 60 - int(time.time()), 0]


def test_a_clock_that_jumps_changes_no_value_and_no_verdict(ibmedic, node):
    clock = Clock(ibmedic.directory)
    server = ibmedic.serve(env=clock.environment)
    server.scrape()
    before = flap(node, server, 4)
    assert before("ibmedic_finding", check="link_flapping") == 1
    for seconds in SHIFTS:
        clock.shift(seconds)
        server.process.send_signal(signal.SIGHUP)
        loaded = "ibmedic_config_last_reload_success_timestamp_seconds"
        eventually(lambda: abs(server.scrape()(loaded) - time.time() - seconds) < 600)
        metrics = scrape_steadily(server, of_devices(before), SCRAPES // 4)
        assert metrics.find("ibmedic_finding") == before.find("ibmedic_finding")
        assert server.get("/")[0] == server.get("/api/v1/status")[0] == 200
        checked = ibmedic.run("check", code=2, env=clock.environment)
        assert "link_flapping" in checked.stdout
    print(f"\nclock: {len(SHIFTS)} jumps, {len(SHIFTS) * (SCRAPES // 4)} whole scrapes", end=" ")


@pytest.mark.parametrize("gate", ["hold", "cooldown"])
def test_a_clock_that_jumps_shortens_no_wait(ibmedic, drifted, gate):
    clock = Clock(ibmedic.directory)
    configure(ibmedic, "exit 1", **{gate: "30m"})
    server = ibmedic.serve(env=clock.environment)
    eventually(lambda: server.scrape()("ibmedic_healing_blocked", reason=gate))
    attempts = runs(ibmedic)
    assert len(attempts) == (gate == "cooldown")
    for seconds in SHIFTS:
        clock.shift(seconds)
        assert server.scrape()("ibmedic_healing_blocked", reason=gate) == 1
        if gate == "cooldown":
            assert "(cooldown)" in heal_in_turn(ibmedic, code=1, env=clock.environment)
    assert runs(ibmedic) == attempts


def test_a_clock_that_is_set_back_does_not_stop_the_collections(ibmedic, node):
    clock = Clock(ibmedic.directory)
    server = ibmedic.serve("--collect.interval=1s", env=clock.environment)
    server.scrape()
    clock.shift(-YEAR)
    node.cards[0].port.down()
    eventually(lambda: "port_down" in server.log)


@pytest.mark.parametrize("since", ["the start", "later"])
def test_a_closed_log_pipe_stops_neither_scrapes_nor_a_repair(ibmedic, node, since):
    configure(ibmedic, f"echo said; echo said >&2; {REPAIR}")
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--web.listen-address={address}", "--collect.max-age=0s", "--log.level=debug"]
    reader, writer = os.pipe()
    if since == "the start":
        os.close(reader)
    server = subprocess.Popen(ibmedic.command(*flags), stdout=writer, stderr=writer)
    os.close(writer)

    def scrape():
        status, _, body = fetch(f"http://{address}/metrics")
        assert status == 200
        return Metrics(body.decode())

    try:
        eventually(lambda: fetch(f"http://{address}/-/ready")[0] == 200)
        if since == "later":
            assert b"listening" in os.read(reader, 65536)
            os.close(reader)
        # Each change of the link makes the server write a line to its log.
        for number in range(SCRAPES):
            port = node.cards[0].port
            port.up() if number % 2 else port.down()
            assert scrape()("ib_port_state_id") == (4 if number % 2 else 1)
        node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
        eventually(lambda: scrape() and ibmedic.results() == ["healed"])
        server.terminate()
        assert server.wait(LIMIT) == 0
    finally:
        server.kill()
    print(f"\nlog pipe closed since {since}: {SCRAPES} scrapes and 1 repair", end=" ")


def limited(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


@pytest.mark.parametrize("limit", [32, 64, 300, 512] if FULL else [32, 300])
def test_a_low_open_file_limit_costs_no_value(ibmedic, big_node, limit):
    expected = of_devices(ibmedic.metrics())
    assert of_devices(ibmedic.metrics(preexec_fn=limited(limit))) == expected
    server = ibmedic.serve(preexec_fn=limited(limit))
    metrics = scrape_steadily(server, expected, SCRAPES // 4)
    assert metrics("process_max_fds") == limit
    assert not any(count for _, count in metrics.find("ibmedic_read_errors_total"))
    held = server.count("fd")
    print(f"\nlimit of {limit} files: {SCRAPES // 4} whole scrapes, {held} open", end=" ")


def test_running_out_of_files_starts_no_remedy_and_leaves_no_trace(ibmedic):
    catalog.eight_cards(ibmedic.root, 2)
    configure(ibmedic, "", dict(checks=["driver_drift", "driver_missing", "port_down"]))
    server = ibmedic.serve("--collect.interval=1s", preexec_fn=limited(24))
    expected = of_devices(server.scrape())
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, 24))
    eventually(lambda: "Too many open files" in server.log)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (24, 24))
    eventually(lambda: of_devices(server.scrape()) == expected)
    assert not server.scrape().find("ibmedic_finding")
    assert runs(ibmedic) == []
