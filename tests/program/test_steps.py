"""Each step that changes the node passes the gates, however late it runs and whatever broke before."""

import json
import os
import signal
import time

import pytest

from harness import LIMIT, eventually, is_alive, tool
from repairs import REPAIR, attempts, blocked_by, configure, runs, step

CARD = "/dev/infiniband/uverbs0"
PORT = "$IBMEDIC_ROOTFS/sys/class/infiniband/mlx5_0/ports/1/state"


def heal_slowly(ibmedic, *injection):
    """Starts a pass in which strace holds up some system calls. Their length is the input."""
    trace = [tool("strace"), "-o", ibmedic.directory / "trace", *injection]
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    return ibmedic.start([*trace, *ibmedic.command("heal")], env=environment)


def intrude(ibmedic, node, reason):
    if reason == "busy":
        node.add_process(4711, "train.py", CARD)
    if reason == "paused":
        ibmedic.run("heal", "pause")


@pytest.mark.parametrize("reason", ["busy", "paused", "slow_reads"])
def test_what_begins_while_a_read_hangs_stops_the_hook(ibmedic, drifted, reason):
    configure(ibmedic, REPAIR)
    drifted.add_process(20, "sshd", "/dev/null")
    slow = ["-P", drifted.path("/proc/20/fd"), "-e", "inject=getdents64:delay_exit=600ms"]
    heal = heal_slowly(ibmedic, *slow)
    eventually(lambda: "Running reinstall" in heal.log)
    intrude(ibmedic, drifted, reason)
    assert heal.process.wait(LIMIT) == 1 and f"blocked ({reason})" in heal.log
    assert (runs(ibmedic), ibmedic.results()) == ([], [])


def test_a_job_that_starts_while_the_journal_is_written_costs_no_attempt(ibmedic, drifted):
    configure(ibmedic, REPAIR)
    journal = ["-P", ibmedic.state / "journal.json"]
    heal = heal_slowly(ibmedic, *journal, "-e", "inject=close:signal=STOP:when=1")
    # The file is closed after its rename, so the attempt is on disk and its hook has not started.
    eventually(lambda: ibmedic.results() == ["running"])
    intrude(ibmedic, drifted, "busy")
    waited = eventually(lambda: seconds_since_start(ibmedic) > 1)
    with open(f"/proc/{heal.process.pid}/task/{heal.process.pid}/children") as children:
        os.kill(int(children.read().split()[0]), signal.SIGCONT)
    assert waited and heal.process.wait(LIMIT) == 1 and "blocked (busy)" in heal.log
    assert (runs(ibmedic), attempts(ibmedic)["reinstall"]["attempts"]) == ([], 0)


def seconds_since_start(ibmedic):
    return time.time() - (ibmedic.state / "journal.json").stat().st_mtime


def die_in(ibmedic, name):
    """A step's body that waits to be killed the first time, and does nothing after that."""
    return f"mkdir {ibmedic.directory}/{name}-began 2>/dev/null && exec sleep 600; exit 0"


def kill_pass_in(ibmedic, name):
    heal = ibmedic.start(ibmedic.command("heal"))
    eventually((ibmedic.directory / f"{name}-began").exists)
    heal.process.kill()
    heal.process.wait()
    os.killpg(process := ibmedic.journal()[-1]["process_id"], signal.SIGKILL)
    eventually(lambda: not is_alive(process))


def heal_when_alone(ibmedic):
    """What supervised the killed step takes a moment to notice."""
    return eventually(
        lambda: (said := ibmedic.run("heal", code=None).stdout)
        and not said.startswith(("reinstall is blocked (running)", "Healing is blocked (running)"))
        and said
    )


def test_a_rollback_that_is_left_over_from_before_a_reboot_waits_for_the_gates(ibmedic, drifted):
    steps = {
        "rollback": step(ibmedic, "rollback", die_in(ibmedic, "rollback")),
        "after": step(ibmedic, "after"),
    }
    configure(ibmedic, "exit 1", steps, max_attempts=1)
    kill_pass_in(ibmedic, "rollback")
    drifted.boot()
    ibmedic.run("heal", "pause")
    drifted.add_process(4711, "train.py", CARD)
    drifted.add_process(900, "apt-get", "/var/lib/dpkg/lock")
    heal_when_alone(ibmedic)
    assert blocked_by(ibmedic) == {"running", "paused", "busy", "package_manager"}
    explained = ibmedic.run("heal", "explain").stdout
    assert "has not ended" in explained and "train.py (4711)" in explained

    ibmedic.run("heal", "resume")
    drifted.remove("/proc/900")
    assert blocked_by(ibmedic) == {"running", "busy"}
    drifted.remove("/proc/4711")
    ibmedic.run("heal", code=1)
    assert runs(ibmedic) == ["1", "rollback", "rollback", "after"]
    assert ibmedic.results() == ["failed"]


def test_a_rollback_does_not_run_beside_a_job_that_began_during_the_hook(ibmedic, drifted):
    job = f"cd $IBMEDIC_ROOTFS/proc; mkdir -p 4711/fd; echo x >4711/comm; ln -s {CARD} 4711/fd/3"
    steps = {"rollback": step(ibmedic, "rollback"), "after": step(ibmedic, "after")}
    configure(ibmedic, f"{job}; exit 1", steps, max_attempts=1)
    assert "blocked (busy)" in ibmedic.run("heal", code=1).stdout and runs(ibmedic) == ["1"]
    drifted.remove("/proc/4711")
    ibmedic.run("heal", code=1)
    assert (runs(ibmedic), ibmedic.results()) == (["1", "rollback", "after"], ["failed"])


