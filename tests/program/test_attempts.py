"""The steps of one attempt, what it is judged against, and what outlasts a crash or a reboot."""

import os
import random
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import eventually, is_alive, seconds_for, threads_of_tsan, tool
from hosts.catalog import RELEASE
from repairs import (
    REPAIR,
    attempts,
    blocked_by,
    configure,
    let_an_hour_pass,
    runs,
    step,
    stored_entries,
)

MOUNT = "10.1.0.1@o2ib:/fs /scratch lustre rw 0 0"
SENTINEL = "/var/run/reboot-required"


def with_steps(ibmedic, body, before="", after="", **settings):
    steps = {
        "before": step(ibmedic, "before", before),
        "rollback": step(ibmedic, "rollback"),
        "after": [step(ibmedic, "after", after), step(ibmedic, "last")],
    }
    configure(ibmedic, body, steps, **settings)


@pytest.mark.parametrize(
    "before, body, after, order, result",
    [
        ("", REPAIR, "", "before 1 after last", "healed"),
        ("", "exit 1", "", "before 1 rollback after last", "failed"),
        ("", "exit 75", "", "before 1 after last", "deferred"),
        ("", "exit 194", "", "before 1 after last", "reboot_required"),
        ("exit 1", REPAIR, "", "before after last", "failed"),
        ("exit 75", REPAIR, "", "before after last", "blocked"),
        ("", REPAIR, "exit 1", "before 1 after last", "failed"),
        (REPAIR, "exit 1", "", "before after last", "blocked"),
    ],
)
def test_the_order_of_steps(ibmedic, drifted, before, body, after, order, result):
    with_steps(ibmedic, body, before, after)
    ibmedic.run("heal", code=None)
    assert (runs(ibmedic), ibmedic.results()) == (order.split(), [result])
    assert attempts(ibmedic)["reinstall"]["attempts"] == (result != "blocked")


def test_a_dry_run_shows_every_step_and_runs_none(ibmedic, drifted):
    drifted.append("/proc/1/mounts", MOUNT)
    with_steps(ibmedic, REPAIR, mode="dry-run")
    lines = ibmedic.run("heal").stdout.splitlines()
    names = [line.split("`")[1].rsplit("/")[-1] for line in lines[:5]]
    assert names == ["before", "hook", "rollback", "after", "last"]
    assert "(storage), unless a before-step ends this" in lines[5]
    assert runs(ibmedic) == [] and attempts(ibmedic)["reinstall"]["attempts"] == 0


@pytest.fixture
def lustre(drifted):
    drifted.append("/proc/1/mounts", MOUNT)
    drifted.mkdir("/sys/module/ko2iblnd")
    drifted.mkdir("/sys/module/nvidia_peermem")
    return drifted


UNMOUNT = "cd $IBMEDIC_ROOTFS; sed -i /lustre/d proc/1/mounts"
UNLOAD = f"{UNMOUNT}; rmdir sys/module/ko2iblnd sys/module/nvidia_peermem"
BRING_BACK = {
    "/scratch": f"echo '{MOUNT}' >> proc/1/mounts",
    "ko2iblnd": "mkdir sys/module/ko2iblnd",
    "nvidia_peermem": "mkdir sys/module/nvidia_peermem",
}


def test_lustre_blocks_until_a_before_step_has_removed_all_of_it(ibmedic, lustre):
    with_steps(ibmedic, REPAIR, UNMOUNT, cooldown="1h")
    assert "ko2iblnd is loaded" in ibmedic.run("heal", code=1).stdout
    assert (runs(ibmedic), ibmedic.results()) == (["before", "after", "last"], ["blocked"])
    # The steps are not repeated at every pass.
    assert blocked_by(ibmedic) == {"cooldown"}


@pytest.mark.parametrize("forgotten", [None, *BRING_BACK])
def test_what_is_not_back_afterwards_fails_the_repair(ibmedic, lustre, forgotten):
    after = "; ".join(
        ["cd $IBMEDIC_ROOTFS", *(line for name, line in BRING_BACK.items() if name != forgotten)]
    )
    with_steps(ibmedic, REPAIR, UNLOAD, after)
    said = ibmedic.run("heal", code=2 if forgotten else 0).stdout
    assert (f"{forgotten} was" if forgotten else "healed") in said


def test_the_retry_after_a_broken_install_is_judged_against_the_first_attempts_ports(
    ibmedic, big_node
):
    big_node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    both = {"checks": ["driver_drift", "driver_missing"]}
    configure(ibmedic, "exit 1", both)
    ibmedic.run("heal", code=2)
    subprocess.run(["cp", "-a", ibmedic.root, whole := ibmedic.directory / "whole"], check=True)
    big_node.driver.uninstall()
    big_node.driver.unload()
    big_node.remove("/sys/class/infiniband")
    for added in big_node.cards:
        big_node.remove(f"{added.pci_path}/infiniband")
        big_node.remove(f"{added.pci_path}/driver")
    assert "driver_missing driver" in ibmedic.findings()

    one_port = "$IBMEDIC_ROOTFS/sys/class/infiniband/mlx5_5/ports/1/state"
    configure(ibmedic, f"cp -aT {whole} $IBMEDIC_ROOTFS; {REPAIR}; echo 1: DOWN > {one_port}", both)
    assert f"port {big_node.cards[5].address}/1 was up before" in ibmedic.run("heal", code=2).stdout


