"""From driver drift to a repair, with hooks that work on the scratch tree."""

import fcntl
import json
import os
import signal

import pytest

from harness import LIMIT, eventually, growing, is_alive, tool
from repairs import REPAIR, configure, runs


def test_a_pass_repairs_and_the_journal_says_so(ibmedic, drifted):
    configure(ibmedic, f"echo installing; {REPAIR}")
    assert "healed" in ibmedic.run("heal").stdout
    [entry] = ibmedic.journal()
    assert (entry["result"], entry["exit_code"], entry["output"]) == ("healed", 0, "installing")
    assert (entry["driver_before"], entry["driver_after"]) == (
        "vendor 23.10-2.1.3",
        "vendor 24.10-1.1.4",
    )
    assert "vendor 23.10-2.1.3 -> vendor 24.10-1.1.4" in ibmedic.run("heal", "history").stdout
    assert "Nothing to repair" in ibmedic.run("heal").stdout
    assert runs(ibmedic) == ["1"]


def test_the_hooks_interface(ibmedic, drifted):
    out = ibmedic.directory
    configure(
        ibmedic, f'cat > {out}/input; cp /proc/$$/environ {out}/env; echo "$1" > {out}/argument'
    )
    config = json.loads(ibmedic.config.read_text())
    config["healing"]["remedies"][0]["command"].append("$(reboot); *")
    ibmedic.configure(**config)
    ibmedic.run("heal", code=2, env={"TOKEN": "SECRET"})
    environment = dict(pair.split("=", 1) for pair in (out / "env").read_text().split("\0")[:-1])
    del environment["PATH"]
    assert all(name.startswith("IBMEDIC_") for name in environment)
    assert (
        environment.items()
        >= dict(
            IBMEDIC_REMEDY="reinstall",
            IBMEDIC_ATTEMPT="1",
            IBMEDIC_ROOTFS=str(ibmedic.root),
            IBMEDIC_STEP="remedy",
            IBMEDIC_FINDINGS="driver_drift:driver",
            IBMEDIC_LOADED_VERSION="23.10-2.1.3",
            IBMEDIC_EXPECT_VERSION="24.10-1.1.4.0",
        ).items()
    )
    [finding] = json.loads((out / "input").read_text())["findings"]
    assert (finding["check"], finding["observed"]) == ("driver_drift", "vendor 23.10-2.1.3")
    assert (out / "argument").read_text() == "$(reboot); *\n"


def test_off_and_dry_run_run_nothing_and_count_nothing(ibmedic, drifted):
    configure(ibmedic, REPAIR, standalone=False)
    assert "off" in ibmedic.run("heal", "--healing.mode=off").stdout
    for _ in range(2):
        said = ibmedic.run("heal", "--healing.mode=dry-run").stdout
    assert f"would run `{ibmedic.directory}/hook`" in said and "no_coordinator" in said
    assert (runs(ibmedic), ibmedic.results()) == ([], ["dry-run"])
    assert ibmedic.metrics()("ibmedic_healing_attempts_total") == 0


@pytest.mark.parametrize(
    "body, code, result, failures",
    [
        ("exit 0", 2, "failed", 1),
        (f"{REPAIR}; exit 1", 2, "failed", 1),
        ("kill -9 $$", 2, "failed", 1),
        ("exit 75", 1, "deferred", 0),
        ("exit 194", 1, "reboot_required", 0),
        (
            f"{REPAIR}; echo 1: DOWN > $IBMEDIC_ROOTFS/sys/class/infiniband/mlx5_0/ports/1/state",
            2,
            "failed",
            1,
        ),
        ('echo junk > "$IBMEDIC_ROOTFS/sys/module/mlx5_core/version"', 2, "failed", 1),
    ],
    ids=["drift-stays", "exit-1", "signal", "later", "reboot", "port-lost", "now-unknown"],
)
def test_only_exit_0_and_a_fresh_collection_make_a_success(
    ibmedic, drifted, body, code, result, failures
):
    configure(ibmedic, body)
    ibmedic.run("heal", code=code)
    assert ibmedic.results() == [result]
    assert ibmedic.metrics()("ibmedic_healing_failures_total") == failures


