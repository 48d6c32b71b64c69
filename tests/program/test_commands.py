"""status, check, ack and capture, as a person and a scheduler use them."""

import errno
import gzip
import json
import os
import pty
import re
import socket
import subprocess

import pytest

from harness import BINARY, LIMIT, SOURCE, free_port, growing, tool, undated
from hosts import catalog
from mirror import HANG, mounted

PATIENT_DEADLINE = "--deadline=2m"


@pytest.fixture
def sick(ibmedic, big_node):
    """One critical finding, and one warning."""
    big_node.cards[3].port.down()
    big_node.cards[5].set_temperature(104)
    return big_node


def test_status_is_aligned_and_plain_in_a_pipe(ibmedic, sick):
    lines = ibmedic.run("status").stdout.splitlines()
    assert lines[0] == "CRITICAL: port_down: mlx5_3:1 is down. (and 1 more)"
    table = lines[2:11]
    assert table[4].split()[:4] == ["mlx5_3:1", "InfiniBand", "DOWN", "(Polling)"]
    assert {row.index("28.41.1000") for row in table[1:]} == {table[0].index("FIRMWARE")}
    assert "\033" not in "".join(lines)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_status_has_colour_on_a_terminal_and_host_text_has_none(ibmedic, sick, no_color):
    sick.write(f"{sick.cards[0].path}/fw_ver", "\033]0;owned\007")
    ours, theirs = pty.openpty()
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run(ibmedic.command("status"), stdout=theirs, env=environment, check=True)
    text = os.read(ours, 65536)
    assert (b"\033[1;31mCRITICAL" in text) == (not no_color)
    assert b"\033]" not in text


def test_watch_shows_traffic_and_ends_with_its_reader(ibmedic, node):
    watch = subprocess.Popen(
        ibmedic.command("status", "--watch=200ms"), stdout=subprocess.PIPE, text=True
    )
    for line in watch.stdout:
        if rates := re.search(r"NDR\) +([\d.]+) +([\d.]+)  ", line):
            if float(rates[1]) > 0:
                break
            node.cards[0].port.count(port_xmit_data=10**9)
    assert float(rates[2]) == 0
    watch.stdout.close()
    assert watch.wait(LIMIT) == 0


def test_fail_on_picks_the_checks_that_set_the_exit_code(ibmedic, sick):
    ibmedic.run("check", code=2)
    ibmedic.run("check", "--fail-on=overheating,link_errors", code=1)
    done = ibmedic.run("check", "--fail-on", "link_errors", "--format=json")
    assert json.loads(done.stdout)["status"] == "critical"
    assert '"port_down"?' in ibmedic.run("check", "--fail-on=port_dwn", code=3).stderr


def test_the_npd_format(ibmedic, node):
    assert ibmedic.run("check", "--format=npd").stdout.count("\n") == 1
    node.cards[0].port.set(state="2: INIT")
    line = ibmedic.run("check", "--format=npd", code=1).stdout
    assert line.startswith("no_subnet_manager: mlx5_0:1") and len(line) <= 81
    node.cards[0].port.set(state="garbage")
    ibmedic.run("check", "--format=npd", code=2)
    ibmedic.run("check", "--format=npd", "--no-such-flag", code=2)


def test_severity_and_enabled_are_the_operators(ibmedic, sick):
    ibmedic.configure(checks={"port_down": {"severity": "info"}, "overheating": {"enabled": False}})
    assert ibmedic.findings() == ["port_down mlx5_3:1 info"]


