"""The real slurmctld and slurmd, in a network namespace of their own."""

import os
import re
import subprocess
import time
from collections import Counter

import pytest

from harness import LIMIT, TOOLS, Program, eventually, tool

NAMES = [f"n{index}" for index in range(1, 7)]
# These differ in how power saving treats them, and `lone` is in no partition.
OTHERS = ["saved", "exempt1", "exempt2", "kept", "always", "lone"]
# The programs that would switch a node off or reboot it do nothing.
POWER = """SuspendProgram=/bin/true\nResumeProgram=/bin/true\nRebootProgram=/bin/true\nResumeTimeout=3600
PrivateData=cloud\nSuspendExcNodes=exempt[1-2]\nSuspendExcParts=kept\nNodeName=off State=CLOUD
PartitionName=saving Nodes=saved,exempt[1-2],kept,always,off SuspendTime=86400
PartitionName=kept Nodes=kept\nPartitionName=always Nodes=always SuspendTime=INFINITE"""
# The daemons listen on every address, and will not start with loopback alone.
NETWORK = """hostname localhost; ip link set lo up; ip link add v0 type veth peer name v1
ip address add 192.0.2.1/24 dev v0; ip link set v0 up; ip link set v1 up; echo ready; exec sleep 3600"""


def next_second():
    """Slurm puts a boot in order with other events by whole seconds."""
    second = int(time.time())
    eventually(lambda: int(time.time()) > second)


class Slurm(Program):
    environment = None

    def bring_up(self):
        self.bring_up_controller()
        self.daemons = {}
        for name in NAMES + OTHERS:
            self.start_slurmd(name)
        eventually(self.is_idle)

    def bring_up_controller(self, more_settings=""):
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
        self.scontrol, _ = (
            self.script(name, f'LD_LIBRARY_PATH={plugins}:{plugins.parent} exec {tool(name)} "$@"')
            for name in ("scontrol", "sinfo")
        )
        self.script("prolog", "")
        nodes = "\n".join(
            f"NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={17001 + index}"
            for index, name in enumerate(NAMES + OTHERS)
        )
        self.file.write_text(
            f"""ClusterName=t\nSlurmctldHost=localhost(127.0.0.1)\nSlurmUser=root\nAuthInfo=socket={directory}/munge
PluginDir={plugins}\nStateSaveLocation={directory}/saved\nSlurmdSpoolDir={directory}/spool-%n
SlurmctldPidFile={directory}/controller.pid\nSlurmdPidFile={directory}/%n.pid\nProctrackType=proctrack/linuxproc
TaskPlugin=task/none\nMpiDefault=none\nMailProg=/bin/true\nReturnToService=1\nProlog={directory}/prolog
{nodes}\n{POWER}\nPartitionName=p Nodes={",".join(NAMES)} Default=YES State=UP\n{more_settings}\n"""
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

    def is_idle(self):
        listing = self.call(self.scontrol, "show", "node", check=False)
        return listing.count("State=IDLE ") == len(NAMES + OTHERS)

    def start_slurmd(self, name, *flags):
        command = [*self.inside, tool("slurmd-wlm"), "-D", "-N", name, *flags]
        self.daemons[name] = self.start(command, env=self.environment)

    def boot(self, name):
        """To slurmctld, a slurmd that starts with -b is on a node that has just booted."""
        self.daemons[name].stop()
        before = self.field(name, "BootTime")
        next_second()
        self.start_slurmd(name, "-b")
        eventually(lambda: self.field(name, "BootTime") != before)
        next_second()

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

    def shows(self, name):
        """The reason, without its deadline, or None while the node is not drained."""
        if "DRAIN" in self.field(name, "State"):
            return re.sub(r" until \S+", "", self.field(name, "Reason"))

    def start_job(self, name, end):
        """Starts a job that runs until the file `end` exists."""
        job = f"until [ -e {end} ]; do sleep 0.1; done"
        self.call(tool("sbatch"), "-w", name, "-o", "/dev/null", "--wrap", job)
        eventually(lambda: "ALLOCATED" in self.field(name, "State"))

    def requests(self):
        """How many requests of each kind slurmctld has had from commands, by sdiag."""
        counts = re.findall(r"REQUEST_(\w+) +\( *\d+\) count:(\d+)", self.call(tool("sdiag")))
        return Counter({kind: int(count) for kind, count in counts if kind != "STATS_INFO"})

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
