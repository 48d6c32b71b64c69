"""Drains, repairs and the fleet's limits, against the real Slurm."""

import os
import shutil
import time
from datetime import datetime

import pytest
import yaml

import walkthrough
from harness import BINARY, SOURCE, eventually, tool
from hosts import card
from members import Member, repairs
from repairs import AT_ONCE, REPAIR, heal_in_turn
from slurm import NAMES, OTHERS, Slurm
from stand_ins import OLD, StandIns

VERSION = "/sys/module/mlx5_core/version"
DRAINING = "ibmedic repair: draining"
REPAIRING = "ibmedic repair: repairing"
REBOOTING = "ibmedic repair: waiting for a reboot"
PORT_DOWN = "ibmedic fault: port_down mlx5_0:1"
PORT_STATE = "$IBMEDIC_ROOTFS/sys/class/infiniband/mlx5_0/ports/1/state"


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    slurm = Slurm(tmp_path_factory.mktemp("slurm"))
    try:
        slurm.bring_up()
        yield slurm
    finally:
        slurm.close()


@pytest.fixture
def slurm(controller, tmp_path):
    controller.members = [Member(tmp_path, name) for name in NAMES]
    yield controller
    (tmp_path / "go").touch()  # ends the job of a test that failed
    for member in controller.members:
        member.close()
    controller.update(",".join(NAMES + OTHERS), "State=RESUME", "Comment=", check=False)
    eventually(controller.is_idle)


def run(slurm, member, *arguments, code=None):
    return member.run(*arguments, code=code, wrapper=slurm.inside)


def start_draining(slurm, member, /, **settings):
    """The node's job runs until the file `go` exists."""
    slurm.start_job(member.name, member.shared / "go")
    member.drift(slurm.settings(member, **settings))
    assert member.blocked(wrapper=slurm.inside) == "draining"
    assert slurm.shows(member.name) == DRAINING


def start_repairing(slurm, member, /, **settings):
    """Returns the pass, whose hook runs until the file `go` exists."""
    hook = f"until [ -e {member.shared}/go ]; do sleep 0.1; done; {REPAIR}"
    member.drift(slurm.settings(member, **settings), hook)
    healer = member.start([*slurm.inside, *member.command("heal")])
    eventually(lambda: member.name in repairs(member.shared)[0])
    return healer


def refusal_of_another(slurm, **settings):
    other = slurm.members[4]
    other.drift(slurm.settings(other, **settings))
    return other.blocked(wrapper=slurm.inside)


def test_a_running_job_finishes_and_the_node_is_repaired_and_resumes(slurm, tmp_path):
    member = slurm.members[0]
    slurm.update("n1", "Comment=rack 4")
    job = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo - job >>{tmp_path}/order"
    slurm.call(tool("sbatch"), "-w", "n1", "-o", "/dev/null", "--wrap", job)
    eventually(lambda: "ALLOCATED" in slurm.field("n1", "State"))
    member.drift(
        slurm.settings(member),
        f"echo hook >>{tmp_path}/order; echo 24.10-1.1.4 >$IBMEDIC_ROOTFS/sys/module/mlx5_core/version",
    )
    server = slurm.serve_on(member)
    eventually(lambda: "reason=draining" in server.log)
    assert slurm.field("n1", "Reason").startswith("ibmedic repair: draining until 2")
    (tmp_path / "go").touch()
    eventually(lambda: member.results() == ["healed"] and "DRAIN" not in slurm.field("n1", "State"))
    assert (tmp_path / "order").read_text() == "- job\nhook\n"
    assert slurm.field("n1", "Comment") == "rack 4 ibmedic:any-24.10-1.1.4.0=1"


