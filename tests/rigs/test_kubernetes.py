"""The chart, and real exporters with their pods' tokens, against a real control plane."""

import contextlib
import http.server
import json
import os
import re
import shutil
import ssl
import threading
import time
from pathlib import Path

import pytest
import yaml

from certificates import certify
from control_plane import CHART, CORE, ControlPlane
from harness import LIMIT, SOURCE, eventually, is_alive
from members import Member, repairs
from repairs import REPAIR, heal_in_turn

NAMES = [
    f"n{index:02}" for index in range(20 if os.environ.get("IBMEDIC_ENDURANCE") == "full" else 6)
]
LINUX = {"kubernetes.io/os": "linux"}
WITH_CARD = LINUX | {"feature.node.kubernetes.io/pci-15b3.present": "true"}
EVERYTHING = {
    "report": {"condition": True, "events": True, "taint": True},
    "healing": {"enabled": True, "slots": 2},
}
TAINT = "ibmedic/unhealthy"
KURED = "weave.works/kured-reboot-in-progress"
NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
NO_SCALE_DOWN = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
OFED_UPGRADE = "nvidia.com/ofed-driver-upgrade-state"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("plane"))
    try:
        plane.add_nodes(NAMES, WITH_CARD)
        plane.add_nodes(["no-card"], LINUX)
        plane.helm("install --create-namespace", EVERYTHING)
        pods = eventually(lambda: len(found := plane.pods()) == len(NAMES) and found)
        for name in NAMES:
            plane.give_credentials(plane.directory / name, pods[name])
        yield plane
    finally:
        plane.close()


def is_in_use(directory):
    """Whether a process has its state below the directory."""
    for process in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if (
                f"--state.dir={directory}/".encode()
                in Path(f"/proc/{process}/cmdline").read_bytes()
            ):
                return True
    return False


class Cluster:
    def __init__(self, plane, directory):
        self.plane, self.directory, self.members = plane, directory, []
        self.shipped = yaml.safe_load(plane.get("configmap ibmedic")["data"]["config.yaml"])[
            "cluster"
        ]

    def add(self):
        self.members.append(member := Member(self.directory, NAMES[len(self.members)]))
        shutil.copytree(self.plane.directory / member.name, member.directory / "credentials")
        return member

    def settings(self, member, **more):
        place = {
            "api_server": f"https://{self.plane.address}",
            "credentials": member.directory / "credentials",
        }
        return (
            self.shipped
            | {
                "node_name": member.name,
                "hold": "0s",
                "kubernetes": self.shipped["kubernetes"] | place,
            }
            | more
        )

    def watcher(self, **more):
        member = self.add()
        member.configure(cluster=self.settings(member, **more))
        member.server = member.serve("--collect.interval=200ms")
        eventually(lambda: self.condition(member).get("status") == "True")
        return member

    def drifted(self, count, body=None, healing=None, **more):
        members = [self.add() for _ in range(count)]
        for member in members:
            member.drift(self.settings(member, **more), *[body] * bool(body), **(healing or {}))
        return members

    def node(self, member):
        return self.plane.get(f"node {member.name}")

    def condition(self, member, kind="InfiniBandHealthy"):
        return next(
            (each for each in self.node(member)["status"]["conditions"] if each["type"] == kind), {}
        )

    def where(self, test):
        return {
            node["metadata"]["name"]
            for node in self.plane.get("nodes")["items"]
            if test(node["spec"])
        }

    def tainted(self):
        return self.where(lambda spec: TAINT in [taint["key"] for taint in spec.get("taints", [])])

    def cordoned(self):
        return self.where(lambda spec: spec.get("unschedulable"))

    def holders(self):
        return {
            lease.get("spec", {}).get("holderIdentity")
            for lease in self.plane.get("leases")["items"]
        } - {None}

    def ledger(self):
        return self.plane.get("configmap ibmedic-fleet").get("data", {})

    def annotations(self, member):
        return self.node(member)["metadata"].get("annotations", {})

    def annotate(self, member, annotations):
        self.plane.patch(f"node {member.name}", {"metadata": {"annotations": annotations}})

    def start_pod(self, member, name="train", **labels):
        spec = {"nodeName": member.name, "containers": [{"name": "a", "image": "a"}]}
        self.plane.create("pod", name, {"labels": labels}, spec=spec)

    def draining(self, **more):
        """Returns a drifted node that holds a slot, and waits for the pod `train`."""
        [member] = self.drifted(1, **more)
        self.start_pod(member)
        assert "default/train" in member.run("heal", code=1).stdout
        assert self.cordoned() == self.holders() == {member.name}
        return member

    def failures(self):
        return {key.removeprefix("failed.") for key in self.ledger() if key.startswith("failed.")}

    def assert_given_back(self, member):
        assert self.cordoned() == self.holders() == self.failures() == set()
        assert self.annotations(member) == {}

    def close(self):
        (self.directory / "go").touch()
        for member in self.members:
            member.close()
        eventually(lambda: all("running" not in member.results() for member in self.members))
        # A pass outlives the server that started it, and would mark a node of the next test.
        eventually(lambda: not is_in_use(self.directory))
        for pod in self.plane.get("pods")["items"]:
            self.plane.delete(f"pod {pod['metadata']['name']}")
        for member in self.members:
            labels = {key: None for key in self.node(member)["metadata"]["labels"]} | WITH_CARD
            self.plane.patch(
                f"node {member.name}",
                {
                    "spec": {"unschedulable": None, "taints": [NOT_READY]},
                    "metadata": {"annotations": None, "labels": labels},
                },
            )
        for name in ("fleet", "taints"):
            self.plane.patch(f"configmap ibmedic-{name}", {"data": None})
        for slot in range(2):
            self.plane.patch(f"lease ibmedic-slot-00{slot}", {"spec": None})


