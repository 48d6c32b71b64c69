"""The chart's default pod under the real runc, with a made-up tree as its node.

The test plays the kubelet and containerd: it turns the rendered DaemonSet into runc's spec.
"""

import contextlib
import json
import os
import shlex
import socket
import subprocess
import uuid
from pathlib import Path

import pytest
import yaml

from control_plane import BIN, CHART
from harness import BINARY, LIMIT, PATIENT, Metrics, Program, tool
from hosts import catalog
from processes import add_verbs_nodes

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or not BIN.exists(), reason="needs root and Helm")

# These are file systems of their own on a usual node.
SUBMOUNTS = """boot boot/efi dev dev/shm home mnt/lustre proc/sys/fs/binfmt_misc run run/lock
    sys/firmware/efi/efivars sys/fs/bpf sys/fs/cgroup sys/kernel/debug var/lib/kubelet""".split()
SOCKETS = """run/containerd/containerd.sock run/systemd/private run/dbus/system_bus_socket
    var/lib/kubelet/pod-resources/kubelet.sock var/snap/containerd.sock""".split()
LOOK_AROUND = """find /host -type s
    find /host -type d -exec sh -c 'for each; do touch $each/new 2>/dev/null && echo $each; done' - {} +
    touch /var/lib/ibmedic/new"""


def render(*arguments):
    command = [BIN / "helm", "template", "ibmedic", CHART, *arguments]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    [pod] = [each for each in yaml.safe_load_all(text) if each and each["kind"] == "DaemonSet"]
    return pod["spec"]["template"]["spec"]


@pytest.fixture(scope="module")
def default_pod():
    return render()


def bind(source, target, *options):
    return dict(type="bind", source=str(source), destination=str(target), options=list(options))


