"""Runs the built program, and the real programs that it is tested against."""

import contextlib
import functools
import gzip
import http.client
import json
import os
import re
import select
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from hosts.ports import free_port  # noqa: F401

SOURCE = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("IBMEDIC", SOURCE / "build/ibmedic"))
PACKAGES = SOURCE / "build/packages"
TOOLS = Path(os.environ.get("IBMEDIC_CACHE", SOURCE / ".cache")) / "tools"
NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))
STATUSES = ["ok", "warning", "critical", "unknown"]  # by exit code
# On a busy or emulated processor even a healthy read can exceed the default timeout.
PATIENT = "--collect.timeout=1m"
# The seconds after which any wait is given up. It only ends a test that has failed.
LIMIT = 180
# In this environment a `serve` that has a sanitizer looks for leaks as it stops. No read may hang.
CHECK_LEAKS = os.environ | {"IBMEDIC_CHECK_LEAKS": "1"}


def tool(name):
    # The programs in these two need the C library beside them, so they cannot run as they are.
    folders = [
        *(
            str(each)
            for each in sorted(TOOLS.glob("*/usr/*bin"))
            if not {"newer-diags", "mstflint"} & set(each.parts)
        ),
        os.environ["PATH"],
        "/usr/sbin",
        "/sbin",
    ]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(
        f"{name} is not installed"
    )


@functools.cache
def threads_of_tsan():
    """TSan starts a thread of its own in each process, before the program can set it any limits."""
    return 1 if b"__tsan_init" in BINARY.read_bytes() else 0


def is_sanitized():
    return bool(re.search(rb"__[at]san_init", BINARY.read_bytes()))


@functools.cache
def package(kind):
    """The file that `scripts/package KIND` makes. Under ctest, it has been made for all rigs."""
    if kind != "windows" and not (os.geteuid() == 0 and shutil.which("micromamba")):
        pytest.skip("the portable build needs root and micromamba")
    if not os.environ.get("IBMEDIC_PACKAGED"):
        subprocess.run([SOURCE / "scripts/package", kind], check=True)
    ending = dict(tarball=".tar.gz", image="-image.tar", windows=".zip").get(kind, "." + kind)
    return max(PACKAGES.glob("*" + ending), key=os.path.getmtime)


def eventually(condition, seconds=LIMIT):
    """Polls until the condition returns a true value, and returns it.

    Many conditions start a program, so the polls become rarer as the wait goes on.
    """
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, "the condition never held"
        time.sleep(min(0.01 + waited / 8, 0.5))
    return value


def growing(seconds):
    """Timeouts to try in turn, where one must run out on a hung step and spare the sound ones.

    A test goes on to the next only while a sound step was cut short, and then asserts on the last.
    """
    return [seconds, 5 * seconds, 25 * seconds]