@pytest.fixture
def cluster(plane, tmp_path):
    cluster = Cluster(plane, tmp_path)
    yield cluster
    cluster.close()


def until_go(cluster):
    return f"until [ -e {cluster.directory}/go ]; do sleep 0.1; done"


def held(cluster):
    return f"{until_go(cluster)}; {REPAIR}"


def test_a_finding_sets_the_condition_an_event_and_a_taint_and_clears_them(plane, cluster):
    member = cluster.watcher()
    plane.call(f"kubectl taint node {member.name} theirs=1:NoSchedule")
    theirs = cluster.node(member)["spec"]["taints"]
    member.node.cards[0].port.down()
    eventually(lambda: cluster.tainted() == {member.name})
    eventually(lambda: cluster.condition(member)["status"] != "True")
    condition = cluster.condition(member)
    assert (condition["status"], condition["reason"], condition["message"]) == (
        "False",
        "PortDown",
        "critical: port_down mlx5_0:1",
    )
    describe = f"kubectl describe node {member.name}"
    eventually(lambda: "InfiniBandPortDown" in plane.call(describe).stdout)

    # The exporter writes to its Node only when something has changed, even after a restart.
    version = cluster.node(member)["metadata"]["resourceVersion"]
    member.server.stop()
    server = member.serve("--collect.interval=200ms")
    eventually(lambda: server.scrape()("ibmedic_cluster_in_step") == 1)
    assert cluster.node(member)["metadata"]["resourceVersion"] == version

    member.node.cards[0].port.up()
    eventually(lambda: cluster.tainted() == set())
    assert cluster.node(member)["spec"]["taints"] == theirs
    eventually(lambda: cluster.condition(member)["status"] == "True")
    assert cluster.condition(member, "Ready")["status"] == "True"


def test_a_pod_may_write_only_about_its_own_node(plane, cluster):
    member = cluster.add()
    member.configure(cluster=cluster.settings(member, node_name=NAMES[-1]))
    assert "only about its own node" in member.run("report", code=1).stderr
    token = "--token=" + (member.directory / "credentials/token").read_text().strip()
    for what, changes in [
        (f"node {NAMES[-1]}", {"spec": {"unschedulable": True}}),
        (f"node {member.name}", {"metadata": {"labels": {"mine": "yes"}}}),
        (f"node {member.name}", {"spec": {"taints": None}}),
        ("configmap ibmedic-fleet", {"data": {"paused": "false"}}),
        ("configmap ibmedic", {"data": {"config.yaml": ""}}),
    ]:
        command = f"kubectl patch {what} {token} --type=merge -p"
        assert "orbidden" in plane.call(command, json.dumps(changes), check=False).stderr


def test_the_cap_on_taints_and_a_link_that_keeps_coming_back(cluster):
    first, second = (cluster.watcher(max_excluded=1, relapses=2) for _ in range(2))
    port = first.node.cards[0].port
    for change, tainted in [(port.down, {first.name}), (port.up, set()), (port.down, {first.name})]:
        change()
        eventually(lambda: cluster.tainted() == tainted)
    port.up()
    second.node.cards[0].port.down()
    eventually(
        lambda: "cluster.max_excluded" in second.server.log
        and "port_down" not in cluster.condition(first)["message"]
    )
    assert cluster.tainted() == {first.name} and cluster.condition(second)["status"] == "False"

    def drained():
        return [member.server.scrape()("ibmedic_node_drained") for member in (first, second)]

    eventually(lambda: drained() == [1, 0])
    first.run("ack", "mlx5_0:1")
    eventually(lambda: cluster.tainted() == {second.name})
    eventually(lambda: drained() == [0, 1])