def test_a_drain_that_runs_out_while_slurm_answers_is_still_written_down(slurm, tmp_path):
    member = slurm.members[1]
    slurm.start_job("n2", tmp_path / "go")
    settings = slurm.settings(member, drain_timeout="1s")
    # The slow answer is the input. A busy machine only makes it slower.
    settings["slurm"]["scontrol"] = member.script(
        "slow", f'[ "$1" != update ] || sleep 1.1; exec {slurm.scontrol} "$@"'
    )
    member.drift(settings)
    assert member.blocked(wrapper=slurm.inside) == "draining"
    assert "gives its slot back" in member.blocked(wrapper=slurm.inside)
    assert member.results() == ["blocked"] and "DRAIN" not in slurm.field("n2", "State")
    (tmp_path / "go").touch()
    eventually(lambda: slurm.field("n2", "State") == "IDLE")


def test_no_node_is_drained_for_a_daemon_that_would_stop_the_reload(slurm):
    member = slurm.members[0]
    tools = StandIns(member, member.node)
    member.node.driver.load(OLD)
    member.node.add_process(900, "telemetry", "/dev/infiniband/umad0")
    healing = {
        **AT_ONCE,
        "standalone": False,
        "hooks_directory": tools.hooks,
        "remedies": [{"name": "reload-driver"}],
        "ignore_processes": ["telemetry"],
    }
    member.configure(healing=healing, cluster=slurm.settings(member))
    assert member.blocked(wrapper=slurm.inside) == "ignored_process"
    assert "DRAIN" not in slurm.field("n1", "State")


def test_an_administrators_drain_is_untouched(slurm, tmp_path):
    member = slurm.members[0]
    slurm.update("n1", "State=DRAIN", "Reason=bad DIMM")
    member.drift(slurm.settings(member, keep_jobs_off=True))
    assert member.blocked(wrapper=slurm.inside) == "foreign_drain"
    for change in (member.node.cards[0].port.down, member.node.cards[0].port.up):
        change()
        member.run("report", wrapper=slurm.inside)
    assert slurm.field("n1", "Reason") == "bad DIMM"

    # An administrator's drain is also left alone when it comes in the middle of a repair.
    slurm.update("n1", "State=RESUME")
    meddle = f"SLURM_CONF={slurm.file} {slurm.scontrol} update NodeName=n1 State=DRAIN Reason=mine"
    member.drift(
        slurm.settings(member),
        f"{meddle}; echo 24.10-1.1.4 >$IBMEDIC_ROOTFS/sys/module/mlx5_core/version",
    )
    member.run("heal", wrapper=slurm.inside)
    assert (slurm.field("n1", "Reason"), "DRAIN" in slurm.field("n1", "State")) == ("mine", True)


def test_a_finding_drains_up_to_the_cap_and_its_end_resumes(slurm):
    first, second = slurm.members[:2]
    for member in (first, second):
        member.configure(cluster=slurm.settings(member, keep_jobs_off=True, max_excluded=1))
        member.node.cards[0].port.down()
    slurm.serve_on(first)
    eventually(lambda: slurm.field("n1", "Reason") == "ibmedic fault: port_down mlx5_0:1")
    assert "max_excluded" in second.run("report", code=1, wrapper=slurm.inside).stderr
    first.node.cards[0].port.up()
    eventually(lambda: "DRAIN" not in slurm.field("n1", "State"))
    slurm.call(*snippet("health-check", second))
    assert slurm.field("n2", "Reason").startswith("ibmedic fault")


def test_the_manuals_first_drain(slurm):
    member, section = slurm.members[0], ("cluster.md", "Set up Slurm")
    [config] = walkthrough.blocks(*section, "yaml")
    member.configure(cluster=slurm.settings(member, **yaml.safe_load(config)["cluster"]))
    member.node.cards[0].port.down()
    run(slurm, member, "report", code=0)
    with walkthrough.Transcript(member, *section, SLURM_CONF=slurm.file) as page:
        member.script("bin/sinfo", f'exec {" ".join(slurm.inside)} {slurm.directory}/sinfo "$@"')
        page.type("sinfo")


def test_a_drain_follows_the_severity_of_the_ports_group(slurm):
    member = slurm.members[0]
    storage = member.node.add_card("mlx5_1", card.CX6).port
    member.configure(
        cluster=slurm.settings(member, keep_jobs_off=True),
        expect={"port_groups": [{"name": "s", "match": {"device": "_1"}, "severity": "warning"}]},
    )
    member.check()
    storage.down()
    assert member.findings() == ["port_down mlx5_1:1"]
    run(slurm, member, "report", code=0)
    assert "DRAIN" not in slurm.field("n1", "State")
    member.node.cards[0].port.down()
    run(slurm, member, "report", code=0)
    assert slurm.shows("n1").startswith(PORT_DOWN)