def seconds_for(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def assert_quicker_than(seconds, measure, tries=5):
    """A busy machine can only add to a time, so one try within the bound shows that it is kept."""
    times = []
    while len(times) < tries and min(times, default=seconds) >= seconds:
        times.append(measure())
    assert min(times) < seconds, times


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


def undated(verdict):
    """The verdict without the times of its findings, which two first looks need not share."""
    return verdict | {"findings": [each | {"since": None} for each in verdict["findings"]]}


def fetch(url, method="GET", headers=None, timeout=LIMIT):
    """Returns (status, headers, body); the status is 0 while a server is absent or stopping."""
    request = urllib.request.Request(url, method=method, headers=headers or {})
    try:
        with NO_PROXY.open(request, timeout=timeout) as response:
            return response.status, response.headers, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.headers, error.read()
    except urllib.error.URLError as error:
        if not isinstance(error.reason, ConnectionError):
            raise
    except (ConnectionError, http.client.IncompleteRead):
        pass
    return 0, {}, b""


class Metrics:
    """A parsed scrape. Parsing fails on a malformed line, or a family or series given twice."""

    LABEL = r'([a-zA-Z_]\w*)="((?:[^"\\\n]|\\["\\n])*)"'
    SERIES = re.compile(rf"([a-zA-Z_]\w*)(?:{{((?:{LABEL},?)*)}})? (?P<value>\S+)", re.ASCII)

    def __init__(self, text):
        self.text = text
        self.series = {}
        self.types = {}
        for line in text.split("\n")[:-1]:
            if line.startswith("# TYPE "):
                name, kind = line.split()[2:]
                assert name not in self.types
                self.types[name] = kind
            elif not line.startswith("#"):
                match = self.SERIES.fullmatch(line)
                assert match, line
                labels = re.findall(self.LABEL, match[2] or "")
                key = match[1], frozenset(
                    (name, json.loads(f'"{value}"')) for name, value in labels
                )
                assert key not in self.series
                self.series[key] = float(match["value"])

    def find(self, metric, /, **labels):
        """The (labels, value) of each series that has these labels."""
        wanted = {(name, str(value)) for name, value in labels.items()}
        return [
            (dict(own), value)
            for (name, own), value in self.series.items()
            if name == metric and wanted <= own
        ]

    def __call__(self, metric, /, **labels):
        """The value of the one series with these labels, or None."""
        found = self.find(metric, **labels)
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def labels(self, metric, /, **labels):
        [(own, _)] = self.find(metric, **labels)
        return own

    def complaints(self):
        """Returns promtool's complaints about the metrics' names and format."""
        command = [tool("promtool"), "check", "metrics"]
        done = subprocess.run(command, input=self.text, capture_output=True, text=True)
        assert (done.returncode == 0) == (done.stdout + done.stderr == "")
        return done.stdout + done.stderr

    def each(self, metric, label, /, **labels):
        return {own[label]: value for own, value in self.find(metric, **labels)}


class Background:
    """A process that the test started, with its output in a file."""

    def __init__(self, command, log_file, **options):
        self.log_file = log_file
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, **options
            )

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(LIMIT)
        finally:
            self.process.kill()


class Server(Background):
    def wait_until_listening(self):
        def address():
            assert self.process.poll() is None, self.log
            return re.search(r"listening.*?(127\.0\.0\.1:\d+)", self.log)

        self.address = eventually(address)[1]

    def get(self, path, **options):
        return fetch(f"http://{self.address}{path}", **options)

    def scrape(self, query="", **options):
        status, _, body = self.get("/metrics" + query, **options)
        assert status == 200, body
        return Metrics(body.decode())

    def count(self, what):
        """How many threads ("task") or descriptors ("fd") it has."""
        return len(os.listdir(f"/proc/{self.process.pid}/{what}"))

    def state_helper(self):
        """The id of the process that does its work in the state directory."""
        own = self.process.pid

        def found():
            children = Path(f"/proc/{own}/task/{own}/children").read_text().split()
            names = {Path(f"/proc/{each}/comm").read_text(): int(each) for each in children}
            return names.get("ibmedic-state\n")

        return eventually(found)

    def wait_until_at_rest(self):
        """Every thread sleeps, so it has taken up what was sent to it, and no thread is ending."""

        def sleeps(thread, status):
            # After any signal, a read that hangs in FUSE shows as a wait for a disk.
            return "State:\tS" in status or (thread / "wchan").read_text() == "request_wait_answer"

        def look():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                threads = list(Path(f"/proc/{self.process.pid}/task").iterdir())
                texts = [(thread / "status").read_text() for thread in threads]
                if all(map(sleeps, threads, texts)):
                    return re.findall(r"ctxt_switches:\t(\d+)", "".join(texts))

        # A thread that has run between two looks has been switched out once more.
        eventually(lambda: (first := look()) and first == look())

    def connect(self):
        return socket.create_connection(self.address.split(":"), timeout=LIMIT)

    def begin_scrape(self):
        """Sends the request. Returns a function that waits for the answer."""
        connection = http.client.HTTPConnection(self.address, timeout=LIMIT)
        connection.request("GET", "/metrics")

        def answer():
            with contextlib.closing(connection):
                response = connection.getresponse()
                assert response.status == 200
                return Metrics(response.read().decode())

        return answer

    def crowd_until(self, condition, count):
        """Keeps that many silent clients connected, with a new one for each that is dropped."""
        clients = []

        def holds():
            for dropped in select.select(clients, [], [], 0)[0]:
                clients.remove(dropped)
                dropped.close()
            clients.extend(self.connect() for _ in range(count - len(clients)))
            return condition()

        try:
            eventually(holds)
        finally:
            for client in clients:
                client.close()


