"""The real Slurm with its cgroup plugins, which may run only inside a guest.

The guest plays two nodes, each named after the version of cgroups that its slurmd uses. The plugin
for version 2 refuses to start once a controller of version 1 is mounted, so that node comes first.
"""

from guest import unpacked
from harness import TOOLS

USER = 1000
CGROUPS = {
    # The guest has no D-Bus, so slurmd makes the scope itself. The path is the same.
    "v2": "CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\n",
    # The freezer is not a controller of version 2, so it can be mounted beside that.
    "v1": "CgroupPlugin=cgroup/v1\nCgroupMountpoint=/run/slurm/cgroup\n",
}
CONFIG = """ClusterName=guest\nSlurmctldHost=guest(127.0.0.1)\nSlurmUser=root
AuthType=auth/none\nCredType=cred/none\nPluginDir={plugins}\nStateSaveLocation=/run/slurm/saved
SlurmdSpoolDir=/run/slurm/spool-%n\nSlurmdPidFile=/run/slurm/%n.pid\nMessageTimeout=100
ProctrackType=proctrack/cgroup\nTaskPlugin=task/none\nMpiDefault=none\nMailProg=/bin/true
FirstJobId=4711\nSchedulerParameters=batch_sched_delay=0\nReturnToService=2
NodeName=v1 NodeHostname=guest NodeAddr=127.0.0.1 Port=17001
NodeName=v2 NodeHostname=guest NodeAddr=127.0.0.1 Port=17002
PartitionName=p Nodes=v1,v2 Default=YES State=UP
"""


class GuestSlurm:
    """Its daemons and jobs end only with the guest."""

    def __init__(self, guest):
        self.guest = guest
        [found] = unpacked("slurm").glob("usr/lib/*/slurm-wlm")
        plugins = "/tools" / found.relative_to(TOOLS)
        self.environment = f"""export LD_LIBRARY_PATH={plugins} SLURM_CONF=/share/slurm/v2/slurm.conf
            PATH+=:/tools/slurm/usr/bin:/tools/slurm/usr/sbin"""
        for node, text in CGROUPS.items():
            (folder := guest.share / "slurm" / node).mkdir(parents=True)
            (folder / "slurm.conf").write_text(CONFIG.format(plugins=plugins))
            (folder / "cgroup.conf").write_text(text)
        self.run(
            f"""echo alice:x:{USER}:{USER}::/tmp:/bin/sh >>/etc/passwd
            echo alice:x:{USER}: >>/etc/group
            # The cgroup plugins tell which daemon has loaded them by its name.
            for name in slurmd slurmstepd; do ln -s /tools/slurm/usr/sbin/$name-wlm /usr/sbin/$name; done
            mkdir -p /run/slurm/cgroup/freezer
            slurmctld-wlm -D -i >/tmp/slurmctld.log 2>&1 &"""
        )

    def start_node(self, node):
        mount = "mount -t cgroup -o freezer freezer /run/slurm/cgroup/freezer"
        self.run(
            f"""{mount if node == "v1" else ""}
            export SLURM_CONF=/share/slurm/{node}/slurm.conf
            slurmd -D -N {node} >/tmp/slurmd-{node}.log 2>&1 &"""
        )

    def run(self, script):
        return self.guest.run(f"{self.environment}\n{script}")

    def submit(self, node, command):
        """Returns the id of a batch job of the ordinary user."""
        as_user = f"setpriv --reuid={USER} --regid={USER} --clear-groups"
        said = self.run(f"{as_user} sbatch --parsable -w {node} -o /dev/null --wrap '{command}'")
        return said.split()[-1]

    def log(self):
        return self.guest.run("tail -n 30 /tmp/slurm*.log")