class TestARunningExportersVerdict:
    def test_it_is_fresh_and_the_same_as_a_local_one(self, ibmedic, big_node):
        source = f"--from={ibmedic.serve().address}", PATIENT_DEADLINE
        ibmedic.run("check", *source)
        big_node.cards[3].port.down()
        assert undated(ibmedic.check(*source)) == undated(ibmedic.check())
        ibmedic.run("check", *source, "--fail-on=link_errors")

    def test_the_nhc_snippet_dies_only_on_a_critical_fault_of_this_node(self, ibmedic, node):
        snippet = (SOURCE / "deploy/slurm/ibmedic.nhc").read_text()
        snippet = snippet.replace(":10315", ibmedic.serve().address)
        script = f'PATH={BINARY.parent}; die() {{ echo "$2"; }}\n{snippet}\n'
        script += f"check_ibmedic {PATIENT_DEADLINE}"
        for state in ("4: ACTIVE", "junk"):
            node.cards[0].port.set(state=state)
            assert subprocess.check_output([tool("bash"), "-c", script]) == b""
        node.cards[0].port.down()
        done = subprocess.run([tool("bash"), "-c", script], capture_output=True, text=True)
        assert done.returncode == 1 and done.stdout.startswith("check_ibmedic: CRITICAL: port_down")

    def test_none_is_unknown_whatever_fail_on_says(self, ibmedic, node):
        done = ibmedic.run("check", f"--from=:{free_port()}", "--fail-on=port_down", code=3)
        assert done.stdout.startswith("UNKNOWN: exporter")

    def test_a_silent_one_is_given_up_at_the_deadline(self, ibmedic, node):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            source = f"--from=http://127.0.0.1:{silent.getsockname()[1]}"
            ibmedic.run("check", source, "--deadline=200ms", code=3)

    def test_a_wait_does_not_take_a_booting_node_for_healthy(self, ibmedic, node):
        node.boot(seconds_ago=10)
        node.cards[0].port.down()
        source = f"--from={ibmedic.serve().address}", PATIENT_DEADLINE
        ibmedic.run("check", *source)
        ibmedic.run("check", *source, "--wait=50ms", code=3)


def test_the_status_route_has_the_snapshot_and_no_secret(ibmedic, node):
    node.add_extension("error", 14)
    hook = ibmedic.script("hook", "echo SECRET; exit 1")
    remedy = {"name": "r", "checks": ["extension_failed"], "command": [hook, "SECRET"]}
    ibmedic.configure(healing={"mode": "enforce", "standalone": True, "remedies": [remedy]})
    ibmedic.run("heal", code=2)
    _, headers, body = ibmedic.serve().get("/api/v1/status")
    status = json.loads(body)
    assert headers["Content-Type"] == "application/json" and b"SECRET" not in body
    assert status["snapshot"]["devices"][0]["ports"][0]["rate_gbps"] == 400
    assert status["healing"]["history"][0]["result"] == "failed"
    assert "is blocked (cooldown)" in ibmedic.run("status").stdout
    assert "SECRET" not in json.dumps(ibmedic.capture())


class TestAck:
    def test_a_cable_pulled_on_purpose_is_retired_until_it_is_used_again(self, ibmedic, big_node):
        port = big_node.cards[3].port
        ibmedic.check()
        port.down()
        ibmedic.run("ack", "mlx5_3:1")
        big_node.boot()
        assert ibmedic.findings() == []
        port.up()
        ibmedic.check()
        port.down()
        assert ibmedic.findings() == ["port_down mlx5_3:1"]

    def test_it_does_not_overrule_the_config(self, ibmedic, sick):
        ibmedic.configure(expect={"ports": 8})
        assert "port_down stays" in ibmedic.run("ack", "mlx5_3:1").stdout

    def test_a_card_taken_out_and_a_stopped_counter(self, ibmedic, big_node):
        ibmedic.check()
        big_node.cards[7].pull()
        big_node.cards[0].port.count(VL15_dropped=65535)
        ibmedic.run("ack", "0000:18:00.0")
        ibmedic.run("ack", "mlx5_0")
        assert ibmedic.findings() == ["counter_saturated mlx5_0:1 info"]

    def test_a_wrong_subject(self, ibmedic, node):
        assert '"mlx5_0:1"?' in ibmedic.run("ack", "mlx5_0:7", code=3).stderr