class Runtime(Program):
    """`root` is the node, and the image is this machine's /usr with the built program."""

    def source_of(self, volume):
        if "hostPath" not in volume:
            (folder := self.directory / volume["name"]).mkdir(exist_ok=True)
            return folder
        path = self.root / volume["hostPath"]["path"].lstrip("/")
        if volume["hostPath"].get("type") == "DirectoryOrCreate":
            path.mkdir(parents=True, exist_ok=True)
        return path

    def mounts(self, pod):
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in sorted(pod["containers"][0]["volumeMounts"], key=lambda m: m["mountPath"]):
            options = ["rbind", "rslave" if "mountPropagation" in mount else "rprivate"]
            options += ["ro"] * mount.get("readOnly", False)
            options += ["rro"] * ("recursiveReadOnly" in mount)
            yield bind(self.source_of(volumes[mount["name"]]), mount["mountPath"], *options)

    def in_pod(self, pod, arguments, prepare="true"):
        # Every node has these, but a made-up one only if a test writes there.
        for name in "etc lib usr proc/1/net sys/firmware sys/fs sys/kernel".split():
            (self.root / name).mkdir(parents=True, exist_ok=True)
        (self.root / "proc/modules").touch()
        (self.directory / "image").mkdir(exist_ok=True)
        image = [Path(name) for name in ("/usr", "/bin", "/lib", "/lib64") if Path(name).exists()]
        context = pod["containers"][0]["securityContext"]
        assert context["capabilities"] == {"drop": ["ALL"]}
        assert pod["hostPID"] == ("--path.procfs=/proc" in pod["containers"][0]["args"])
        namespaces = ["mount", "ipc"] + ["pid"] * (not pod["hostPID"])
        spec = {
            "ociVersion": "1.0.2",
            "root": {"path": "image", "readonly": context["readOnlyRootFilesystem"]},
            "process": {
                "args": arguments,
                "cwd": "/",
                "env": ["PATH=/usr/bin:/bin"],
                "user": {"uid": context["runAsUser"], "gid": 0},
                "capabilities": {},
                "noNewPrivileges": not context["allowPrivilegeEscalation"],
            },
            "mounts": [
                dict(type="proc", source="proc", destination="/proc"),
                dict(type="tmpfs", source="tmpfs", destination="/dev"),
                *(bind(path.resolve(), path, "bind", "ro") for path in image),
                bind(BINARY, "/opt/ibmedic/bin/ibmedic", "bind", "ro"),
                *self.mounts(pod),
            ],
            "linux": {"namespaces": [{"type": kind} for kind in namespaces]},
        }
        (self.directory / "config.json").write_text(json.dumps(spec))
        runc = shlex.join([tool("runc"), "--root=runc", "run", f"ibmedic-{uuid.uuid4().hex}"])
        done = subprocess.run(
            [
                *"unshare --mount --net --pid --fork --mount-proc sh -ec".split(),
                f"{prepare}\n{runc}",
            ],
            cwd=self.directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=LIMIT,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def ibmedic(self, pod, command, **options):
        flags = [each for each in pod["containers"][0]["args"] if not each.startswith("--web.")]
        return self.in_pod(pod, ["/opt/ibmedic/bin/ibmedic", command, PATIENT, *flags], **options)

    def reach(self, pod, submounts):
        """Returns the sockets that the pod sees, and the node's folders that it can write to."""
        for name in [*submounts, *map(os.path.dirname, SOCKETS)]:
            (self.root / name).mkdir(parents=True, exist_ok=True)
        for name in SOCKETS:
            with contextlib.chdir(self.root), socket.socket(socket.AF_UNIX) as listener:
                Path(name).unlink(missing_ok=True)
                listener.bind(name)
        prepare = "\n".join(f"mount --bind root/{name} root/{name}" for name in submounts)
        return set(self.in_pod(pod, ["sh", "-c", LOOK_AROUND], prepare).split())


@pytest.fixture
def runtime(tmp_path):
    return Runtime(tmp_path)


def test_without_recursive_mounts_it_reaches_no_socket_and_nothing_writable(runtime):
    catalog.one_card(runtime.root)
    pod = render("--kube-version=1.30.0")
    assert "recursiveReadOnly" not in json.dumps(pod)
    assert runtime.reach(pod, SUBMOUNTS) == set()
    assert (runtime.root / "var/lib/ibmedic/new").exists()

    # A read-only mount of the whole root gives all of that away.
    pod["volumes"].append({"name": "root", "hostPath": {"path": "/"}})
    pod["containers"][0]["volumeMounts"] = [
        {"name": "root", "mountPath": "/host", "readOnly": True},
        {"name": "state", "mountPath": "/var/lib/ibmedic"},
    ]
    assert runtime.reach(pod, SUBMOUNTS) >= {f"/host/{name}" for name in SUBMOUNTS + SOCKETS}


def test_with_recursive_mounts_an_unusual_file_system_is_read_only_too(runtime, default_pod):
    catalog.one_card(runtime.root)
    unusual = ["usr/local", "run/mellanox/drivers/usr/src"]
    assert runtime.reach(default_pod, SUBMOUNTS + unusual) == set()


def steady(metrics):
    """Leaves out the program's own figures, the values that change with time, and the check that
    needs the node's processes."""
    return {
        (name, labels): None if "_seconds" in name else value
        for (name, labels), value in metrics.series.items()
        if not name.startswith("process_") and ("check", "memlock_low") not in labels
    }


@pytest.mark.parametrize("build", catalog.ALL)
def test_it_reports_what_the_whole_node_shows(runtime, default_pod, build):
    build(runtime.root).write("/run/mellanox/drivers/.driver-ready", "")
    whole = runtime.metrics()
    assert steady(Metrics(runtime.ibmedic(default_pod, "metrics"))) == steady(whole)


def test_the_parts_of_a_real_proc_can_be_mounted(runtime, default_pod):
    catalog.one_card(runtime.root)
    # A kernel without loadable modules has no list of them.
    pod = (
        default_pod
        if Path("/proc/modules").exists()
        else render("--set=hostPaths./proc/modules=false")
    )
    files = [f"/host/proc/{name}" for name in ("sys/kernel/osrelease", "uptime", "1/net/route")]
    said = runtime.in_pod(pod, ["cat", *files], "mount -t proc proc root/proc")
    assert said.split()[0] == os.uname().release


def test_a_folder_can_be_added_or_dropped():
    pod = render('--set-json=hostPaths={"/mnt/Azure_agent": true, "/boot/efi": false}')
    paths = {volume["name"]: volume.get("hostPath", {}).get("path") for volume in pod["volumes"]}
    assert paths["host-mnt-azure-agent"] == "/mnt/Azure_agent" and "/boot/efi" not in paths.values()


def test_only_a_pod_that_is_asked_to_see_workloads_gets_the_nodes_processes(runtime, default_pod):
    node = catalog.one_card(runtime.root)
    [verbs] = add_verbs_nodes(node).values()
    assert not default_pod["hostPID"]
    assert "a pod needs hostPID" in runtime.ibmedic(default_pod, "status")

    # No kernel here has netlink for a made-up card, so the holder is one that the pod may look at.
    node.write(verbs, "")
    node.mkdir("/var/log/pods/ml_train-0_1234")
    hold = f"""setpriv --bounding-set=-all sleep 600 <root{verbs} >/dev/null 2>&1 &
        until grep -q sleep /proc/$!/comm; do sleep 0.1; done"""
    pod = render("--set=workloads=true")
    metrics = Metrics(runtime.ibmedic(pod, "metrics", prepare=hold))
    assert metrics.labels("ib_device_workload_info")["workload"] == "sleep"
    assert runtime.in_pod(pod, ["ls", "/host/var/log/pods"]) == "ml_train-0_1234\n"