def test_a_repair_that_brings_a_new_critical_finding_has_failed(ibmedic, drifted):
    pkey = "$IBMEDIC_ROOTFS/sys/class/infiniband/mlx5_0/ports/1/pkeys/0"
    configure(ibmedic, f"{REPAIR}; echo 0x8002 > {pkey}", expect={"pkeys": ["0xffff"]})
    assert "pkey_missing is new" in ibmedic.run("heal", code=2).stdout


def test_a_repair_that_every_boot_undoes_stops_at_the_limit(ibmedic, node):
    configure(ibmedic, REPAIR)
    for _ in range(5):
        node.boot()
        node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
        said = ibmedic.run("heal", code=None).stdout
    assert ibmedic.results() == ["healed"] * 3 and "a person is needed" in said


def test_remedies_escalate_in_the_configs_order(ibmedic, drifted):
    remedies = [
        {"name": name, "checks": ["driver_drift"], "command": step(ibmedic, name)}
        for name in ("gentle", "rough")
    ]
    configure(ibmedic, "", remedies=remedies, max_attempts=2)
    for code in (2, 2, 2, 2, 1):
        ibmedic.run("heal", code=code)
    assert runs(ibmedic) == ["gentle", "gentle", "rough", "rough"]


def test_serve_gives_the_attempts_back_after_a_healthy_spell(ibmedic, drifted):
    configure(ibmedic, REPAIR, max_attempts=1, rearm_after="1s")
    server = ibmedic.serve("--collect.interval=100ms")
    eventually(lambda: ibmedic.results() == ["healed", "reset"])
    assert server.scrape()("ibmedic_healing_attempts_left") == 1


def test_the_sentinel_waits_until_the_next_kernel_has_the_driver(ibmedic, drifted):
    newer = "5.15.0-1080-generic"
    drifted.mkdir("/run")
    drifted.raw_link("/var/run", "/run")
    drifted.driver.install(None, newer)
    configure(ibmedic, "exit 194")
    ibmedic.run("heal", code=1)
    assert "reboot_required node" in ibmedic.findings()
    assert not drifted.path("/run/reboot-required").exists()

    drifted.driver.install(RELEASE, newer)
    ibmedic.serve("--collect.interval=100ms")
    eventually(drifted.path("/run/reboot-required").exists)
    drifted.driver.install(None, newer)
    eventually(lambda: not drifted.path("/run/reboot-required").exists())


@pytest.mark.parametrize("version, result", [("24.10-1.1.4", "healed"), ("23.10-2.1.3", "failed")])
def test_a_repair_is_verified_after_its_reboot(ibmedic, drifted, version, result):
    with_steps(ibmedic, "exit 194", max_attempts=1)
    ibmedic.run("heal", code=1)
    assert drifted.path(SENTINEL).exists()
    drifted.boot(seconds_ago=200)
    ibmedic.run("heal", code=1)
    assert ibmedic.results() == ["reboot_required"]
    drifted.write("/proc/uptime", "700 0")
    drifted.write("/sys/module/mlx5_core/version", version)
    ibmedic.run("heal", code=None)
    assert ibmedic.results() == ["reboot_required", result]
    assert runs(ibmedic) == ["before", "1", "after", "last"] and not drifted.path(SENTINEL).exists()


def wait_for_go(ibmedic):
    return f"echo working; until [ -e {ibmedic.directory}/go ]; do sleep 0.05; done"


def test_a_restart_of_the_exporter_neither_kills_the_hook_nor_starts_another(ibmedic, drifted):
    configure(ibmedic, f"{wait_for_go(ibmedic)}; {REPAIR}")
    server = ibmedic.serve(start_new_session=True)
    try:
        eventually(lambda: runs(ibmedic))
        os.killpg(server.process.pid, signal.SIGKILL)
        server.process.wait()
        server = ibmedic.serve("--collect.interval=100ms")
        log = ibmedic.state / "hook.log"
        eventually(
            lambda: server.scrape()("ibmedic_healing_running") == 1
            and log.exists()
            and "working" in log.read_text()
        )
    finally:
        (ibmedic.directory / "go").touch()
    eventually(lambda: server.scrape()("ibmedic_healing_running") == 0)
    assert (runs(ibmedic), ibmedic.results()) == (["1"], ["healed"])
    assert log.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("ends", [True, False])
