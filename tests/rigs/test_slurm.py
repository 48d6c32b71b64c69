"""Against the real slurmctld and slurmd, in a network namespace of their own."""

import os
import re
import subprocess

import pytest

from harness import BINARY, LIMIT, SOURCE, TOOLS, Program, eventually, tool
from members import Member, repairs
from repairs import AT_ONCE
from stand_ins import OLD, StandIns

NAMES = [f"n{index}" for index in range(1, 7)]
# The daemons listen on every address, and will not start with loopback alone.
NETWORK = """hostname localhost; ip link set lo up; ip link add v0 type veth peer name v1
ip address add 192.0.2.1/24 dev v0; ip link set v0 up; ip link set v1 up; echo ready; exec sleep 3600"""


class Slurm(Program):
    environment = None

    def bring_up(self):
        if os.geteuid() != 0:
            pytest.skip("it needs root")
        directory = self.directory
        programs = [
            tool(name)
            for name in ("mungekey", "munged", "slurmctld-wlm", "slurmd-wlm", "slurmstepd-wlm")
        ]
        space = self.start([tool("unshare"), "--net", "--uts", "--mount", "sh", "-ec", NETWORK])
        eventually(lambda: "ready" in space.log)
        self.inside = [tool("nsenter"), "-t", str(space.process.pid), "--net", "--uts", "--mount"]
        # slurmd looks for slurmstepd where Slurm's package would have installed it.
        (links := directory / "sbin").mkdir()
        (links / "slurmstepd").symlink_to(programs[4])
        self.call(
            "mount", "-t", "overlay", "-o", f"lowerdir={links}:/usr/sbin", "none", "/usr/sbin"
        )

        self.file = directory / "slurm.conf"
        [plugins] = TOOLS.glob("slurm/usr/lib/*/slurm-wlm")
        self.environment = {
            "PATH": os.environ["PATH"],
            "SLURM_CONF": str(self.file),
            "LD_LIBRARY_PATH": f"{plugins}:{plugins.parent}",
        }
        self.scontrol = self.script(
            "scontrol", f'LD_LIBRARY_PATH={plugins}:{plugins.parent} exec {tool("scontrol")} "$@"'
        )
        self.script("prolog", "")
        nodes = "\n".join(
            f"NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={17001 + index}"
            for index, name in enumerate(NAMES)
        )
        self.file.write_text(
            f"""ClusterName=t\nSlurmctldHost=localhost(127.0.0.1)\nSlurmUser=root\nAuthInfo=socket={directory}/munge
PluginDir={plugins}\nStateSaveLocation={directory}/saved\nSlurmdSpoolDir={directory}/spool-%n
SlurmctldPidFile={directory}/controller.pid\nSlurmdPidFile={directory}/%n.pid\nProctrackType=proctrack/linuxproc
TaskPlugin=task/none\nMpiDefault=none\nMailProg=/bin/true\nReturnToService=1\nProlog={directory}/prolog
{nodes}\nPartitionName=p Nodes=ALL Default=YES State=UP\n"""
        )
        self.call(programs[0], "-c", "-k", directory / "key")
        files = [
            f"--{name}={directory}/{file}"
            for name, file in [
                ("key-file", "key"),
                ("socket", "munge"),
                ("pid-file", "m.pid"),
                ("seed-file", "seed"),
            ]
        ]
        self.start([*self.inside, programs[1], "-F", "--force", *files], env=self.environment)
        eventually((directory / "munge").exists)
        self.start([*self.inside, programs[2], "-D", "-i"], env=self.environment)
        for name in NAMES:
            self.start([*self.inside, programs[3], "-D", "-N", name], env=self.environment)
        eventually(
            lambda: self.call(self.scontrol, "show", "node", check=False).count("State=IDLE ")
            == len(NAMES)
        )

    def call(self, *command, check=True):
        done = subprocess.run(
            [*self.inside, *map(str, command)],
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=LIMIT,
        )
        assert not check or done.returncode == 0, done.stderr
        return done.stdout

    def update(self, name, *changes, **options):
        self.call(self.scontrol, "update", f"NodeName={name}", *changes, **options)

    def field(self, name, key):
        found = re.search(
            rf"^ +{key}=(.*?)(?: \[.*\]| ThreadsPerCore.*)?$",
            self.call(self.scontrol, "show", "node", name),
            re.MULTILINE,
        )
        return found[1] if found else ""

    def settings(self, member, **more):
        return {
            "scheduler": "slurm",
            "node_name": member.name,
            "hold": "0s",
            "slurm": {"scontrol": self.scontrol, "config": self.file},
            **more,
        }

    def serve_on(self, member):
        return member.start(
            [
                *self.inside,
                *member.command("--web.listen-address=127.0.0.1:0", "--collect.interval=200ms"),
            ]
        )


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
    for name in NAMES:
        controller.update(name, "State=RESUME", check=False)
        controller.update(name, "Comment=")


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
    job = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done"
    slurm.call(tool("sbatch"), "-w", "n2", "-o", "/dev/null", "--wrap", job)
    eventually(lambda: "ALLOCATED" in slurm.field("n2", "State"))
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


def snippet(name, member):
    """The shipped script, with the built program where it looks for the installed one."""
    text = (SOURCE / "deploy/slurm" / name).read_text().replace("PATH=", f"PATH={BINARY.parent}:")
    return [member.script(name, text), *member.command()[1:]]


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
