"""A real kubelet, containerd and runc in the QEMU guest, under the real control plane.

The guest's only way out is the address of the `kubernetes` Service, which QEMU hands to the API
server on loopback. So pods need no kube-proxy, and the API server cannot reach the kubelet.
"""

import hashlib
import io
import json
import shutil
import tarfile
import time

from control_plane import BIN, SERVICE_ADDRESS, ControlPlane
from guest import ADD_DEVICE, SPEEDUPS, Guest, output
from harness import PATIENT, eventually, tool

NAME = "n1"
ADDRESS = "10.96.0.15"
IMAGE = {"repository": "localhost/ibmedic", "tag": "ibmedic", "pullPolicy": "Never"}
BUSYBOX = "localhost/busybox:0"

CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
"""
# Every pod has the node's network, but a node without a CNI file is never ready.
CNI = {"cniVersion": "1.0.0", "name": "none", "plugins": [{"type": "loopback"}]}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": "127.0.0.1",
    "authentication": {"webhook": {"enabled": False}},
    "cgroupDriver": "cgroupfs",
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
    "runtimeRequestTimeout": "15m",
}
START = f"""
modprobe -a virtio_net virtio_blk ext4 overlay
mount -t ext4 /dev/vda /var/lib
ip address add {ADDRESS}/24 dev eth0
ip link set eth0 up
echo {NAME} >/proc/sys/kernel/hostname
export PATH=/var/lib/bin:$PATH GOGC=400
containerd >/share/containerd.log 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
ctr -n k8s.io --connect-timeout 5m images import /share/busybox.tar
ctr -n k8s.io --connect-timeout 5m images import --base-name {IMAGE["repository"]} /share/ibmedic.tar
kubelet --config=/etc/kubelet.json --kubeconfig=/etc/kubeconfig --node-ip={ADDRESS} \\
  --housekeeping-interval=1m --node-labels=feature.node.kubernetes.io/pci-15b3.present=true >/share/kubelet.log 2>&1 &
"""


def write_busybox_image(target):
    """Writes the image of sandboxes and jobs, in the format of `docker save`."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as tar:
        tar.add(tool("busybox"), "busybox")
    digest = "sha256:" + hashlib.sha256(layer.getvalue()).hexdigest()
    # As process 1, a bare `sleep` would ignore SIGTERM.
    pause = ["/busybox", "sh", "-c", "trap exit TERM; /busybox sleep 2147483647 & wait"]
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": pause},
        "rootfs": {"type": "layers", "diff_ids": [digest]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [BUSYBOX], "Layers": ["layer.tar"]}]
    files = {
        "layer.tar": layer.getvalue(),
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(target, "w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))


def condition(item, kind):
    conditions = item["status"].get("conditions", [])
    return next((each["status"] for each in conditions if each["type"] == kind), None)


class KubeletPlane(ControlPlane):
    controllers = ControlPlane.controllers + ",job,nodelifecycle,root-ca-cert-publisher"


class Node(Guest):
    patience = 1200
    # Pods have memory limits.
    speedups = SPEEDUPS.replace("cgroup_disable=memory,", "cgroup_disable=")

    def __init__(self, directory, plane, image):
        super().__init__(directory)
        self.plane = plane
        shutil.copy(image, self.share / "ibmedic.tar")
        write_busybox_image(self.share / "busybox.tar")
        # The guest's root is in memory. The programs, the images and ibmedic's state get a disk.
        (programs := directory / "disk/bin").mkdir(parents=True)
        for program in BIN / "kubelet", *map(tool, ["containerd", "containerd-shim-runc-v2"]):
            shutil.copy(program, programs)
        for program in "ctr", "runc":
            shutil.copy(tool(program), programs)
        output(tool("mke2fs"), "-t", "ext4", "-d", programs.parent, directory / "disk.img", "4G")

    def _fill_initrd(self, root):
        super()._fill_initrd(root)
        self._copy_modules(["virtio_net", "virtio_blk", "ext4", "overlay"], root)

    def _further_qemu_options(self):
        relay = f"{tool('busybox')} nc {self.plane.address.replace(':', ' ')}"
        network = "user,id=api,restrict=on,ipv6=off,net=10.96.0.0/24"
        return [
            # The guest's clock counts instructions. Otherwise, on a busy machine, the kubelet's
            # periodic work takes all of the guest's time, and containerd's deadlines run out.
            *("-icount", "shift=1"),
            *("-drive", f"file={self.directory}/disk.img,format=raw,if=virtio,cache=unsafe"),
            *("-netdev", f"{network},guestfwd=tcp:{SERVICE_ADDRESS}:443-cmd:{relay}"),
            *("-device", "virtio-net-pci,netdev=api,romfile="),
        ]

    def until(self, holds):
        """As `eventually`, but it polls seldom, since the emulator needs the processor."""
        return eventually(lambda: holds() or time.sleep(2), self.patience)

    def join(self):
        config = json.loads((self.plane.directory / "kubeconfig").read_text())
        server = {"server": f"https://{SERVICE_ADDRESS}", "certificate-authority": "/etc/api.crt"}
        config["clusters"][0]["cluster"] = server
        config["users"][0]["user"] = {"token": self.plane.node_token}
        self.write("/etc/api.crt", self.plane.ca.read_text())
        self.write("/etc/kubeconfig", json.dumps(config))
        self.write("/etc/kubelet.json", json.dumps(KUBELET))
        self.write("/etc/containerd/config.toml", CONTAINERD)
        self.write("/etc/cni/net.d/none.conflist", json.dumps(CNI))
        self.run(ADD_DEVICE + START)
        self.until(lambda: self.plane.get("nodes")["items"])
        self.until(lambda: condition(self.object(), "Ready") == "True" and not self.taints())

    def object(self):
        return self.plane.get(f"node {NAME}")

    def taints(self):
        return [taint["key"] for taint in self.object()["spec"].get("taints", [])]

    def is_cordoned(self):
        return self.object()["spec"].get("unschedulable", False)

    def pod(self):
        return self.plane.pods().get(NAME)

    def next_pod(self, old):
        """Waits until a pod other than `old` is ready."""

        def is_there():
            pod = self.pod()
            is_new = pod and (not old or pod["metadata"]["uid"] != old["metadata"]["uid"])
            return is_new and condition(pod, "Ready") == "True"

        self.until(is_there)

    def install(self, **values):
        """Installs or upgrades the chart, and waits for its new pod."""
        old = self.pod()
        usual = {"image": IMAGE, "extraArgs": [PATIENT, "--collect.interval=10s"]}
        self.plane.helm("upgrade --install --create-namespace", usual | values)
        self.next_pod(old)

    def log(self, pod=None):
        """Stands for `kubectl logs`. By default it is the DaemonSet's pod."""
        name = pod or self.pod()["metadata"]["name"]
        return self.run(f"cat /var/log/pods/ibmedic_{name}_*/*/*.log", None)

    def container(self):
        return self.pod()["status"]["containerStatuses"][0]

    def _container_id(self):
        return self.container()["containerID"].removeprefix("containerd://")

    def _runc(self, arguments, code=0):
        return self.run(f"/var/lib/bin/runc --root /run/containerd/runc/k8s.io {arguments}", code)

    def in_pod(self, command, code=0):
        """Stands for `kubectl exec`."""
        return self._runc(f"exec {self._container_id()} {command}", code)

    def kill_container(self):
        self._runc(f"kill --all {self._container_id()} KILL")