def test_a_flapping_link_is_drained_while_it_flaps_and_stays_so(slurm):
    """No fall lasts the hold, and the link never counts enough of them to be `link_flapping`."""
    member = slurm.members[0]
    port = member.node.cards[0].port
    member.configure(
        cluster=slurm.settings(member, keep_jobs_off=True, hold="6s"),
        checks={"link_flapping": {"flaps": 1000}},
    )
    server = slurm.serve_on(member)
    eventually(lambda: (member.state / "history.json").exists())
    began, shown = time.monotonic(), []
    while shown.count(PORT_DOWN) < 4:
        assert len(shown) < 100, server.log
        for change in (port.down, port.up):
            change()
            time.sleep(1)  # an input: how long the link stays so
            shown.append(slurm.shows("n1"))
            assert not shown[-1] or time.monotonic() - began >= 6
    assert None not in shown[-4:]
    eventually(lambda: slurm.shows("n1") is None)


def test_a_report_with_a_filter_resumes_no_node_that_serve_has_drained(slurm):
    member = slurm.members[0]
    member.configure(cluster=slurm.settings(member, keep_jobs_off=True))
    member.node.cards[0].port.down()
    slurm.serve_on(member)
    # A drain's second write, which takes a word out of the comment, must not count below.
    eventually(lambda: slurm.shows("n1") == PORT_DOWN and not slurm.field("n1", "Comment"))
    before = slurm.requests()
    run(slurm, member, "report", "--collector.infiniband.device-exclude=mlx5_0", code=0)
    assert (slurm.shows("n1"), (slurm.requests() - before)["UPDATE_NODE"]) == (PORT_DOWN, 0)
    member.node.cards[0].port.up()
    eventually(lambda: slurm.shows("n1") is None)


def test_the_fleets_limits_hold(slurm, tmp_path):
    pause = ["ReservationName=ibmedic-pause"]
    slurm.call(
        slurm.scontrol,
        "create",
        "reservation",
        *pause,
        "StartTime=now+52weeks",
        "Duration=1",
        "Users=root",
        "NodeCnt=1",
    )
    for member in slurm.members:
        member.drift(slurm.settings(member, max_repairs=2, repair_budget=5))
    servers = [slurm.serve_on(member) for member in slurm.members]
    eventually(lambda: all("reason=fleet_paused" in server.log for server in servers))
    slurm.call(slurm.scontrol, "delete", *pause)
    eventually(lambda: sum(member.results() == ["healed"] for member in slurm.members) == 5)
    started, most = repairs(tmp_path)
    [left] = [server for name, server in zip(NAMES, servers) if name not in started]
    eventually(lambda: "reason=fleet_budget" in left.log)
    assert most <= 2 and len(repairs(tmp_path)[0]) == 5


def test_failed_nodes_stay_drained_and_trip_the_breaker(slurm):
    for member in slurm.members[:3]:
        member.drift(slurm.settings(member, max_failures=2), "exit 1")
    for member in slurm.members[:2]:
        member.run("heal", code=2, wrapper=slurm.inside)
        assert slurm.field(member.name, "Reason").startswith("ibmedic failed")
    assert slurm.members[2].blocked(wrapper=slurm.inside) == "fleet_breaker"
    assert "DRAIN" not in slurm.field("n3", "State")


def test_lustre_on_an_idle_node_takes_no_slot(slurm):
    member = slurm.members[0]
    member.node.append("/proc/1/mounts", "10.1.0.1@o2ib:/fs /scratch lustre rw 0 0")
    member.drift(slurm.settings(member))
    before = slurm.requests()
    assert member.blocked(wrapper=slurm.inside) == "storage"
    assert (slurm.requests() - before)["UPDATE_NODE"] == 0 and slurm.shows("n1") is None


