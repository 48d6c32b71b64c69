"""`serve` beside a state directory, a log or a config that hangs, and among crowds of clients."""

import base64
import contextlib
import fcntl
import http.client
import json
import os
import re
import resource
import signal
import ssl
import subprocess
import time
from pathlib import Path

import pytest

from certificates import PASSWORD_HASH, certify
from harness import (
    CHECK_LEAKS,
    LIMIT,
    Metrics,
    assert_quicker_than,
    eventually,
    fetch,
    free_port,
    seconds_for,
)
from hosts import catalog
from mirror import HANG, Disk, mounted
from repairs import REPAIR, configure, runs
from timelines import events, falls, logged, tolerate_flaps

# The first scrape that meets a hang waits a quarter of this. Only `eventually` relies on it.
TIMEOUT = "--collect.timeout=4s"
PROBE_SECONDS = 2
THREADS_AT_REST = 12


@pytest.fixture
def disk(ibmedic):
    """The state directory. The test itself looks only at `disk.source`, which never hangs."""
    (source := ibmedic.directory / "disk").mkdir()
    with mounted(source, ibmedic.state, kind=Disk) as disk:
        yield disk
        disk.end_faults()
        ibmedic.close()


def bounce(server, node):
    """Returns the first scrape that shows one more fall of the link."""
    downs = eventually(lambda: server.scrape().find("ib_port_errors_total", counter="link_downed"))[
        0
    ][1]
    node.cards[0].port.count(link_downed=1)
    return eventually(
        lambda: (now := server.scrape())("ib_port_errors_total", counter="link_downed") == downs + 1
        and now
    )


def told(server):
    return json.loads(server.get("/api/v1/events")[2])


@pytest.mark.parametrize("what", ["*", "fsync *"])
def test_values_go_on_while_the_state_directory_hangs(ibmedic, node, disk, what):
    tolerate_flaps(ibmedic)
    server = ibmedic.serve(TIMEOUT, "--log.format=json")
    bounce(server, node)
    eventually(lambda: falls(told(server)["events"]) == 1)
    disk.set_faults({what: HANG})
    for _ in range(3):
        metrics = bounce(server, node)
    eventually(lambda: disk.hanging)
    assert metrics("ibmedic_history_stored") == 0
    assert_quicker_than(0.9, lambda: seconds_for(server.scrape))
    assert server.get("/-/healthy")[0] == server.get("/")[0] == 200
    # A kill would lose the new events, so they are not told yet.
    answer = told(server)
    assert falls(answer["events"]) == 1
    assert "the state directory does not answer" in " ".join(answer["notes"])
    assert [line["event"] for line in logged(server.log)].count("link_down") <= 1

    disk.end_faults()
    eventually(lambda: falls(told(server)["events"]) == 4)
    eventually(lambda: server.scrape()("ibmedic_history_stored") == 1)
    eventually(lambda: [line["event"] for line in logged(server.log)].count("link_down") > 1)
    reported = told(server)["events"]
    server.process.kill()
    assert events(ibmedic, f"--state.dir={disk.source}")[: len(reported)] == reported


def test_a_disk_that_is_always_too_slow_gets_everything_in_the_end(ibmedic, node, disk):
    server = ibmedic.serve("--collect.timeout=2s")
    eventually(lambda: server.scrape()("ibmedic_history_stored") == 1)
    disk.fsync = lambda *_: time.sleep(0.7)  # the input: longer than any scrape waits
    bounce(server, node)
    eventually(lambda: falls(told(server)["events"]) == 1)
    eventually(lambda: server.scrape()("ibmedic_history_stored") == 1)


def test_sigterm_ends_it_while_the_state_directory_hangs(ibmedic, node, disk):
    server = ibmedic.serve(TIMEOUT)
    server.scrape()
    disk.set_faults({"*": HANG})
    eventually(lambda: server.scrape() and disk.hanging)
    assert server.stop() == 0
    assert disk.hanging


def test_a_start_during_the_hang_overwrites_nothing_that_was_stored(ibmedic, disk):
    node = catalog.eight_cards(ibmedic.root, 2)
    ibmedic.check()
    node.cards[1].port.count(link_downed=1)
    before = events(ibmedic)
    node.cards[1].pull()
    disk.set_faults({"*": HANG})
    server = ibmedic.serve(TIMEOUT)
    assert "mlx5_1" not in bounce(server, node).text
    disk.end_faults()
    # Only the stored history knows of that card.
    eventually(lambda: server.scrape().find("ibmedic_finding", severity="critical"))
    eventually(lambda: falls(told(server)["events"], "mlx5_0:1") == 1)
    assert told(server)["events"][: len(before)] == before


