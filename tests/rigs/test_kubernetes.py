"""The chart, and real exporters with their pods' tokens, against a real control plane."""

import http.server
import json
import os
import shutil
import ssl
import threading
import time

import pytest
import yaml

from certificates import certify
from control_plane import CHART, ControlPlane
from harness import SOURCE, eventually, is_alive
from members import Member, repairs
from repairs import REPAIR

NAMES = [f"n{index:02}" for index in range(20)]
LINUX = {"kubernetes.io/os": "linux"}
EVERYTHING = {
    "report": {"condition": True, "events": True, "taint": True},
    "healing": {"enabled": True, "slots": 2},
}
TAINT = "ibmedic/unhealthy"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("plane"))
    try:
        plane.add_nodes(NAMES, LINUX | {"feature.node.kubernetes.io/pci-15b3.present": "true"})
        plane.add_nodes(["no-card"], LINUX)
        plane.helm("install --create-namespace", EVERYTHING)
        pods = eventually(lambda: len(found := plane.pods()) == len(NAMES) and found)
        for name in NAMES:
            plane.give_credentials(plane.directory / name, pods[name])
        yield plane
    finally:
        plane.close()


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

    def close(self):
        (self.directory / "go").touch()
        for member in self.members:
            member.close()
        eventually(lambda: all("running" not in member.results() for member in self.members))
        for name in self.cordoned():
            self.plane.patch(
                f"node {name}", {"spec": {"unschedulable": None}, "metadata": {"annotations": None}}
            )
        for name in self.tainted():
            self.plane.call(f"kubectl taint node {name} {TAINT}-")
        self.plane.patch("configmap ibmedic-fleet ibmedic-taints", {"data": None})
        self.plane.patch("lease ibmedic-slot-000 ibmedic-slot-001", {"spec": None})


@pytest.fixture
def cluster(plane, tmp_path):
    cluster = Cluster(plane, tmp_path)
    yield cluster
    cluster.close()


def held(cluster):
    return f"until [ -e {cluster.directory}/go ]; do sleep 0.1; done; {REPAIR}"


def test_a_finding_sets_the_condition_an_event_and_a_taint_and_clears_them(plane, cluster):
    member = cluster.watcher()
    plane.call(f"kubectl taint node {member.name} theirs=1:NoSchedule")
    theirs = cluster.node(member)["spec"]["taints"]
    member.node.cards[0].port.down()
    eventually(lambda: cluster.tainted() == {member.name})
    condition = cluster.condition(member)
    assert (condition["status"], condition["reason"], condition["message"]) == (
        "False",
        "PortDown",
        "critical: port_down mlx5_0:1",
    )
    assert "InfiniBandPortDown" in plane.call(f"kubectl describe node {member.name}").stdout

    # The exporter writes to its Node only when something has changed, even after a restart.
    version = cluster.node(member)["metadata"]["resourceVersion"]
    member.server.stop()
    server = member.serve("--collect.interval=200ms")
    eventually(lambda: server.scrape()("ibmedic_cluster_in_step") == 1)
    assert cluster.node(member)["metadata"]["resourceVersion"] == version

    member.node.cards[0].port.up()
    eventually(lambda: cluster.tainted() == set())
    assert cluster.node(member)["spec"]["taints"] == theirs
    assert (cluster.condition(member)["status"], cluster.condition(member, "Ready")["status"]) == (
        "True",
        "True",
    )


def test_a_pod_may_write_only_about_its_own_node(plane, cluster):
    member = cluster.add()
    member.configure(cluster=cluster.settings(member, node_name="n19"))
    assert "only about its own node" in member.run("report", code=1).stderr
    token = "--token=" + (member.directory / "credentials/token").read_text().strip()
    for what, changes in [
        ("node n19", {"spec": {"unschedulable": True}}),
        (f"node {member.name}", {"metadata": {"labels": {"mine": "yes"}}}),
        (f"node {member.name}", {"spec": {"taints": None}}),
        ("configmap ibmedic-fleet", {"data": {"paused": "false"}}),
        ("configmap ibmedic", {"data": {"config.yaml": ""}}),
    ]:
        assert "orbidden" in plane.patch(f"{what} {token}", changes, check=False).stderr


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
    first.run("ack", "mlx5_0:1")
    eventually(lambda: cluster.tainted() == {second.name})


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
    return [member.serve("--collect.interval=500ms") for member in members]


