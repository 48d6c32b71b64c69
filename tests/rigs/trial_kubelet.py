"""The chart and the image on a real kubelet. `scripts/endurance kubelet` runs this, and CI does not.

The tests share one node and one release, and each upgrades it to the values that it needs.
"""

import json

import pytest

from guest import ADD_DEVICE
from harness import package
from kubelet import BUSYBOX, NAME, KubeletPlane, Node, condition

LINK_LAYER = "/sys/class/infiniband/rxe0/ports/1/link_layer"
PROGRAM = "/opt/ibmedic/bin/ibmedic"
ETHERNET = {"link_layers": ["Ethernet"]}
REPORTS = {"condition": True, "events": True, "taint": True}
PODS = "/api/v1/namespaces/ml/pods"
# The server holds the card until a client has come and gone.
PINGPONG = "ibv_rc_pingpong -d rxe0 -g 1 -n 10"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    image = package("image")
    plane = KubeletPlane(tmp_path_factory.mktemp("plane"))
    try:
        node = Node(tmp_path_factory.mktemp("node"), plane, image)
        node.boot("rig_systemd=1")
        try:
            node.join()
            plane.call("kubectl create namespace ml")
            yield node
        finally:
            node.power_off()
    finally:
        plane.close()


@pytest.fixture
def surveyed(node):
    """Only an InfiniBand port is surveyed, so the soft RoCE port is made to say that it is one."""
    node.run(f"echo InfiniBand >/tmp/layer; mount --bind /tmp/layer {LINK_LAYER}")
    yield node
    node.run(f"umount --lazy {LINK_LAYER}")


def status(node):
    return json.loads(node.run("busybox wget -qO- http://127.0.0.1:10315/api/v1/status"))


def obstacle(node):
    def reasons():
        return set(node.scrape().each("ib_subnet_manager_unknown", "reason")) - {"not_asked"}

    [reason] = node.until(reasons)
    return reason


def holders(node):
    found = node.scrape().find("ib_device_workload_info", device="rxe0")
    return [(labels["kind"], labels["workload"]) for labels, _ in found]


def submit(node, name, command):
    """The job's image is busybox, so it borrows the node's programs."""
    container = {
        "name": "job",
        "image": BUSYBOX,
        "command": ["/busybox", "chroot", "/node", *command.split()],
        "securityContext": {"privileged": True},
        "volumeMounts": [{"name": "node", "mountPath": "/node"}],
    }
    spec = {
        "hostNetwork": True,
        "restartPolicy": "Never",
        "containers": [container],
        "volumes": [{"name": "node", "hostPath": {"path": "/"}}],
    }
    node.plane.ask(PODS, {"metadata": {"name": name}, "spec": spec})


def job(node, name):
    return node.plane.ask(f"{PODS}/{name}")


def wait_for_phase(node, name, phase):
    def has_reached_it():
        assert (now := job(node, name)["status"]["phase"]) != "Failed"
        return now == phase

    node.until(has_reached_it)


def start_training(node, name):
    submit(node, name, PINGPONG)
    wait_for_phase(node, name, "Running")
    node.until(lambda: ":18515" in node.run("busybox netstat -ltn"))


def finish_training(node, name):
    node.run(f"{PINGPONG} 127.0.0.1")
    wait_for_phase(node, name, "Succeeded")


def annotations(node):
    every = node.object()["metadata"].get("annotations", {})
    return {key: value for key, value in every.items() if key.startswith("ibmedic/")}


def slot_holder(node):
    return node.plane.get("lease ibmedic-slot-000").get("spec", {}).get("holderIdentity")


def loaded_version(node):
    return node.run("cat /sys/module/rdma_rxe/version 2>/dev/null", None).strip()


def journal(node):
    return json.loads(node.run(f"{PROGRAM} heal history --format=json"))["entries"]


@pytest.fixture
def drifting(node):
    """Version 1.0 of the driver is loaded, and 2.0 on disk. /tmp/hold keeps it from loading."""
    node.run(f"{node.install_script('1.0')}rdma link delete rxe0; rmmod rdma_rxe{ADD_DEVICE}")
    wait = "while [ -e /tmp/hold ]; do touch /tmp/held; sleep 1; done"
    # A real driver finds its card by itself.
    load = "/sbin/modprobe --ignore-install rdma_rxe && rdma link add rxe0 type rxe netdev v0"
    node.write("/etc/modprobe.d/rxe.conf", f"install rdma_rxe {wait}; {load}\n")
    node.run(node.install_script("2.0"))
    yield node
    print(node.log(), node.run("cat /var/lib/ibmedic/hook.log", None))
    node.run("rm -f /etc/modprobe.d/rxe.conf /tmp/hold /tmp/held")
    # This pod would repair the drift that the next test prepares.
    node.plane.call("helm uninstall ibmedic --namespace ibmedic")
    node.until(lambda: not node.pod())
    node.run("rm -r /var/lib/ibmedic")


def install_healer(node):
    healing = {
        "mode": "enforce",
        "hold": "1s",
        "boot_grace": "0s",
        "remedies": ["reload-driver"],
    }
    config = {
        "expect": ETHERNET | {"driver": {"version": "2.0"}},
        "collectors": {"driver": {"module": "rdma_rxe"}},
        "healing": healing,
    }
    node.install(config=config, healing={"enabled": True}, report=REPORTS)


def wait_until_given_back(node):
    def is_back():
        assert annotations(node).get("ibmedic/repair") != "failed", annotations(node)
        return not annotations(node) and not node.taints()

    node.until(is_back)
    assert not node.is_cordoned() and not slot_holder(node)
    node.until(lambda: condition(node.object(), "InfiniBandHealthy") == "True")