def test_no_repair_starts_until_the_state_directory_answers(ibmedic, node, disk):
    configure(ibmedic, REPAIR)
    server = ibmedic.serve(TIMEOUT)
    server.scrape()
    disk.set_faults({"*": HANG})
    node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    eventually(lambda: server.scrape()("ibmedic_healing_blocked", reason="journal"))
    eventually(lambda: disk.hanging)
    assert runs(ibmedic) == []
    disk.end_faults()
    eventually(lambda: server.scrape() and runs(ibmedic) == ["1"])
    eventually(lambda: ibmedic.results() == ["healed"])


def test_a_quiet_node_wakes_no_writer_and_has_few_threads(ibmedic, node):
    configure(ibmedic, REPAIR)
    server = ibmedic.serve()
    status = Path(f"/proc/{server.state_helper()}/status")

    def wake_ups():
        server.wait_until_at_rest()
        return re.findall(r"ctxt_switches:\t(\d+)", status.read_text())

    # The history is stored once a minute all the same.
    eventually(lambda: (wake_ups(), [server.scrape() for _ in range(3)])[0] == wake_ups())
    eventually(lambda: server.count("task") <= THREADS_AT_REST)
    ibmedic.run("heal", "pause")
    node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: server.scrape()("ibmedic_healing_blocked", reason="paused"))


def test_state_is_still_stored_when_its_helper_has_been_killed(ibmedic, node):
    server = ibmedic.serve()
    server.scrape()
    os.kill(server.state_helper(), signal.SIGKILL)
    assert bounce(server, node)("ibmedic_history_stored") == 1
    assert "link_down" in (ibmedic.state / "timeline.json").read_text()


def test_a_full_log_pipe_costs_only_lines_and_they_are_counted(ibmedic, node):
    # Each refused reload logs this long path.
    ibmedic.config = ibmedic.directory.joinpath(*["a" * 200] * 9, "config.yaml")
    ibmedic.config.parent.mkdir(parents=True)
    ibmedic.configure()
    url = f"http://127.0.0.1:{free_port()}"
    flags = [f"--web.listen-address={url[7:]}", "--collect.max-age=0s", "--web.enable-lifecycle"]
    reader, writer = os.pipe()
    filler = b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)
    os.write(writer, filler)
    server = subprocess.Popen(ibmedic.command(*flags), stderr=writer)

    def scrape():
        return Metrics(fetch(f"{url}/metrics")[2].decode())

    def refuse_reloads(count):
        for _ in range(count):
            assert fetch(f"{url}/-/reload", method="POST")[0] == 500

    try:
        eventually(lambda: fetch(f"{url}/-/ready")[0] == 200)
        assert scrape()("ibmedic_log_lines_lost_total") == 0
        ibmedic.config.write_text("expct: {}")
        refuse_reloads(200)
        lost = scrape()("ibmedic_log_lines_lost_total")
        assert scrape()("ib_port_state_id") == 4 and fetch(f"{url}/-/healthy")[0] == 200

        text = b""
        while not (mention := re.search(rb"lines of the log are lost.* count=(\d+)\n", text)):
            text += os.read(reader, 1 << 20)
        assert 0 < lost == int(mention[1]) == 200 - text.count(b"the config is refused")

        refuse_reloads(60)
        server.terminate()
        assert server.wait(LIMIT) == 0
    finally:
        server.kill()
        os.close(reader)
        os.close(writer)


def refuses_connections(server):
    """It sends no request, since one that arrives as the process ends is never answered."""
    try:
        server.connect().close()
    except ConnectionError:
        return True
    return False


def test_configs_that_hang_stop_neither_scrapes_nor_signals(ibmedic, node):
    (source := ibmedic.directory / "etc").mkdir()
    (source / "config.yaml").write_text("")
    (source / "web.yml").write_text("")
    with mounted(source, ibmedic.directory / "mirror", kind=Disk) as disk:
        ibmedic.config = ibmedic.directory / "mirror/config.yaml"
        web = f"--web.config.file={ibmedic.directory}/mirror/web.yml"
        server = ibmedic.serve("--collect.timeout=2s", "--web.enable-lifecycle", web)
        disk.set_faults({"*": HANG})
        server.process.send_signal(signal.SIGHUP)
        assert server.get("/-/reload", method="POST")[0] == 500
        assert bounce(server, node)("ibmedic_config_last_reload_successful") == 0
        assert server.get("/-/healthy")[0] == 200
        eventually(lambda: disk.hanging)
        server.process.terminate()
        # The kernel keeps the process for the sake of those reads, but its port is free.
        eventually(lambda: refuses_connections(server))
        disk.end_faults()
        assert server.process.wait(LIMIT) == 0