def test_a_report_that_races_a_repair_does_not_free_its_slot(slurm, tmp_path):
    member = slurm.members[0]
    member.node.cards[0].port.down()
    settings = slurm.settings(member, keep_jobs_off=True)
    # The slow write is the input: a pass that did not wait for it would be in its hook by then.
    settings["slurm"]["scontrol"] = member.script(
        "slow",
        f"""case "$*" in *"Reason=ibmedic fault"*) mkdir {tmp_path}/writing 2>/dev/null && sleep 2 ;; esac
exec {slurm.scontrol} "$@\"""",
    )
    member.drift(settings)
    report = member.start([*slurm.inside, *member.command("report")])
    eventually((tmp_path / "writing").exists)
    start_repairing(slurm, member, **settings)
    assert report.process.wait() == 0, report.log
    run(slurm, member, "report", code=0)
    assert slurm.shows("n1") == REPAIRING and refusal_of_another(slurm) == "fleet_slot"


def test_a_dry_run_leaves_a_drain_as_it_is(slurm):
    start_draining(slurm, member := slurm.members[0])
    before = slurm.requests()
    run(slurm, member, "heal", "--dry-run")
    member.node.write(VERSION, "24.10-1.1.4")
    run(slurm, member, "heal", "--dry-run")
    assert (slurm.requests() - before)["UPDATE_NODE"] == 0 and slurm.shows("n1") == DRAINING


def test_a_drain_is_kept_until_its_check_is_seen_ok(slurm):
    start_draining(slurm, member := slurm.members[0])
    reason, before = slurm.field("n1", "Reason"), slurm.requests()
    server = slurm.serve_on(member)
    # A pass reads Slurm's config when it counts the slots.
    eventually(lambda: (slurm.requests() - before)["BUILD_INFO"])
    server.stop()
    heal_in_turn(member, "--check=port_down", code=None, wrapper=slurm.inside)
    member.node.write(VERSION, "junk")
    heal_in_turn(member, code=None, wrapper=slurm.inside)
    run(slurm, member, "report", code=0)
    assert (slurm.requests() - before)["UPDATE_NODE"] == 0 and slurm.field("n1", "Reason") == reason
    member.node.write(VERSION, "24.10-1.1.4")
    heal_in_turn(member, code=None, wrapper=slurm.inside)
    assert slurm.shows("n1") is None


def test_mode_off_ends_a_drain_and_still_keeps_jobs_off_a_fault(slurm):
    start_draining(slurm, member := slurm.members[0])
    member.drift(slurm.settings(member, keep_jobs_off=True), mode="off")
    slurm.serve_on(member)
    eventually(lambda: slurm.shows("n1") is None)
    member.node.cards[0].port.down()
    eventually(lambda: slurm.shows("n1") == f"{PORT_DOWN}, driver_drift driver")


def test_a_reset_gives_back_a_failed_node_whose_journal_is_lost(slurm):
    member = slurm.members[0]
    member.drift(slurm.settings(member), "exit 1")
    run(slurm, member, "heal", code=2)
    shutil.rmtree(member.state)
    run(slurm, member, "report")
    assert slurm.shows("n1").startswith("ibmedic failed: ")
    run(slurm, member, "heal", "reset", code=0)
    assert slurm.shows("n1") is None


def test_a_hook_that_defers_and_leaves_a_port_down_does_not_release_the_node(slurm):
    member = slurm.members[0]
    member.drift(slurm.settings(member), f"echo 1: DOWN > {PORT_STATE}; exit 75")
    for command in ("heal", "report"):
        run(slurm, member, command)
        assert slurm.shows("n1").startswith("ibmedic ")


def test_a_healthy_node_fetches_its_own_record_once(slurm):
    member = slurm.members[0]
    member.drift(slurm.settings(member, keep_jobs_off=True))
    member.node.write(VERSION, "24.10-1.1.4")
    before = slurm.requests()
    run(slurm, member, "report", code=0)
    first = slurm.requests()
    assert first - before == {"NODE_INFO_SINGLE": 1, "PARTITION_INFO": 1}
    for command in ("report", "heal", "report"):
        run(slurm, member, command, code=0)
    assert slurm.requests() == first