def test_a_healthy_node_makes_no_request_after_its_first_report(plane, cluster):
    member = cluster.add()
    member.drift(cluster.settings(member))
    member.node.write("/sys/module/mlx5_core/version", "24.10-1.1.4")
    earlier = len(plane.requests_of(member.name))
    server = member.serve("--collect.interval=100ms")
    eventually(lambda: server.scrape()("ibmedic_cluster_in_step") == 1)
    first = plane.requests_of(member.name)[earlier:]
    assert [each for each in first if each.startswith(("get", "list"))] == [
        f"get /api/v1/nodes/{member.name}"
    ]
    # The time is an input: it is twenty intervals.
    time.sleep(2)
    heal_in_turn(member)
    assert plane.requests_of(member.name)[earlier:] == first


def test_a_node_that_the_cap_refuses_rests_between_cheap_tries(plane, cluster):
    member = cluster.add()
    member.configure(cluster=cluster.settings(member, max_excluded=1))
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    plane.patch("configmap ibmedic-taints", {"data": {NAMES[-1]: now}})
    member.node.cards[0].port.down()
    member.run("report", code=1)
    earlier, began = len(plane.requests_of(member.name)), time.monotonic()
    member.serve("--collect.interval=100ms")
    made = eventually(lambda: len(new := plane.requests_of(member.name)[earlier:]) >= 4 and new)
    one_try = [f"get /api/v1/nodes/{member.name}", f"get {CORE}/configmaps/ibmedic-taints"]
    assert made[:4] == 2 * one_try and time.monotonic() - began >= 1


@pytest.mark.parametrize("owner, is_tainted", [("external", False), ("host", True)])
def test_no_taint_keeps_off_the_pod_that_brings_a_missing_driver(cluster, owner, is_tainted):
    member = cluster.add()
    member.configure(cluster=cluster.settings(member), expect={"driver": {"owner": owner}})
    member.node.cards[0].unregister()
    member.node.remove(f"{member.node.cards[0].pci_path}/driver")
    member.node.driver.unload()
    member.node.driver.uninstall()
    member.run("report")
    assert cluster.condition(member)["message"].startswith("critical")
    assert bool(cluster.tainted()) == is_tainted


def test_the_servers_certificate_is_verified_and_a_new_token_is_followed(plane, cluster):
    member = cluster.watcher()
    folder = member.directory / "credentials"
    port = plane.address.split(":")[1]
    settings = cluster.settings(member)
    member.configure(
        cluster=settings
        | {"kubernetes": settings["kubernetes"] | {"api_server": f"localhost:{port}"}}
    )
    assert "hostname mismatch" in member.run("report", code=1).stderr
    shutil.copy(certify(member.directory, "other"), folder / "ca.crt")
    member.node.cards[0].port.down()
    eventually(lambda: "its certificate is refused" in member.server.log)
    shutil.copy(plane.ca, folder / "ca.crt")
    (folder / "token").write_text("expired")
    eventually(lambda: "answers 401" in member.server.log)
    assert member.server.scrape()("ibmedic_cluster_in_step") == 0
    plane.give_credentials(folder, plane.pods()[member.name])
    eventually(lambda: cluster.condition(member)["status"] == "False")