def test_the_next_pass_finishes_what_a_killed_one_began(ibmedic, drifted, ends):
    steps = {"after": step(ibmedic, "after"), "timeout": "1h"}
    configure(ibmedic, f"{wait_for_go(ibmedic)}; {REPAIR}", steps, max_attempts=1)
    first = ibmedic.start(ibmedic.command("heal"))
    eventually(lambda: runs(ibmedic))
    first.process.kill()
    first.process.wait()
    hook = ibmedic.journal()[0]["process_id"]
    if ends:
        (ibmedic.directory / "go").touch()
    else:
        let_an_hour_pass(ibmedic.state / "journal.json")
    ibmedic.serve("--collect.interval=100ms")
    eventually(lambda: ibmedic.results() == ["healed" if ends else "interrupted"])
    assert runs(ibmedic) == ["1", "after"] and not is_alive(hook)


def kill_after(seconds, command):
    """Returns how long the command took if it has ended by itself, and otherwise None."""
    began = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    with open(os.pidfd_open(process.pid)) as ended:
        has_ended = select.select([ended], [], [], seconds)[0]
    process.kill()
    process.wait()
    return time.monotonic() - began if has_ended else None


def test_sigkill_at_200_random_moments_loses_and_doubles_no_attempt(ibmedic, drifted):
    """An attempt is counted just before its hook starts, so a kill can leave one that never ran."""
    alone = f"mkdir {ibmedic.directory}/inside || echo twice >> {ibmedic.directory}/runs"
    steps = {"before": ["/bin/true"], "after": ["/bin/true"]}
    # The hook's length and the moments of the kills are the input.
    configure(
        ibmedic,
        f"{alone}; sleep 0.01; rmdir {ibmedic.directory}/inside; exit 1",
        steps,
        max_attempts=1000,
    )
    length = seconds_for(lambda: ibmedic.run("heal", code=2))

    dice, entries, cut_in = random.Random(7), {}, set()
    for kills in range(900):
        if kills >= 200 and len(cut_in) >= 3:
            break
        # The moments follow the length of a pass, which changes with the machine's load.
        took = kill_after(dice.uniform(0, 1.2 * length), ibmedic.command("heal"))
        length = took or 1.03 * length
        journal = ibmedic.journal()
        if journal[-1]["result"] == "running":
            cut_in.add(journal[-1]["steps"][-1]["step"])
            eventually(lambda: not is_alive(journal[-1]["process_id"]))
        entries |= {str(entry["started"]): entry for entry in journal}
        # The program drops old entries too. With a long journal, a pass does little but copy it.
        with stored_entries(ibmedic.state / "journal.json") as stored:
            del stored[:-2]
    eventually(lambda: ibmedic.run("heal", code=None).returncode == 2)
    entries |= {str(entry["started"]): entry for entry in ibmedic.journal()}

    numbers = [entry["attempt"] for entry in entries.values()]
    assert numbers == list(range(1, attempts(ibmedic)["reinstall"]["attempts"] + 1))
    started = {
        str(entry["attempt"])
        for entry in entries.values()
        if "remedy" in [each["step"] for each in entry["steps"]]
    }
    ended = {str(entry["attempt"]) for entry in entries.values() if "exit_code" in entry}
    assert len(set(runs(ibmedic))) == len(runs(ibmedic))
    assert ended <= set(runs(ibmedic)) <= started
    assert cut_in == {"before", "remedy", "after"}
    assert len(list(ibmedic.state.iterdir())) < 16


def test_the_listening_process_can_start_nothing_and_keeps_two_capabilities(ibmedic, node):
    configure(ibmedic, f"grep CapEff /proc/self/status > {ibmedic.directory}/hooks; {REPAIR}")
    trace = ibmedic.directory / "trace"
    server = ibmedic.serve()
    tracer = ibmedic.start(
        [tool("strace"), "-f", "-o", trace, "-e", "%process", "-p", server.process.pid]
    )
    eventually(lambda: "attached" in tracer.log)
    node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    eventually(lambda: server.scrape() and ibmedic.results() == ["healed"])
    tracer.stop()
    server.wait_until_at_rest()
    assert "exec" not in trace.read_text()

    def status(path):
        return dict(line.split(":\t", 1) for line in path.read_text().splitlines() if ":\t" in line)

    own = status(Path("/proc/self/status"))["CapEff"]
    threads = [status(each) for each in Path(f"/proc/{server.process.pid}").glob("task/*/status")]
    assert {(each["Seccomp"], each["NoNewPrivs"]) for each in threads} == {("2", "1")}
    kept = int(own, 16) & (1 << 2 | 1 << 34)
    assert sum(int(each["CapPrm"], 16) != kept for each in threads) <= threads_of_tsan()
    assert status(ibmedic.directory / "hooks")["CapEff"] == own