def test_the_finding_may_take_a_while_to_clear(ibmedic, drifted):
    # The delay is the input.
    configure(ibmedic, f"(sleep 0.5; {REPAIR}) &", verify_timeout="2m")
    ibmedic.run("heal")


def test_the_limit_holds_across_reboots_until_a_reset(ibmedic, drifted):
    configure(ibmedic, "exit 1", max_attempts=2)
    for code in (2, 2, 1, 1):
        ibmedic.run("heal", code=code)
        drifted.boot()
    assert runs(ibmedic) == ["1", "2"]
    assert (
        ibmedic.metrics()("ibmedic_healing_blocked", remedy="reinstall", reason="max_attempts") == 1
    )
    ibmedic.run("heal", "reset")
    ibmedic.run("heal", code=2)
    assert ibmedic.metrics()("ibmedic_healing_attempts_total") == 3


def test_cooldown(ibmedic, drifted):
    configure(ibmedic, "exit 1", cooldown="1h")
    ibmedic.run("heal", code=2)
    assert "blocked (cooldown)" in ibmedic.run("heal", code=1).stdout


def test_nothing_runs_until_the_reboot_that_a_hook_asked_for(ibmedic, drifted):
    configure(ibmedic, "exit 194")
    ibmedic.run("heal", code=1)
    assert "blocked (reboot_required)" in ibmedic.run("heal", code=1).stdout
    drifted.boot()
    ibmedic.run("heal", code=1)
    assert runs(ibmedic) == ["1", "2"]


def test_pause_works_even_while_the_config_is_broken(ibmedic, drifted):
    ibmedic.config.write_text("{")
    ibmedic.run("heal", "pause")
    configure(ibmedic, REPAIR)
    assert "blocked (paused)" in ibmedic.run("heal", code=1).stdout
    ibmedic.run("heal", "resume")
    ibmedic.run("heal")


def test_a_disruptive_remedy_needs_an_idle_node_and_a_limit_on_the_fleet(ibmedic, drifted):
    drifted.add_process(4711, "train.py", "/dev/infiniband/uverbs0")
    configure(ibmedic, REPAIR, standalone=False)
    said = ibmedic.run("heal", code=1).stdout
    assert "train.py (4711)" in said and "healing.standalone" in said
    configure(ibmedic, REPAIR, {"disruptive": False}, standalone=False)
    ibmedic.run("heal")


def test_unknown_and_accepted_versions_start_nothing(ibmedic, drifted):
    configure(ibmedic, REPAIR)
    assert "unknown" in ibmedic.run("heal", "--no-collector.driver", code=1).stdout
    config = json.loads(ibmedic.config.read_text())
    config["expect"]["driver"]["accept"] = ["23.10-2.1.3.1"]
    ibmedic.configure(**config)
    ibmedic.run("heal")
    assert runs(ibmedic) == []


def test_a_timeout_ends_the_whole_process_group(ibmedic, drifted):
    child = ibmedic.directory / "child"
    child.touch()
    for seconds in growing(1):
        configure(ibmedic, f"sleep 600 & echo $! > {child}; wait", {"timeout": f"{seconds}s"})
        assert f"timed out after {seconds}s" in ibmedic.run("heal", code=2).stdout
        if child.read_text():
            break
    assert not is_alive(int(child.read_text()))


def test_the_end_of_a_flood_of_output_is_kept(ibmedic, drifted):
    configure(ibmedic, r"yes filler | head -c 20000000; printf 'the \033[2Jend\377'; exit 1")
    ibmedic.run("heal", code=2)
    output = ibmedic.journal()[0]["output"]
    assert output.endswith("the  [2Jend\ufffd") and len(output) <= 4096


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"version": 1, "remedies"',
        '{"version": 1}',
        '{"version": 99, "remedies": {}, "entries": []}',
    ],
)
def test_a_damaged_or_newer_journal_blocks_and_is_kept(ibmedic, drifted, text):
    configure(ibmedic, REPAIR)
    ibmedic.state.mkdir()
    (ibmedic.state / "journal.json").write_text(text)
    assert "journal.json" in ibmedic.run("heal", code=2).stdout
    assert (runs(ibmedic), (ibmedic.state / "journal.json").read_text()) == ([], text)
    metrics = ibmedic.metrics()
    assert metrics("ibmedic_healing_blocked", reason="journal") == 1
    assert metrics("ibmedic_healing_attempts_total") is None