class Program:
    def __init__(self, directory):
        self.directory = directory
        self.root = directory / "root"
        self.state = directory / "state"
        self.config = directory / "config.yaml"
        self.root.mkdir(exist_ok=True)
        self.config.write_text("")
        self.started = []

    def configure(self, **sections):
        self.config.write_text(json.dumps(sections, indent=1, default=str))

    def command(self, *arguments):
        """Of a flag that is given twice the last counts, so a test can set each of these itself."""
        own = [
            f"--path.rootfs={self.root}",
            f"--state.dir={self.state}",
            f"--config.file={self.config}",
            PATIENT,
        ]
        return [BINARY, *own, *map(str, arguments)]

    def run(self, *arguments, code=0, wrapper=(), **options):
        done = subprocess.run(
            [*wrapper, *self.command(*arguments)],
            capture_output=True,
            text=True,
            timeout=LIMIT,
            **options,
        )
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def metrics(self, *arguments, **options):
        return Metrics(self.run("metrics", *arguments, **options).stdout)

    def check(self, *arguments, fresh=False):
        """Returns the JSON of `check`. With `fresh`, the stored history is deleted first."""
        if fresh:
            shutil.rmtree(self.state, ignore_errors=True)
        done = self.run("check", "--format=json", *arguments, code=None)
        verdict = json.loads(done.stdout or pytest.fail(done.stderr))
        assert done.returncode == STATUSES.index(verdict["status"])
        return verdict

    def findings(self, *arguments, **options):
        return [
            f"{finding['check']} {finding['subject']}" + " info" * (finding["severity"] == "info")
            for finding in self.check(*arguments, **options)["findings"]
        ]

    def capture(self, *flags):
        self.run("capture", file := self.directory / "capture.gz", *flags)
        return json.loads(gzip.decompress(file.read_bytes()))

    def replayed(self, change=None, flags=()):
        """Makes a capture, and returns the verdict of a run that is given only that file."""
        capture, file = self.capture(*flags), self.directory / "capture.gz"
        if change:
            change(capture)
            file.write_text(json.dumps(capture))
        command = [BINARY, "check", "--format=json", "--replay", file]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, timeout=LIMIT).stdout)

    def journal(self):
        return json.loads(self.run("heal", "history", "--format=json").stdout)["entries"]

    def results(self):
        return [entry["result"] for entry in self.journal()]

    def script(self, name, body):
        path = self.directory / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def start(self, command, kind=Background, **options):
        self.started.append(kind(command, self.directory / f"{len(self.started)}.log", **options))
        return self.started[-1]

    def serve(self, *arguments, **options):
        flags = ["--web.listen-address=127.0.0.1:0", "--collect.max-age=0s"]
        server = self.start(self.command("serve", *flags, *arguments), Server, **options)
        server.wait_until_listening()
        return server

    def close(self):
        """A server that does not end cleanly, as after a sanitizer's report, fails its test."""
        running = [each for each in reversed(self.started) if each.process.poll() is None]
        for each, code in [(each, each.stop()) for each in running]:
            assert code == 0 or not isinstance(each, Server), each.log