class Site:
    """A server with passwords, with or without TLS."""

    def __init__(self, ibmedic, has_tls):
        # A wrong password of the second user takes about 60 ms to find out.
        config = {
            "basic_auth_users": {
                "quick": PASSWORD_HASH,
                "slow": PASSWORD_HASH.replace("$04$", "$10$"),
            }
        }
        self.tls = None
        if has_tls:
            self.tls = ssl.create_default_context(cafile=certify(ibmedic.directory, "own"))
            config["tls_server_config"] = {"cert_file": "own.crt", "key_file": "own.key"}
        (file := ibmedic.directory / "web.yml").write_text(json.dumps(config))
        self.server = ibmedic.serve(
            f"--web.config.file={file}",
            "--web.enable-lifecycle",
            env=CHECK_LEAKS,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
        )

    def connect(self):
        connection = self.server.connect()
        return (
            self.tls.wrap_socket(connection, server_hostname="127.0.0.1")
            if self.tls
            else connection
        )

    def ask(self, request, login="quick:open: sesame"):
        connection = self.connect()
        secret = base64.b64encode(login.encode()).decode()
        connection.sendall(f"{request} HTTP/1.1\r\nAuthorization: Basic {secret}\r\n\r\n".encode())
        return connection

    @staticmethod
    def status_of(connection):
        with connection:
            response = http.client.HTTPResponse(connection)
            response.begin()
            response.read()
            return response.status

    def seconds_for(self, request):
        """A client that this machine has held up can be taken for a slow one, and cut."""

        def answered():
            with contextlib.suppress(OSError):
                return self.status_of(self.ask(request)) == 200

        return seconds_for(lambda: eventually(answered))


@pytest.fixture(params=["plain", "TLS"])
def site(request, ibmedic, node):
    return Site(ibmedic, request.param == "TLS")


def test_300_idle_connections_starve_nobody(site):
    def silent():
        return site.server.connect()

    def half_way():
        connection = site.connect()
        connection.sendall(b"GET /metrics HTTP/1.1\r\n")
        return connection

    def wait_among(make_idle):
        with contextlib.ExitStack() as crowd:
            for _ in range(300):
                with contextlib.suppress(OSError):
                    crowd.enter_context(make_idle())
            waits = [site.seconds_for(f"GET {path}") for path in ("/-/healthy", "/metrics")]
            assert site.server.count("task") <= THREADS_AT_REST + 64
        print(f"\n300 connections, {make_idle.__name__}: waited {max(waits):.3f} s", end=" ")
        return max(waits)

    for make_idle in (silent, half_way):
        assert_quicker_than(PROBE_SECONDS, lambda: wait_among(make_idle))
    eventually(lambda: site.server.count("task") <= THREADS_AT_REST)


def test_100_wrong_passwords_starve_nobody(site):
    site.seconds_for("GET /metrics")
    statuses = set()

    def wait_among_guesses():
        guesses = []
        for _ in range(100):
            with contextlib.suppress(OSError):
                guesses.append(site.ask("GET /metrics", f"slow:{os.urandom(8).hex()}"))
        waits = [site.seconds_for(f"GET {path}") for path in ("/-/healthy", "/metrics")]
        for guess in guesses:
            with contextlib.suppress(OSError):
                statuses.add(site.status_of(guess))
        print(f"\n100 wrong passwords: waited {max(waits):.3f} s", end=" ")
        return max(waits)

    assert_quicker_than(PROBE_SECONDS, wait_among_guesses)
    assert 401 in statuses and 200 not in statuses


def test_no_route_leaks(node, site):
    """Only a program that was built with ASan looks for leaks as it stops."""
    node.cards[0].port.down()
    for path in ("/", "/metrics", "/api/v1/status", "/api/v1/events", "/x/../page.css"):
        assert site.status_of(site.ask(f"GET {path}")) == 200
    assert site.status_of(site.ask("POST /-/reload")) == 200
    assert site.status_of(site.ask("GET nopath")) == 400
    assert site.server.stop() == 0, site.server.log