def test_after_steps_run_at_most_twice_when_the_hook_fills_the_disk(ibmedic, drifted):
    ibmedic.state.mkdir()
    fill = f"cat /dev/zero >{ibmedic.state}/filler; {REPAIR}"
    configure(ibmedic, fill, {"after": step(ibmedic, "after")})
    script = """mount -t tmpfs -o size=8m none "$0" || exit 77
        for pass in 1 2 3 4; do "$@" heal; done; rm "$0/filler"; "$@" heal; "$@" heal
        "$@" heal history"""
    wrapper = [tool("unshare"), "--mount", "--map-root-user", "sh", "-c", script, ibmedic.state]
    done = ibmedic.run(wrapper=wrapper, code=None)
    if done.returncode == 77 or "unshare:" in done.stderr:
        pytest.skip("this machine refuses a tmpfs mount")
    assert runs(ibmedic) == ["1", "after", "after"]
    assert done.stdout.count("blocked (journal)") == 3 and "healed  reinstall" in done.stdout


def killed_before_its_after_step(ibmedic):
    steps = {"after": step(ibmedic, "after")}
    configure(ibmedic, f"{REPAIR}; {die_in(ibmedic, 'hook')}", steps)
    kill_pass_in(ibmedic, "hook")


def test_a_dry_run_after_a_killed_pass_changes_nothing(ibmedic, drifted):
    killed_before_its_after_step(ibmedic)
    stored = {
        name: (ibmedic.state / name).read_text() for name in ("journal.json", "incidents.json")
    }
    ibmedic.run("heal", "--healing.mode=dry-run", code=1)
    assert stored == {name: (ibmedic.state / name).read_text() for name in stored}
    assert "healed" in heal_when_alone(ibmedic) and runs(ibmedic) == ["1", "after"]


@pytest.mark.parametrize("name", ["reinstall", "another"])
def test_an_attempt_whose_after_steps_have_left_the_config_fails(ibmedic, drifted, name):
    killed_before_its_after_step(ibmedic)
    configure(ibmedic, REPAIR, {"name": name})
    assert "were not run" in heal_when_alone(ibmedic)
    assert (runs(ibmedic), ibmedic.results()) == (["1"], ["failed"])


def test_a_deferred_attempt_says_what_it_has_left_broken(ibmedic, drifted):
    configure(ibmedic, f"echo 1: DOWN >{PORT}; exit 75")
    assert "was up before and is not now" in ibmedic.run("heal", code=1).stdout
    assert ibmedic.results() == ["deferred"]


def test_a_probe_that_finds_the_port_in_use_is_no_pass(ibmedic, drifted):
    drifted.add_process(4711, "train.py", CARD)
    configure(ibmedic, REPAIR, {"disruptive": False, "probe": True})
    assert "is in use by train.py" in ibmedic.run("heal", code=2).stdout
    assert ibmedic.results() == ["failed"]


def test_the_probe_gets_the_collectors_flags_and_no_relative_path(ibmedic, drifted):
    configure(ibmedic, REPAIR, {"probe": True})
    config = ibmedic.config.rename(ibmedic.directory / "collector.yaml")
    flags = ["--config.file=collector.yaml", "--no-collector.mad"]
    ibmedic.config.touch()
    said = ibmedic.run("heal", "--dry-run", *flags, cwd=ibmedic.directory).stdout
    [probe] = [line for line in said.splitlines() if line.endswith("to verify")]
    assert f"--config.file={config} " in probe and probe.count("--config.file") == 1
    assert "--no-collector.mad" in probe


def test_a_node_without_an_uptime_is_not_repaired(ibmedic, drifted):
    configure(ibmedic, REPAIR)
    drifted.remove("/proc/uptime")
    assert blocked_by(ibmedic) == {"boot_grace"}


def test_the_journal_stays_small_with_20000_mounts_and_a_lost_one_is_noticed(ibmedic, drifted):
    mounts = "\n".join(f"server:/{index} /home/{index} nfs rw 0 0" for index in range(20000))
    drifted.append("/proc/1/mounts", mounts)
    settings = dict(allow=["volatile_state", "network_mount"], max_attempts=9)

    def failed_repair():
        """On a busy machine so many mounts can take too long to read, which costs no attempt."""
        done = ibmedic.run("heal", code=None)
        if "blocked (slow_reads)" in done.stdout:
            return None
        assert done.returncode == 2, done.stdout + done.stderr
        return done.stdout

    configure(ibmedic, "exit 1", **settings)
    for _ in range(2):
        eventually(failed_repair)
    configure(ibmedic, f"{REPAIR}; sed -i /9999/d $IBMEDIC_ROOTFS/proc/1/mounts", **settings)
    assert "20000 network mounts were there before" in eventually(failed_repair)
    assert max(len(json.dumps(entry)) for entry in ibmedic.journal()) < 8192
    assert (ibmedic.state / "journal.json").stat().st_size < 32768


def test_a_hold_is_for_one_subject_and_outlasts_a_restart(ibmedic, big_node):
    configure(ibmedic, "exit 1", {"checks": ["port_down"]}, hold="1h")
    first, second = (card.port for card in big_node.cards[:2])
    first.down()
    server = ibmedic.serve()
    server.scrape()
    server.stop()

    def let_an_hour_pass():
        incidents = json.loads((ibmedic.state / "incidents.json").read_text())
        for incident in incidents["subjects"].values():
            for spell in incident["spells"].values():
                spell["since"]["steady_ms"] -= 3_600_000
        (ibmedic.state / "incidents.json").write_text(json.dumps(incidents))

    let_an_hour_pass()
    second.down()
    first.up()
    server = ibmedic.serve()
    assert server.scrape()("ibmedic_healing_blocked", reason="hold") == 1
    server.stop()
    assert runs(ibmedic) == []

    let_an_hour_pass()
    ibmedic.serve()
    eventually(lambda: ibmedic.results() == ["failed"])