@pytest.mark.parametrize(
    "reason, command",
    [
        (PORT_DOWN, ["report"]),
        (f"{DRAINING} until 2099-01-01T00:00:00Z", ["heal"]),
        (f"{REBOOTING} until 2001-01-01T00:00:00Z : reboot issued", ["heal", "reset"]),
        ("ibmedic failed: see `ibmedic heal history`", ["heal", "reset"]),
    ],
    ids=["fault", "draining", "rebooting", "failed"],
)
def test_the_marks_of_release_fa85c0f_are_given_back(slurm, reason, command):
    member = slurm.members[0]
    slurm.update("n1", "State=DRAIN", f"Reason={reason}", "Comment=ibmedic:any-24.10-1.1.4.0=1")
    member.drift(slurm.settings(member, keep_jobs_off=True))
    member.node.write(VERSION, "24.10-1.1.4")
    run(slurm, member, *command, code=0)
    assert (slurm.shows("n1"), slurm.field("n1", "Comment")) == (
        None,
        "ibmedic:any-24.10-1.1.4.0=1",
    )


@pytest.mark.parametrize(
    "deadline, refusal",
    [("2099-01-01T00:00:00Z", "fleet_slot"), ("2001-01-01T00:00:00Z", "fleet_breaker")],
)
def test_a_deadline_is_read_before_the_words_that_slurm_appends(slurm, deadline, refusal):
    slurm.update("n1", "State=DRAIN", f"Reason={REBOOTING} until {deadline} : reboot issued")
    assert refusal_of_another(slurm, max_failures=1) == refusal


def test_deadlines_are_on_the_clock_of_slurmctld(slurm):
    """The stand-in for scontrol only moves the time that the real one prints, by ten days."""
    member, ahead = slurm.members[0], 10 * 86400
    shift = f"""{{ if (sub(/^last_update_time=/, "")) $0 = sprintf("last_update_time=%d,", $0 + {ahead}); print }}"""
    shifted = {"scontrol": member.script("shifted", f"{slurm.scontrol} \"$@\" | awk '{shift}'")}
    start_draining(slurm, member, slurm={**shifted, "config": slurm.file}, drain_timeout="1h")
    deadline = datetime.strptime(slurm.field("n1", "Reason").split()[-1], "%Y-%m-%dT%H:%M:%S%z")
    assert 0 < deadline.timestamp() - time.time() - ahead <= 2 * 3600


@pytest.mark.parametrize("change", [["State=RESUME"], ["State=DRAIN", "Reason=mine"]])
def test_a_running_hook_keeps_its_slot_whatever_an_administrator_does(slurm, tmp_path, change):
    healer = start_repairing(slurm, member := slurm.members[0])
    slurm.update("n1", *change)
    assert refusal_of_another(slurm) == "fleet_slot"
    (tmp_path / "go").touch()
    healer.process.wait()
    assert member.results() == ["healed"]
    assert slurm.shows("n1") == ("mine" if "Reason=mine" in change else None)
    assert slurm.field("n1", "Comment") == "ibmedic:any-24.10-1.1.4.0=1"


def test_the_cap_holds_when_a_repair_leaves_a_fault(slurm, tmp_path):
    member = slurm.members[0]
    member.node.cards[0].port.down()
    healer = start_repairing(slurm, member, keep_jobs_off=True, max_excluded=1)
    slurm.update("n2", "State=DRAIN", f"Reason={PORT_DOWN}")
    (tmp_path / "go").touch()
    healer.process.wait()
    assert (member.results(), slurm.shows("n1")) == (["healed"], None)
    slurm.update("n2", "State=RESUME")
    run(slurm, member, "report", code=0)
    assert slurm.shows("n1") == PORT_DOWN


