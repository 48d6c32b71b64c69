"""Processes of a made-up node that hold its cards, and the cgroups that schedulers give them."""

POD_UID = "8f1c2b9e-3d4a-4e6f-9a7b-0c1d2e3f4a5b"
LOGIN = "0::/user.slice/user-1000.slice/session-3.scope"


def slurm_cgroup(job):
    return f"0::/system.slice/slurmstepd.scope/job_{job}/step_0/user/task_0"


def pod_cgroup(uid=POD_UID):
    pod = f"kubepods-burstable-pod{uid.replace('-', '_')}.slice"
    return f"0::/kubepods.slice/kubepods-burstable.slice/{pod}/cri-containerd-{'ab' * 32}.scope"


def add_verbs_nodes(tree):
    """Numbers them against the order of the devices, so that a guess from the name is wrong.

    Returns each device's node.
    """
    devices = sorted(path.name for path in tree.path("/sys/class/infiniband").iterdir())
    tree.remove("/sys/class/infiniband_verbs")
    nodes = {}
    for number, device in enumerate(reversed(devices)):
        tree.write(f"/sys/class/infiniband_verbs/uverbs{number}/ibdev", device)
        nodes[device] = f"/dev/infiniband/uverbs{number}"
    start_process(tree, 1, "systemd", cgroup="0::/init.scope")
    return nodes


def start_process(tree, number, name, *files, cgroup=LOGIN, parent=1, title=None):
    """All that must not leave the node holds the word SECRET."""
    path = f"/proc/{number}"
    tree.write(f"{path}/comm", name)
    tree.write(f"{path}/cgroup", cgroup)
    tree.write(f"{path}/cmdline", (title or "train\0--token=SECRET").encode() + b"\0")
    tree.write(f"{path}/environ", b"USER=SECRET\0")
    tree.write(f"{path}/status", f"Tgid:\t{number}\nPPid:\t{parent if number > 1 else 0}")
    for descriptor, file in enumerate(["/dev/null", "/home/SECRET/log", "socket:[4242]", *files]):
        tree.raw_link(f"{path}/fd/{descriptor}", file)