def all_blocked_by(servers, reason):
    return all(server.scrape()("ibmedic_healing_blocked", reason=reason) for server in servers)


def test_twenty_drifted_nodes_heal_two_at_a_time(cluster):
    # The hook's length is an input: repairs that the fleet lets overlap then do.
    members = cluster.drifted(20, held(cluster) + "; sleep 0.3")
    servers = serve_all(members)
    eventually(
        lambda: sum(
            bool(server.scrape()("ibmedic_healing_blocked", reason="fleet_slot"))
            for server in servers
        )
        == 18
    )
    started, _ = eventually(lambda: len((log := repairs(cluster.directory))[0]) == 2 and log)
    assert cluster.cordoned() == cluster.holders() == set(started)
    (cluster.directory / "go").touch()
    eventually(lambda: len(repairs(cluster.directory)[0]) == 20 and not cluster.holders(), 300)
    assert repairs(cluster.directory)[1] == 2 and cluster.cordoned() == set()
    assert all(member.results() == ["healed"] for member in members)
    assert cluster.ledger() == {"repairs.any-24.10-1.1.4.0": "20"}


def test_a_hook_that_always_fails_trips_the_breaker(cluster):
    members = cluster.drifted(20, "exit 1", {"cooldown": "1h"})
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
    members = cluster.drifted(8, repair_budget=3)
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
    plane.patch("configmap ibmedic-fleet", {"data": {"budget.any-24.10-1.1.4.0": "8"}})
    eventually(lambda: all(member.results()[-1:] == ["healed"] for member in members))


def test_a_drain_waits_for_a_job_until_its_deadline_and_keeps_an_administrators_cordon(
    plane, cluster
):
    [member] = cluster.drifted(1, drain_timeout="1s")
    spec = {"nodeName": member.name, "containers": [{"name": "a", "image": "a"}]}
    plane.create(
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "train", "namespace": "default"},
            "spec": spec,
        }
    )
    assert "waiting for the pods default/train" in member.run("heal", code=1).stdout
    assert cluster.cordoned() == cluster.holders() == {member.name}
    eventually(lambda: "gives its slot back" in member.blocked())
    assert cluster.cordoned() == cluster.holders() == set()

    plane.call(f"kubectl cordon {member.name}")
    plane.patch("pod train -n default --subresource=status", {"status": {"phase": "Succeeded"}})
    member.run("heal")
    assert (cluster.cordoned(), cluster.holders()) == ({member.name}, set())


def test_a_node_that_needs_a_reboot_keeps_its_slot_until_it_is_verified(cluster):
    [member] = cluster.drifted(1, "exit 194")
    for _ in range(2):
        member.run("heal", code=1)
    assert cluster.cordoned() == cluster.holders() == {member.name}
    member.node.boot()
    member.node.write("/sys/module/mlx5_core/version", "24.10-1.1.4")
    member.run("heal")
    assert cluster.cordoned() == cluster.holders() == set()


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
    members = cluster.drifted(5, held(cluster))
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


@pytest.mark.parametrize("name, values", [("watch", {}), ("heal", EVERYTHING)])
def test_the_plain_manifests_are_the_charts(plane, name, values):
    text, file = plane.helm("template", values).stdout, SOURCE / f"deploy/kubernetes/{name}.yaml"
    if os.environ.get("IBMEDIC_REWRITE"):
        file.write_text(text)
    assert list(yaml.safe_load_all(file.read_text())) == list(yaml.safe_load_all(text))
    plane.call(f"kubectl replace --dry-run=server -f {file}")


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