def test_a_reboot_that_is_asked_for_in_a_drain_stops_the_repair_and_is_not_cancelled(
    slurm, tmp_path
):
    start_draining(slurm, member := slurm.members[2])
    slurm.call(slurm.scontrol, "reboot", "ASAP", "n3")
    assert member.blocked(wrapper=slurm.inside) == "foreign_drain"
    assert "REBOOT_REQUESTED" in slurm.field("n3", "State") and slurm.shows("n3") == "Reboot ASAP"
    (tmp_path / "go").touch()
    eventually(lambda: "REBOOT_ISSUED" in slurm.field("n3", "State"))
    assert member.blocked(wrapper=slurm.inside) == "foreign_drain" and repairs(tmp_path)[0] == []
    slurm.boot("n3")
    eventually(lambda: slurm.field("n3", "State") == "IDLE")


@pytest.mark.parametrize("how", ["scontrol", "scontrol ASAP", "by hand"])
def test_a_node_that_waits_for_a_reboot_is_verified_and_given_back(slurm, how):
    member = slurm.members[3]
    member.drift(slurm.settings(member), "exit 194")
    run(slurm, member, "heal", code=1)
    assert slurm.shows("n4") == REBOOTING
    if how != "by hand":
        slurm.call(slurm.scontrol, "reboot", *how.split()[1:], "n4")
        eventually(lambda: slurm.shows("n4") == f"{REBOOTING} : reboot issued")
        run(slurm, member, "report")
        assert "REBOOT_ISSUED" in slurm.field("n4", "State")
    slurm.boot("n4")
    after = {"scontrol": "IDLE+DRAIN", "scontrol ASAP": "IDLE", "by hand": "DOWN+DRAIN"}
    eventually(lambda: slurm.field("n4", "State") == after[how])
    assert refusal_of_another(slurm) == "fleet_slot"
    member.node.boot()
    member.node.write(VERSION, "24.10-1.1.4")
    run(slurm, member, "heal", code=0)
    assert member.results() == ["reboot_required", "healed"]
    eventually(lambda: slurm.field("n4", "State") == "IDLE")
    assert slurm.field("n4", "Comment") == "ibmedic:any-24.10-1.1.4.0=1"


def test_a_node_that_slurm_set_down_is_not_raised(slurm):
    member = slurm.members[3]
    member.configure(cluster=slurm.settings(member, keep_jobs_off=True))
    member.node.cards[0].port.down()
    run(slurm, member, "report", code=0)
    slurm.boot("n4")
    eventually(lambda: slurm.field("n4", "State") == "DOWN+DRAIN")
    member.node.cards[0].port.up()
    run(slurm, member, "report", code=0)
    eventually(lambda: slurm.field("n4", "State") == "DOWN")
    assert slurm.field("n4", "Reason") == "Node unexpectedly rebooted"


def test_a_node_in_maintenance_is_not_repaired(slurm):
    name = "ReservationName=work"
    window = ["StartTime=now", "Duration=60", "Users=root", "Flags=MAINT", "Nodes=n5"]
    slurm.call(slurm.scontrol, "create", "reservation", name, *window)
    try:
        eventually(lambda: "MAINT" in slurm.field("n5", "State"))
        assert refusal_of_another(slurm) == "foreign_drain" and slurm.shows("n5") is None
    finally:
        slurm.call(slurm.scontrol, "delete", name)


@pytest.mark.parametrize("name", ["saved", "exempt2", "kept", "always", "lone"])
def test_a_node_is_repaired_only_if_power_saving_will_not_switch_it_off(slurm, tmp_path, name):
    slurm.members.append(member := Member(tmp_path, name))
    member.drift(slurm.settings(member), REPAIR)
    if name == "saved":
        assert member.blocked(wrapper=slurm.inside) == "power_saving"
    else:
        run(slurm, member, "heal", code=0)
    assert (repairs(tmp_path)[0], slurm.shows(name)) == ([name] * (name != "saved"), None)


def test_a_node_that_is_switched_off_holds_no_slot(slurm):
    slurm.update("off", "State=DRAIN", f"Reason={REPAIRING} until 2099-01-01T00:00:00Z")
    assert "POWERED_DOWN" in slurm.field("off", "State")
    member = slurm.members[0]
    member.drift(slurm.settings(member), REPAIR)
    run(slurm, member, "heal", code=0)
    assert member.results() == ["healed"]