def test_it_leaves_a_server_alone_that_answers_429(plane, cluster):
    times = []

    class Overloaded(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            times.append(time.monotonic())
            self.send_response(429)
            self.send_header("Retry-After", "3")
            self.end_headers()

    server = http.server.HTTPServer(("127.0.0.1", 0), Overloaded)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(plane.ca, plane.directory / "api.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    member = cluster.add()
    settings = cluster.settings(member)
    settings["kubernetes"]["api_server"] = f"127.0.0.1:{server.server_port}"
    member.configure(cluster=settings)
    member.serve("--collect.interval=100ms")
    eventually(lambda: times)
    member.node.cards[0].port.down()
    eventually(lambda: len(times) > 1)
    server.shutdown()
    assert times[1] - times[0] >= 3


def serve_all(members):
    # The rests of a refused node grow from its interval, and a large fleet costs processor time.
    interval = 25 * max(len(members), 8)
    return [member.serve(f"--collect.interval={interval}ms") for member in members]


def all_blocked_by(servers, reason):
    return all(server.scrape()("ibmedic_healing_blocked", reason=reason) for server in servers)


def test_a_drifted_fleet_heals_two_at_a_time(cluster):
    # The hook's length is an input: repairs that the fleet lets overlap then do.
    members = cluster.drifted(len(NAMES), held(cluster) + "; sleep 0.3")
    servers = serve_all(members)
    eventually(
        lambda: sum(
            bool(server.scrape()("ibmedic_healing_blocked", reason="fleet_slot"))
            for server in servers
        )
        == len(NAMES) - 2
    )
    started, _ = eventually(lambda: len((log := repairs(cluster.directory))[0]) == 2 and log)
    assert cluster.cordoned() == cluster.holders() == set(started)
    (cluster.directory / "go").touch()
    eventually(
        lambda: len(repairs(cluster.directory)[0]) == len(NAMES) and not cluster.holders(), 300
    )
    assert repairs(cluster.directory)[1] == 2 and cluster.cordoned() == set()
    assert all(member.results() == ["healed"] for member in members)
    assert cluster.ledger() == {"repairs.any-24.10-1.1.4.0": str(len(NAMES))}


def test_a_hook_that_always_fails_trips_the_breaker(cluster):
    members = cluster.drifted(len(NAMES), "exit 1", {"cooldown": "1h"})
    servers = dict(zip(NAMES, serve_all(members)))
    eventually(
        lambda: all_blocked_by(
            [servers[name] for name in NAMES if name not in repairs(cluster.directory)[0]],
            "fleet_breaker",
        )
    )
    eventually(lambda: not cluster.holders())
    failed, _ = repairs(cluster.directory)
    # A fourth repair may have been under way when the third one failed.
    assert len(failed) in (3, 4) and cluster.cordoned() == set(failed)
    members[NAMES.index(failed[0])].run("heal", "reset")
    eventually(lambda: f"failed.{failed[0]}" not in cluster.ledger())


def test_the_pause_and_the_budget_stop_the_fleet(plane, cluster):
    members = cluster.drifted(4, repair_budget=3)
    plane.patch("configmap ibmedic-fleet", {"data": {"paused": "true"}})
    assert (
        "would be blocked (fleet_paused)" in members[0].run("heal", "--healing.mode=dry-run").stdout
    )
    servers = dict(zip(NAMES, serve_all(members)))
    eventually(lambda: all_blocked_by(servers.values(), "fleet_paused"))
    assert repairs(cluster.directory)[0] == [] and cluster.cordoned() == set()
    plane.patch("configmap ibmedic-fleet", {"data": {"paused": None}})
    eventually(
        lambda: all_blocked_by(
            [
                server
                for name, server in servers.items()
                if name not in repairs(cluster.directory)[0]
            ],
            "fleet_budget",
        )
    )
    assert len(repairs(cluster.directory)[0]) == 3
    plane.patch("configmap ibmedic-fleet", {"data": {"budget.any-24.10-1.1.4.0": "4"}})
    eventually(lambda: all(member.results()[-1:] == ["healed"] for member in members))


def test_a_drain_waits_for_a_job_until_its_deadline_and_keeps_an_administrators_cordon(
    plane, cluster
):
    member = cluster.draining(drain_timeout="1s")
    assert cluster.annotations(member)[NO_SCALE_DOWN] == "true"
    eventually(lambda: "gives its slot back" in member.blocked())
    cluster.assert_given_back(member)

    plane.call(f"kubectl cordon {member.name}")
    plane.patch("pod train/status", {"status": {"phase": "Succeeded"}})
    assert member.blocked() == "foreign_drain"
    assert (cluster.cordoned(), cluster.holders()) == ({member.name}, set())
    plane.call(f"kubectl uncordon {member.name}")
    member.run("heal")
    cluster.assert_given_back(member)


def taint(key):
    return {"spec": {"taints": [NOT_READY, {"key": key, "effect": "NoSchedule"}]}}


def label(key, value):
    return {"metadata": {"labels": {key: value}}}


@pytest.mark.parametrize(
    "owner, mark",
    {
        "kured": {"metadata": {"annotations": {KURED: "2026-01-05T10:00:00Z"}}},
        "autoscaler": taint("ToBeDeletedByClusterAutoscaler"),
        "Karpenter": taint("karpenter.sh/disrupted"),
        "network-operator": label(OFED_UPGRADE, "drain-required"),
        "gpu-operator": label("nvidia.com/gpu-driver-upgrade-state", "pod-restart-required"),
    }.items(),
)
def test_no_repair_starts_on_a_node_that_another_tool_is_emptying(plane, cluster, owner, mark):
    [member] = cluster.drifted(1)
    plane.patch(f"node {member.name}", mark)
    said = member.run("heal", code=1).stdout
    assert "(foreign_drain)" in said and owner in said
    assert repairs(cluster.directory)[0] == [] and cluster.cordoned() == cluster.holders() == set()


@pytest.mark.parametrize("ends", [True, False])
def test_an_upgrade_that_begins_in_a_drain_keeps_the_cordon_but_not_the_slot(plane, cluster, ends):
    member = cluster.draining()
    plane.patch(f"node {member.name}", label(OFED_UPGRADE, "drain-required"))
    plane.delete("pod train")
    assert member.blocked() == "foreign_drain"
    assert (cluster.cordoned(), cluster.holders()) == ({member.name}, set())
    member.node.write("/sys/module/mlx5_core/version", "24.10-1.1.4")
    long_ago = {"metadata": {"annotations": {"ibmedic/cordoned": "2020-01-05T10:00:00Z"}}}
    change = label(OFED_UPGRADE, "upgrade-done") if ends else long_ago
    plane.patch(f"node {member.name}", change, agent="ibmedic")
    member.run("heal")
    assert repairs(cluster.directory)[0] == []
    cluster.assert_given_back(member)


def test_a_cordon_that_follows_an_uncordon_by_hand_is_not_ours(plane, cluster):
    member = cluster.draining()
    plane.call(f"kubectl uncordon {member.name}")
    plane.call(f"kubectl cordon {member.name}")
    plane.delete("pod train")
    assert "ibmedic/cordoned" in cluster.annotations(member)
    assert member.blocked() == "foreign_drain"
    assert (cluster.cordoned(), cluster.holders()) == ({member.name}, set())
    assert cluster.annotations(member) == {}


@pytest.mark.parametrize("starts_pod", [True, False])
def test_no_hook_runs_after_an_uncordon_during_a_before_step(plane, cluster, starts_pod):
    began = cluster.directory / "began"
    [member] = cluster.drifted(1)
    config = json.loads(member.config.read_text())
    step = member.script("step", f"touch {began}; {until_go(cluster)}")
    config["healing"]["remedies"][0]["before"] = [[step]]
    member.configure(**config)
    heal = member.start(member.command("heal"))
    eventually(began.exists)
    plane.patch(f"node {member.name}", {"spec": {"unschedulable": None}})
    if starts_pod:
        cluster.start_pod(member)
    (cluster.directory / "go").touch()
    assert heal.process.wait(LIMIT) == 1 and repairs(cluster.directory)[0] == []
    assert not any("resourceVersion" in each for each in plane.requests_of(member.name))


def test_a_drain_does_not_wait_for_pods_that_are_no_jobs(plane, cluster):
    member = cluster.add()
    settings = cluster.settings(member)
    settings["kubernetes"] |= {
        "ignore_pods": ["default/proxy-*"],
        "ignore_pod_labels": ["app=cache,tier!=batch"],
    }
    member.drift(settings, REPAIR)
    cluster.start_pod(member, "proxy-7d9f")
    cluster.start_pod(member, "cache", app="cache")
    cluster.start_pod(member, "train", app="cache", tier="batch")
    assert re.findall(r"default/[\w-]+", member.run("heal", code=1).stdout) == ["default/train"]
    plane.delete("pod train")
    member.run("heal")


def test_the_autoscalers_annotations_go_with_the_cordon_unless_they_are_anothers(plane, cluster):
    [member] = cluster.drifted(1, REPAIR)
    cluster.annotate(member, {NO_SCALE_DOWN: "true"})
    plane.patch(f"node {member.name}", label("karpenter.sh/nodepool", "gpu"))
    cluster.start_pod(member)
    assert member.blocked() == "draining"
    assert cluster.annotations(member)["karpenter.sh/do-not-disrupt"] == "true"
    plane.delete("pod train")
    member.run("heal")
    assert cluster.annotations(member) == {NO_SCALE_DOWN: "true"}


def test_the_entries_of_nodes_that_are_gone_are_dropped(plane, cluster):
    [member] = cluster.drifted(1, REPAIR, max_repairs=1, max_failures=1, max_excluded=1)
    plane.add_nodes(["holder", "broken", "faulty"], LINUX)
    plane.patch("node broken", {"spec": {"unschedulable": True}})
    plane.patch("node faulty", taint(TAINT))
    hold_slot(plane, "holder")
    plane.patch("configmap ibmedic-fleet", {"data": {"failed.broken": "its repair failed"}})
    plane.patch("configmap ibmedic-taints", {"data": {"faulty": "2020-01-05T10:00:00Z"}})
    assert member.blocked() == "fleet_breaker"
    plane.delete("node broken")
    assert member.blocked() == "fleet_slot"
    plane.delete("node holder")
    member.run("heal", "--healing.mode=dry-run", code=None)
    assert (cluster.holders(), cluster.failures()) == ({"holder"}, {"broken"})
    member.run("heal")
    cluster.assert_given_back(member)

    member.node.cards[0].port.down()
    assert "cluster.max_excluded" in member.run("report", code=1).stderr
    plane.delete("node faulty")
    member.run("report")
    assert cluster.tainted() == set(plane.get("configmap ibmedic-taints")["data"]) == {member.name}


def test_a_drain_ends_when_healing_is_switched_off(cluster):
    member = cluster.draining()
    member.drift(cluster.settings(member), mode="off")
    member.serve("--collect.interval=200ms")
    eventually(lambda: not cluster.annotations(member))
    cluster.assert_given_back(member)


def test_a_failed_node_that_loses_its_journal_stays_out_until_a_reset(cluster):
    [member] = cluster.drifted(1, "exit 1", {"cooldown": "1h"})
    member.run("heal", code=2)
    shutil.rmtree(member.state)
    member.run("report")
    assert cluster.cordoned() == cluster.failures() == {member.name} and not cluster.holders()
    assert "ibmedic heal" in cluster.annotations(member)["ibmedic/failure"]
    member.run("heal", "reset")
    cluster.assert_given_back(member)


def test_an_uncordon_by_hand_ends_a_failure(plane, cluster):
    [member] = cluster.drifted(1, "exit 1", {"cooldown": "1h"})
    member.run("heal", code=2)
    plane.patch(f"node {member.name}", {"spec": {"unschedulable": None}})
    member.run("report")
    cluster.assert_given_back(member)


def hold_slot(plane, name):
    deadline = {"ibmedic/deadline": str(int(time.time()) + 3600)}
    changes = {"metadata": {"annotations": deadline}, "spec": {"holderIdentity": name}}
    plane.patch("lease ibmedic-slot-000", changes, agent="ibmedic")


def cordon_as_the_first_release(plane, member):
    name = f"node {member.name}"
    plane.patch(name, {"metadata": {"annotations": None}, "spec": {"unschedulable": None}})
    marks = {"annotations": {"ibmedic/cordoned": "2026-01-05T10:00:00Z"}}
    plane.patch(name, {"metadata": marks, "spec": {"unschedulable": True}}, agent="ibmedic")


def test_the_marks_of_the_first_release_are_given_back(plane, cluster):
    drained = cluster.draining()
    cordon_as_the_first_release(plane, drained)
    plane.delete("pod train")
    drained.run("heal")
    cluster.assert_given_back(drained)

    [failed] = cluster.drifted(1, healing={"mode": "off"})
    cordon_as_the_first_release(plane, failed)
    plane.patch(f"node {failed.name}", taint(TAINT), agent="ibmedic")
    plane.patch("configmap ibmedic-taints", {"data": {failed.name: "2026-01-05T10:00:00Z"}})
    plane.patch("configmap ibmedic-fleet", {"data": {f"failed.{failed.name}": "its repair failed"}})
    failed.run("report")
    assert cluster.cordoned() == cluster.failures() == {failed.name} and not cluster.tainted()
    assert "data" not in plane.get("configmap ibmedic-taints")
    failed.run("heal", "reset")
    cluster.assert_given_back(failed)


@pytest.mark.parametrize("marks", [{}, {KURED: "2026-01-05T10:00:00Z"}], ids=["by_hand", "kured"])
def test_a_node_that_needs_a_reboot_keeps_its_slot_until_it_is_verified(cluster, marks):
    [member] = cluster.drifted(1, "exit 194")
    member.run("heal", code=1)
    cluster.annotate(member, marks)
    member.run("heal", code=1)
    assert cluster.cordoned() == cluster.holders() == {member.name}
    member.node.boot()
    member.node.write("/sys/module/mlx5_core/version", "24.10-1.1.4")
    member.run("heal")
    assert cluster.cordoned() == cluster.holders() == set()
    assert cluster.annotations(member) == marks


def test_a_killed_holder_keeps_its_slot_and_then_counts_as_failed(plane, cluster):
    timeouts = {"timeout": "59m", "step_timeout": "1s"}
    [lost] = cluster.drifted(1, held(cluster), timeouts, max_repairs=1)
    other, third = cluster.drifted(2, max_repairs=1, max_failures=2)
    holder = lost.start(lost.command("heal"))
    eventually(lambda: repairs(cluster.directory)[0])
    holder.process.kill()
    assert other.blocked() == "fleet_slot"
    os.killpg(hook := lost.journal()[0]["process_id"], 15)
    # An hour passes, as far as the slot can tell.
    marks = plane.get("lease ibmedic-slot-000")["metadata"]["annotations"]
    marks["ibmedic/deadline"] = str(int(marks["ibmedic/deadline"]) - 3600)
    plane.patch("lease ibmedic-slot-000", {"metadata": {"annotations": marks}})
    eventually(lambda: not is_alive(hook) and other.run("heal", code=None).returncode == 0)
    assert (
        cluster.cordoned() == {lost.name}
        and "did not return" in cluster.ledger()[f"failed.{lost.name}"]
    )
    third.drift(cluster.settings(third, max_failures=1))
    assert third.blocked() == "fleet_breaker"
    lost.run("heal", "reset")


def test_nothing_starts_in_an_outage_and_all_is_settled_after_it(plane, cluster):
    members = cluster.drifted(4, held(cluster))
    servers = dict(zip(NAMES, serve_all(members)))
    started, _ = eventually(lambda: len((log := repairs(cluster.directory))[0]) == 2 and log)
    plane.api.process.kill()
    try:
        (cluster.directory / "go").touch()
        eventually(
            lambda: all_blocked_by(
                [server for name, server in servers.items() if name not in started],
                "fleet_unreachable",
            )
        )
        assert repairs(cluster.directory)[0] == started
    finally:
        plane.start_api()
    eventually(
        lambda: all(member.results() == ["healed"] for member in members) and not cluster.holders()
    )
    assert repairs(cluster.directory)[1] == 2 and cluster.cordoned() == set()


def test_the_policy_looks_only_at_the_namespaces_in_which_a_pod_writes(plane, cluster):
    """The policy refuses a pod the Lease of another node, wherever it gets to see the request."""
    token = "--token=" + (cluster.add().directory / "credentials/token").read_text().strip()
    leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
    plane.ask(leases, {"metadata": {"name": "other"}})
    place = "--namespace=kube-node-lease"
    plane.call(f"kubectl create role lent {place} --verb=get,patch --resource=leases")
    plane.call(
        f"kubectl create rolebinding lent {place} --role=lent --serviceaccount=ibmedic:ibmedic"
    )
    change = json.dumps({"spec": {"holderIdentity": "other"}})
    patch = f"kubectl patch lease other {token} --type=merge"
    eventually(lambda: plane.call(f"{patch} {place} -p", change, check=False).returncode == 0)

    lent = {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get"]}
    role = {"metadata": {"name": "lent"}, "rules": [lent]}
    plane.ask("/apis/rbac.authorization.k8s.io/v1/namespaces/ibmedic/roles", role)
    plane.call("kubectl create rolebinding lent --role=lent --serviceaccount=ibmedic:ibmedic")
    patch = patch.replace("other", "ibmedic-slot-000")
    eventually(lambda: "its own node" in plane.call(f"{patch} -p", change, check=False).stderr)


def test_the_manuals_label_gets_the_pod_past_pod_security(plane):
    page = (SOURCE / "docs/cluster.md").read_text()
    [command] = re.findall(r"^kubectl label namespace .*", page, re.M)
    rendered = yaml.safe_load_all(
        plane.helm("template", {"seLinuxOptions": {"type": "spc_t"}}).stdout
    )
    [spec] = [each["spec"]["template"]["spec"] for each in rendered if each["kind"] == "DaemonSet"]
    assert spec["securityContext"] == {"seLinuxOptions": {"type": "spc_t"}}
    labels = {"pod-security.kubernetes.io/enforce": "baseline"}
    plane.ask("/api/v1/namespaces", {"metadata": {"name": "strict", "labels": labels}})

    def answer():
        pod = {"metadata": {"name": "trial"}, "spec": spec}
        return plane.request("/api/v1/namespaces/strict/pods?dryRun=All", pod)

    eventually(lambda: b"violates PodSecurity" in answer()[1])
    plane.call(command.replace("namespace ibmedic", "namespace strict"))
    eventually(lambda: answer()[0] == 201)


def test_unmark_takes_only_our_marks_and_keeps_an_unverified_node_out(plane, cluster):
    [failed] = cluster.drifted(1, "exit 1", {"cooldown": "1h"})
    failed.run("heal", code=2)
    [draining] = cluster.drifted(1)
    cluster.start_pod(draining)
    assert draining.blocked() == "draining"
    tainted = cluster.add()
    tainted.configure(cluster=cluster.settings(tainted))
    tainted.node.cards[0].port.down()
    tainted.run("report")
    plane.patch(f"node {tainted.name}", {"spec": {"unschedulable": True}})
    assert cluster.tainted() >= {tainted.name} and cluster.condition(tainted)
    # These fill the first page of the list.
    plane.add_nodes(fillers := [f"a{index}" for index in range(50)], {})

    plane.call(f"kubectl apply -f {SOURCE}/deploy/kubernetes/unmark.yaml")
    token = plane.call("kubectl create token ibmedic-unmark").stdout.strip()
    (tainted.directory / "credentials/token").write_text(token)
    try:
        said = eventually(lambda: tainted.run("unmark", code=None).stdout)
        again = tainted.run("unmark").stdout
    finally:
        plane.call(f"kubectl delete -f {SOURCE}/deploy/kubernetes/unmark.yaml")
        for name in fillers:
            plane.delete(f"node {name}")
    assert f"{tainted.name}: removed the taint, the condition\n" in said
    assert re.search(f"{draining.name}: removed .*the cordon", said)
    kept = f"{failed.name}: stays cordoned, since its repair failed"
    assert kept in said and again.startswith(kept) and again.count("\n") == 1
    assert cluster.tainted() == set() and cluster.cordoned() == {failed.name, tainted.name}
    assert cluster.annotations(draining) == cluster.annotations(tainted) == {}
    assert NOT_READY in cluster.node(tainted)["spec"]["taints"]
    assert not cluster.condition(tainted) and cluster.condition(tainted, "Ready")


@pytest.mark.parametrize(
    "name, values", [("watch", {}), ("heal", EVERYTHING), ("unmark", {"unmarkOnUninstall": True})]
)
def test_the_plain_manifests_are_the_charts(plane, name, values):
    verb = "template" + " --show-only=templates/unmark.yaml" * (name == "unmark")
    text, file = plane.helm(verb, values).stdout, SOURCE / f"deploy/kubernetes/{name}.yaml"
    if os.environ.get("IBMEDIC_REWRITE"):
        file.write_text(text)
    assert list(yaml.safe_load_all(file.read_text())) == list(yaml.safe_load_all(text))
    verb = "create" if name == "unmark" else "replace"
    plane.call(f"kubectl {verb} --dry-run=server -f {file}")


def test_the_api_server_takes_the_cron_job_of_the_sweep(plane):
    file = SOURCE / "deploy/kubernetes/sweep.yaml"
    plane.call(f"kubectl create --dry-run=server --validate=strict -f {file}")
    [image] = re.findall(r"image: (\S+)", file.read_text())
    assert f"image: {image}\n" in (SOURCE / "deploy/kubernetes/watch.yaml").read_text()


def test_reports_need_no_more_access_than_their_values_give(plane, cluster):
    member = cluster.add()
    member.configure(cluster=cluster.settings(member))
    # Any cordon makes ibmedic look for a slot, and these values grant no access to one.
    plane.patch(f"node {member.name}", {"spec": {"unschedulable": True}})
    role = "/apis/rbac.authorization.k8s.io/v1/namespaces/ibmedic/roles/ibmedic"
    rules = plane.ask(role)["rules"]
    rendered = yaml.safe_load_all(plane.helm("template", {"report": {"taint": True}}).stdout)
    [narrow] = [each["rules"] for each in rendered if each and each["kind"] == "Role"]
    plane.ask(role, {"rules": narrow}, method="PATCH", agent="helm")
    try:
        token = (member.directory / "credentials/token").read_text()
        eventually(
            lambda: plane.call(f"kubectl get leases --token={token}", check=False).returncode
        )
        for change, tainted in [("down", {member.name}), ("up", set())]:
            getattr(member.node.cards[0].port, change)()
            member.run("report")
            assert cluster.tainted() == tainted and cluster.cordoned() == {member.name}
    finally:
        plane.ask(role, {"rules": rules}, method="PATCH", agent="helm")


def test_the_chart_upgrades_and_uninstalls(plane):
    plane.call(f"helm lint {CHART}")
    assert (
        "quote config"
        in plane.helm(
            "template", {"config": {"expect": {"driver": {"version": 24.10}}}}, check=False
        ).stderr
    )
    plane.patch("configmap ibmedic-fleet", {"data": {"paused": "true"}})
    plane.patch("lease ibmedic-slot-000", {"spec": {"holderIdentity": "n00"}})
    plane.helm(
        "upgrade",
        EVERYTHING
        | {
            "dashboards": {"enabled": True},
            "fabricAccess": True,
            "webConfigSecret": "web",
            "https": True,
        },
    )
    assert plane.get("configmap ibmedic-fleet")["data"] == {"paused": "true"}
    assert plane.get("lease ibmedic-slot-000")["spec"]["holderIdentity"] == "n00"
    assert (
        json.loads(plane.get("configmap ibmedic-dashboards")["data"]["ibmedic-node.json"])["uid"]
        == "ibmedic-node"
    )

    rendered = plane.helm(
        "template", {"podMonitor": {"enabled": True}, "prometheusRule": {"enabled": True}}
    ).stdout
    kinds = {each["kind"]: each for each in yaml.safe_load_all(rendered) if each}
    assert kinds["PrometheusRule"]["spec"] == yaml.safe_load(
        (SOURCE / "alerts/ibmedic.rules.yml").read_text()
    )
    assert set(kinds) == {"ConfigMap", "DaemonSet", "PodMonitor", "PrometheusRule"}

    plane.helm("upgrade --reset-values", {})
    pod = plane.get("daemonset ibmedic")["spec"]["template"]["spec"]
    assert pod["containers"][0]["securityContext"]["capabilities"] == {
        "drop": ["ALL"]
    } and not pod.get("hostPID")
    plane.call("helm uninstall ibmedic --namespace ibmedic")
    assert (
        "ibmedic"
        not in plane.call(
            "kubectl get -o name daemonsets,leases,clusterroles,validatingadmissionpolicies"
        ).stdout
    )