class TestCapture:
    def test_it_brings_its_config_and_history_along(self, ibmedic, node):
        ibmedic.configure(expect={"rate_gbps": 800})
        ibmedic.check()
        node.cards[0].port.count(link_downed=3)
        assert len(ibmedic.replayed()["findings"]) == 2
        assert undated(ibmedic.replayed()) == undated(ibmedic.check())

    def test_a_replay_gives_the_same_metrics_with_odd_bytes_too(self, ibmedic, node):
        node.write(f"{node.cards[0].path}/board_id", b"100%41 \xff\xfe\n")
        node.write(f"{node.cards[0].port.path}/hw_counters/odd\udcff", 7)
        ibmedic.run("capture", file := ibmedic.directory / "c.gz")

        def of_node(*flags):
            series = ibmedic.metrics(*flags).series
            return {key: value for key, value in series.items() if key[0].startswith("ib_")}

        live = of_node()
        node.remove("/sys")
        assert of_node(f"--replay={file}") == live

    def test_failed_and_hung_reads_are_replayed(self, ibmedic):
        catalog.eight_cards(ibmedic.directory / "source", 3)
        ibmedic.root.rmdir()
        with mounted(ibmedic.directory / "source", ibmedic.root) as mirror:
            faults = {"*/mlx5_1/ports/1/state": HANG, "*/mlx5_2/ports/1/state": errno.EIO}
            mirror.set_faults(faults)
            for seconds in growing(3):
                timeout = f"--collect.timeout={seconds}s"
                live = ibmedic.check(timeout, fresh=True)
                replayed = ibmedic.replayed(flags=[timeout])
                # A sound read that was cut short leaves one of the two with less to say.
                if len(live["findings"]) == 1 and replayed["checks"] == live["checks"]:
                    break
            assert [finding["subject"] for finding in live["findings"]] == ["mlx5_1"]
            assert (replayed["findings"], replayed["checks"]) == (live["findings"], live["checks"])

    def test_a_replay_writes_nothing_and_repairs_nothing(self, ibmedic, node):
        ran = ibmedic.directory / "ran"
        remedy = {"name": "r", "checks": ["driver_drift"], "command": ["/usr/bin/touch", str(ran)]}
        healing = {"mode": "enforce", "hold": "0s", "standalone": True, "remedies": [remedy]}
        ibmedic.configure(expect={"driver": {"version": "99.1"}}, healing=healing)
        capture = ibmedic.capture()
        capture["config"] = ibmedic.config.read_text()
        capture["recording"]["answers"]["read /../../escape"] = {"text": "x"}
        (file := ibmedic.directory / "c.json").write_text(json.dumps(capture))

        trace = ibmedic.directory / "trace"
        wrapper = [tool("strace"), "-f", "-o", trace, "-e", "trace=%file"]
        environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
        ibmedic.run("check", f"--replay={file}", code=1, wrapper=wrapper, env=environment)
        calls = re.sub(r".*/tsan\.rodata\..*", "", trace.read_text())  # TSan's own scratch file
        assert not re.search("O_CREAT|O_WRONLY|mkdir|rename|escape|infiniband", calls)
        for command in (["heal"], ["ack", "mlx5_0:1"], ["capture", "-"]):
            ibmedic.run(*command, f"--replay={file}", code=3)
        metrics = ibmedic.serve(f"--replay={file}").scrape()
        assert metrics("ibmedic_finding") and metrics("ibmedic_healing_mode", mode="off")
        assert not ran.exists() and not ibmedic.state.exists()

    @pytest.mark.parametrize(
        "content, cause",
        [
            (b"", "line 1"),
            (gzip.compress(b'{"version": 1}')[:-6], "c.gz"),
            (gzip.compress(b'{"version": 2}'), "newer ibmedic"),
            (gzip.compress(b'{"version": 1}'), "recording is missing"),
            (gzip.compress(b" " * 70_000_000, 1), "c.gz"),
        ],
        ids=["empty", "cut short", "newer", "hollow", "huge"],
    )
    def test_a_bad_one_is_refused(self, ibmedic, content, cause):
        (file := ibmedic.directory / "c.gz").write_bytes(content)
        assert cause in ibmedic.run("check", f"--replay={file}", code=3).stderr


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("ch", ["check"]),
        ("heal h", ["history"]),
        ("check --fo", ["--format"]),
        ("check --format = n", ["npd"]),
        ("heal history --format j", ["json"]),
        ("check --fail-on link_f", ["link_flapping"]),
        ("status --no-collector.ip", ["--no-collector.ipoib"]),
    ],
)
def test_bash_completion(typed, offered):
    script = f"""source {SOURCE}/deploy/ibmedic.bash; COMP_WORDS=(ibmedic {typed})
        COMP_CWORD={len(typed.split())}; _ibmedic; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered


def test_the_man_page_renders_without_a_warning():
    command = [tool("groff"), "-man", "-Tascii", "-ww", "-P-cbu", SOURCE / "deploy/ibmedic.8"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == "" and "--fail-on" in done.stdout


def test_the_stacks_own_daemons_do_not_keep_the_probe_away(ibmedic, node):
    for number, name in enumerate(["ibacm", "srp_daemon"], 700):
        node.add_process(number, name, "/dev/infiniband/uverbs0")
    # On a made-up tree, the step after the one that looks for users is the first to fail.
    assert "sysfs is not this kernel's" in ibmedic.run("probe", code=3).stdout
    node.add_process(710, "train.py", "/dev/infiniband/uverbs0")
    assert "in use by train.py (710);" in ibmedic.run("probe", code=3).stdout