def test_a_node_that_our_check_for_nhc_drained_is_healed_and_resumed(slurm, tmp_path):
    member = slurm.members[0]
    slurm.start_job("n1", tmp_path / "go")
    # NHC's `die` drains the node with this reason.
    reason = "NHC: check_ibmedic: CRITICAL: driver_missing"
    slurm.update("n1", "State=DRAIN", f"Reason={reason}")
    member.configure(cluster=slurm.settings(member, keep_jobs_off=True))
    for change in (member.node.cards[0].port.down, member.node.cards[0].port.up):
        change()
        run(slurm, member, "report", code=0)
    assert slurm.shows("n1") == reason

    # A repair that is given up leaves the node to NHC again.
    member.drift(slurm.settings(member))
    assert member.blocked(wrapper=slurm.inside) == "draining" and slurm.shows("n1") == DRAINING
    run(slurm, member, "heal", "reset", code=0)
    assert slurm.shows("n1").startswith("NHC: check_ibmedic")

    (tmp_path / "go").touch()
    eventually(lambda: slurm.field("n1", "State") == "IDLE+DRAIN")
    run(slurm, member, "heal", code=0)
    assert (member.results()[-1], slurm.shows("n1")) == ("healed", None)


def snippet(name, member):
    """The shipped script, with the built program where it looks for the installed one."""
    text = (SOURCE / "deploy/slurm" / name).read_text().replace("PATH=", f"PATH={BINARY.parent}:")
    return [member.script(name, text), *member.command()[1:]]


def test_the_health_check_drains_a_node_that_lacks_the_program(slurm):
    text = (SOURCE / "deploy/slurm/health-check").read_text()
    text = text.replace("PATH=", f"PATH={os.path.dirname(tool('scontrol'))}:")
    script = slurm.members[1].script("lacking", text.replace("ibmedic report", "not-there report"))
    slurm.update("n3", "State=DRAIN", "Reason=mine")
    for node in ("n2", "n3"):
        slurm.call("env", f"SLURMD_NODENAME={node}", "sh", "-c", f"! {script}")
    assert slurm.field("n2", "Reason") == "health-check: ibmedic cannot be run"
    assert slurm.field("n3", "Reason") == "mine"


def test_the_prolog_fails_only_on_a_critical_fault_of_its_own_node(slurm):
    member = slurm.members[5]
    member.drift({})
    port = member.node.cards[0].port
    slurm.script("prolog", " ".join(map(str, snippet("prolog", member))))
    try:
        for state in ("4: ACTIVE", "2: INIT", "junk"):
            port.set(state=state)
            slurm.call(tool("srun"), "-w", "n6", "true")
        port.down()
        slurm.call(tool("sbatch"), "-w", "n6", "-o", "/dev/null", "--no-requeue", "--wrap", "true")
        eventually(lambda: slurm.field("n6", "Reason") == "Prolog error")
    finally:
        slurm.script("prolog", "")


def test_a_node_that_our_prolog_drained_is_healed_and_resumed(slurm):
    member = slurm.members[5]
    slurm.update("n2", "State=DRAIN", f"Reason={PORT_DOWN}")
    member.drift(
        slurm.settings(member, max_excluded=1, hold="1h"),
        f"{REPAIR}; echo 4: ACTIVE > {PORT_STATE}",
    )
    member.node.cards[0].port.set(state="1: DOWN")
    slurm.script("prolog", " ".join(map(str, snippet("prolog", member))))
    try:
        slurm.call(tool("sbatch"), "-w", "n6", "-o", "/dev/null", "--no-requeue", "--wrap", "true")
        eventually(lambda: slurm.field("n6", "State") == "IDLE+DRAIN")
    finally:
        slurm.script("prolog", "")
    run(slurm, member, "report", code=0)
    assert slurm.shows("n6") == PORT_DOWN
    run(slurm, member, "heal", code=0)
    assert (member.results(), slurm.shows("n6")) == (["healed"], None)
