"""Past a limit of docs/limits.md there is a clear refusal, under a cap on memory and on time."""

import gzip
import json
import re
import subprocess

import pytest

from harness import BINARY, LIMIT, Metrics, is_sanitized, tool
from hosts.node import status_text

DEVICES = "/sys/class/infiniband"


def capped():
    """The cap is on processor time, which a busy machine does not use up.

    A sanitizer reserves terabytes of addresses, so its build gets no cap on memory.
    """
    return [tool("prlimit"), *(["--cpu=100"] if is_sanitized() else ["--cpu=10", "--as=512000000"])]


def replay(ibmedic, text, command):
    file = ibmedic.directory / "changed.gz"
    file.write_bytes(gzip.compress(text.encode(), 1))
    command = [*capped(), BINARY, command, "--replay", file]
    return subprocess.run(command, capture_output=True, text=True, timeout=LIMIT)


def replay_with(ibmedic, answers):
    """The metrics and the log of a replay in which the node has answered so."""
    capture = ibmedic.capture() | {"timeout_ms": 10_000}
    capture["recording"]["answers"] |= {key: {"text": text} for key, text in answers.items()}
    done = replay(ibmedic, json.dumps(capture), "metrics")
    assert done.returncode == 0, done.stderr
    return Metrics(done.stdout), done.stderr


def empty_entries(count):
    return "{" + ",".join(f'"{number}":{{}}' for number in range(count)) + "}"


CAPTURES = {
    "more than the limit of 1000000 values": lambda: "[" + "{}," * 20_000_000 + "{}]",
    "nested deeper than 32 levels": lambda: "[" * 1_000_000,
    "unpacks to more than the limit of 64 MiB": lambda: " " * 2**26 + "{}",
    "more than the limit of 48 MiB": lambda: empty_entries(100_000),
}


@pytest.mark.parametrize("refusal", CAPTURES)
def test_a_small_capture_that_unpacks_to_too_much_is_refused(ibmedic, node, refusal):
    capture = ibmedic.capture()
    capture["history"]["ports"] = "HERE"
    text = json.dumps(capture).replace('"HERE"', CAPTURES[refusal]())
    done = replay(ibmedic, text, "check")
    assert (done.returncode, done.stdout) == (3, "")
    assert re.fullmatch(f"ibmedic: .*changed.gz is not a capture .*{refusal}\n", done.stderr)


def test_too_much_in_one_answer_costs_only_that_answer(ibmedic, big_node):
    metrics, log = replay_with(
        ibmedic,
        {
            f"read {DEVICES}/mlx5_0/ports/1/rate": "a " * 2049,
            f"list {DEVICES}/mlx5_1/ports": "/" * 65536,
            f"list {DEVICES}/mlx5_2/ports": "/".join(map(str, range(1, 4098))),
            f"read {DEVICES}/mlx5_2/ports/2/state": "1: DOWN",
            "read /proc/1/net/fib_trie": "a " * 5_000_000,
        },
    )
    assert "mlx5_0/ports/1/rate: larger than the limit of 4 KiB" in log
    assert "mlx5_1/ports: more than 65536 entries" in log
    assert "mlx5_2: with its 4097 ports, the node has more than the limit of 4096" in log
    assert "fib_trie: its record is larger than the limit of 8 MiB" in log
    rates = metrics.each("ib_port_rate_bytes_per_second", "device")
    assert set(rates) == {f"mlx5_{number}" for number in range(2, 8)}


def test_too_many_devices_are_unknown_until_the_filter_leaves_some_out(ibmedic, node):
    for number in range(4096):
        node.mkdir(f"{DEVICES}/other{number}")
    said = ibmedic.run("check", code=3, wrapper=capped()).stdout
    flag = re.search(r"4097 devices are more than the limit of 4096; .* (--\S+)", said)[1]
    ibmedic.run("check", f"{flag}=^other", wrapper=capped())


@pytest.mark.parametrize(
    "text, refusal",
    [
        ("#" * 2**20 + "\n", "larger than the limit of 1024 KiB"),
        ("expect: " + "[" * 100_000, "16 levels"),
        (
            "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)).replace(
                "*a0", "x"
            ),
            "more than 50000 values",
        ),
    ],
    ids=["size", "depth", "aliases"],
)
def test_a_config_past_a_limit_is_refused(ibmedic, text, refusal):
    ibmedic.config.write_text(text)
    said = ibmedic.run("config", code=3, wrapper=capped()).stderr
    assert "config.yaml" in said and refusal in said


def test_a_status_file_that_is_full_of_keys_is_read(ibmedic, node):
    [report] = json.loads(status_text("error", 14))
    report["status"] |= {f"{number:05x}": 0 for number in range(100_000)}
    text = json.dumps([report], separators=(",", ":"))
    node.write(f"{node.add_extension()}/status/0.status", text)
    assert ibmedic.metrics(wrapper=capped())("ib_extension_code") == 14


def test_a_capture_with_the_answers_of_800_ports_is_replayed(ibmedic, node):
    counters = {f"read {DEVICES}/other/ports/1/counters/{n:06}": "0" for n in range(100_000)}
    metrics, _ = replay_with(ibmedic, counters)
    assert metrics("ib_port_rate_bytes_per_second") == 50e9