def test_a_hook_outlives_its_pass_and_no_second_one_starts(ibmedic, drifted):
    gate = ibmedic.directory / "gate"
    configure(ibmedic, f"until [ -e {gate} ]; do echo working; sleep 0.05; done")
    first = ibmedic.start(ibmedic.command("heal"))
    try:
        eventually(lambda: runs(ibmedic))
        assert "blocked (running)" in ibmedic.run("heal", code=1).stdout
        assert "nothing was reset" in ibmedic.run("heal", "reset", code=1).stderr
        first.process.kill()
        first.process.wait()
        assert "blocked (running)" in ibmedic.run("heal", code=1).stdout
        assert "still running" in ibmedic.run("heal", "reset", code=1).stderr
    finally:
        gate.touch()
    eventually(lambda: not is_alive(ibmedic.journal()[0]["process_id"]))
    ibmedic.run("heal", code=2)
    assert runs(ibmedic) == ["1", "2"]


def test_a_reset_waits_for_a_pass_that_is_ending(ibmedic, drifted):
    configure(ibmedic, "exit 1")
    ibmedic.run("heal", code=2)
    trace = ibmedic.directory / "trace"
    tracer = [tool("strace"), "-f", "-o", trace, "-e", "trace=fcntl"]
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    with (ibmedic.state / "heal.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        reset = ibmedic.start([*tracer, *ibmedic.command("heal", "reset")], env=environment)
        eventually(lambda: trace.exists() and "EAGAIN" in trace.read_text())
    assert reset.process.wait(LIMIT) == 0, reset.log
    assert ibmedic.results() == ["failed", "reset"]


def test_serve_asks_for_the_repair_and_scrapes_go_on(ibmedic, node):
    gate = ibmedic.directory / "gate"
    configure(
        ibmedic, f"echo SECRET; until [ -e {gate} ]; do sleep 0.05; done; {REPAIR}", hold="500ms"
    )
    server = ibmedic.serve("--collect.interval=100ms")
    assert server.scrape()("ibmedic_healing_attempts_total", remedy="reinstall") == 0
    node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    try:
        eventually(lambda: runs(ibmedic))
        metrics = eventually(lambda: (each := server.scrape())("ibmedic_healing_running") and each)
        assert metrics("ibmedic_finding", check="driver_drift", severity="warning") == 1
    finally:
        gate.touch()
    eventually(lambda: ibmedic.results() == ["healed"])
    metrics = server.scrape()
    assert (metrics("ibmedic_node_status"), metrics("ibmedic_healing_attempts_total")) == (0, 1)
    assert "SECRET" not in metrics.text + server.log


def test_serve_waits_for_the_hold(ibmedic, drifted):
    configure(ibmedic, REPAIR, hold="1h")
    server = ibmedic.serve()
    for _ in range(5):
        assert server.scrape()("ibmedic_healing_blocked", reason="hold") == 1
    assert ibmedic.results() == []


def test_serve_passes_its_mode_on(ibmedic, drifted):
    configure(ibmedic, REPAIR)
    ibmedic.serve("--healing.mode=dry-run")
    assert eventually(ibmedic.results) == ["dry-run"]
    assert runs(ibmedic) == []


def test_remedies_that_come_with_a_reload_ask_for_a_restart(ibmedic, drifted):
    server = ibmedic.serve()
    configure(ibmedic, REPAIR)
    os.kill(server.process.pid, signal.SIGHUP)
    eventually(lambda: server.scrape()("ibmedic_healing_blocked", reason="launcher"))
    assert "restart it" in server.log and runs(ibmedic) == []