def test_the_default_pod_only_watches_and_says_what_it_cannot_see(surveyed):
    node = surveyed
    node.install()
    assert node.scrape()("ib_port_state_id", device="rxe0") == 4
    rights = node.in_pod("/bin/busybox cat /proc/1/status")
    for line in "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2":
        assert line in rights
    mounts = [line.split() for line in node.in_pod("/bin/busybox cat /proc/1/mounts").splitlines()]
    of_node = {path: options for _, path, _, options, *_ in mounts if path.startswith("/host/")}
    assert of_node["/host/sys"].startswith("ro,")
    assert not any("secrets" in path for _, path, *_ in mounts)
    for path in "/host/etc/new", "/host/proc/sys/kernel/hostname", "/host/sys/class/net/v0/mtu":
        assert "Read-only" in node.in_pod(f"/bin/busybox touch {path}", 1)

    assert "umad0" in node.run("ls /dev/infiniband")
    assert obstacle(node) == "container_lacks_device"
    unknown = status(node)["unknown"]
    assert (
        "/dev/infiniband; set the chart's `fabricAccess" in unknown["no_subnet_manager"]["reason"]
    )
    assert "fabricAccess" in unknown["verbs_unavailable"]["reason"]
    assert "`workloads: true`" in unknown["memlock_low"]["reason"]
    assert "/dev/kmsg; set the chart's `fabricAccess" in node.log()

    start_training(node, "unseen")
    reason = node.until(lambda: status(node)["snapshot"]["workloads_unknown_because"])
    assert "`workloads: true`" in reason
    assert holders(node) == [] and node.scrape()("ib_device_workloads", device="rxe0") is None
    finish_training(node, "unseen")


def test_with_workloads_an_unprivileged_pod_names_the_job(node):
    node.install(workloads=True, config={"expect": ETHERNET})
    start_training(node, "train-0")
    node.until(lambda: holders(node) == [("pod", "ml/train-0")])
    finish_training(node, "train-0")
    node.until(lambda: holders(node) == [])


def test_with_fabric_access_it_opens_the_port_and_reads_the_kernels_log(surveyed):
    surveyed.install(fabricAccess=True)
    # Soft RoCE has no QP0, which only a process that has opened the umad node can find out.
    assert obstacle(surveyed) == "no_qp0"
    assert "fabricAccess" not in json.dumps(status(surveyed)) + surveyed.log()


def test_the_healing_pod_waits_for_a_job_repairs_the_node_and_gives_it_back(drifting):
    node = drifting
    start_training(node, "train-1")
    install_healer(node)
    node.until(lambda: node.scrape()("ibmedic_healing_blocked", reason="draining"))
    assert node.is_cordoned() and slot_holder(node) == NAME
    assert holders(node) == [("pod", "ml/train-1")]
    submit(node, "next", "grep -x 2.0 /sys/module/rdma_rxe/version")
    node.until(lambda: condition(job(node, "next"), "PodScheduled") == "False")
    assert loaded_version(node) == "1.0"

    finish_training(node, "train-1")
    wait_until_given_back(node)
    wait_for_phase(node, "next", "Succeeded")
    assert [entry["result"] for entry in journal(node)] == ["healed"]
    assert node.container()["restartCount"] == 0
    assert "uverbs0" in node.in_pod("/bin/busybox ls /dev/infiniband")
    events = node.plane.ask("/api/v1/namespaces/default/events")["items"]
    assert {"InfiniBandRepairPending", "InfiniBandRepairOver"} <= {e["reason"] for e in events}


def test_a_repair_outlives_a_killed_container_and_a_deleted_pod(drifting):
    node = drifting
    node.run("touch /tmp/hold")
    install_healer(node)
    node.until(lambda: "held" in node.run("ls /tmp"))

    def assert_in_mid_repair():
        node.run("rm /tmp/held; until [ -e /tmp/held ]; do sleep 1; done")
        assert loaded_version(node) == ""
        assert node.is_cordoned() and slot_holder(node) == NAME
        assert annotations(node)["ibmedic/repair"] == "repairing"

    assert_in_mid_repair()
    node.kill_container()
    node.until(lambda: node.container()["restartCount"] == 1 and node.container()["ready"])
    assert_in_mid_repair()
    old = node.pod()
    node.plane.call(f"kubectl delete pod {old['metadata']['name']} --grace-period=1 --wait=false")
    node.next_pod(old)
    assert_in_mid_repair()

    node.run("rm /tmp/hold")
    wait_until_given_back(node)
    assert loaded_version(node) == "2.0"
    assert [entry["result"] for entry in journal(node)] == ["healed"]
    assert "ibmedic-step" not in node.run("ls /sys/fs/cgroup")


def test_an_uninstall_takes_the_taint_and_the_condition_away(node):
    config = {"expect": ETHERNET, "cluster": {"hold": "0s"}}
    node.install(config=config, report=REPORTS, unmarkOnUninstall=True)
    node.plane.call(f"kubectl taint node {NAME} theirs=1:NoSchedule")
    node.run("ip link set v0 down")
    node.until(lambda: "ibmedic/unhealthy" in node.taints())
    node.until(lambda: condition(node.object(), "InfiniBandHealthy") == "False")

    node.plane.call(f"helm uninstall ibmedic --namespace ibmedic --timeout={node.patience}s")
    node.until(lambda: not node.pod())
    assert f"{NAME}: removed the taint, the condition" in node.log("ibmedic-unmark-*")
    assert node.taints() == ["theirs"] and annotations(node) == {}
    assert condition(node.object(), "InfiniBandHealthy") is None
    assert condition(node.object(), "Ready") == "True"
    left = "serviceaccounts,clusterroles,clusterrolebindings,validatingadmissionpolicies"
    assert "ibmedic" not in node.plane.call(f"kubectl get -o name {left}").stdout
