"""From a fault on a node to a person: 22 exporters, Prometheus, Alertmanager and a webhook."""

import contextlib
import http.server
import json
import os
import re
import socket
import subprocess
import threading
import time
import urllib.parse
import urllib.request

import pytest

from cable import Cable
from harness import BINARY, LIMIT, NO_PROXY, Program, eventually, fetch, tool
from hosts.fleet import Fleet
from simulator import CABLES

# The longest `for` of an alert that these faults can meet: five minutes, quickened.
LONGEST_WAIT_SECONDS = 10
# The other four are on the simulator: node2 on leaf1, and three on leaf2.
MADE_UP = 18
LEAF2 = CABLES["leaf2"] | {3: ("node5", "4xHDR")}


def identity(alert):
    return frozenset(alert["labels"].items())


class Watched(Fleet):
    def __init__(self, directory):
        self.reloaded = directory / "reloaded"
        self.reloading = f"until [ -e {self.reloaded} ]; do sleep 0.2; done"
        super().__init__(directory, BINARY, MADE_UP)
        self.received = received = []
        self.told = told = {}  # the last status that the webhook has heard of each alert

        class Hook(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                received.append(message)
                told.update({identity(alert): alert["status"] for alert in message["alerts"]})
                self.send_response(200)
                self.end_headers()

        self.webhook = http.server.HTTPServer(("127.0.0.1", 0), Hook)
        threading.Thread(target=self.webhook.serve_forever, daemon=True).start()

    def api(self, path, **parameters):
        status, _, body = fetch(
            f"http://{self.prometheus}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        )
        assert status in (0, 200, 503), body
        return json.loads(body)["data"] if status == 200 else None

    def query(self, expression):
        return (self.api("query", query=expression) or {}).get("result")

    def tell_alertmanager(self, path, document=None, method="POST"):
        request = urllib.request.Request(
            f"http://{self.alertmanager}/api/v2/{path}",
            json.dumps(document).encode(),
            {"Content-Type": "application/json"},
            method=method,
        )
        with NO_PROXY.open(request, timeout=LIMIT) as response:
            return json.loads(response.read() or "null")

    def held(self):
        return json.loads(fetch(f"http://{self.alertmanager}/api/v2/alerts")[2])

    @contextlib.contextmanager
    def head_start(self, effect):
        """Silences an alert until it is inhibited.

        Its cause fires a minute or more earlier, as promtool's cases show. Here that is two
        seconds, which a busy machine can lose.
        """
        silence = {
            "matchers": [{"name": "alertname", "value": effect, "isRegex": False}],
            "startsAt": "2000-01-01T00:00:00Z",
            "endsAt": "2200-01-01T00:00:00Z",
            "createdBy": "test",
            "comment": "a head start",
        }
        number = self.tell_alertmanager("silences", silence)["silenceID"]
        yield
        eventually(
            lambda: any(
                alert["labels"]["alertname"] == effect and alert["status"]["inhibitedBy"]
                for alert in self.held()
            )
        )
        self.tell_alertmanager(f"silence/{number}", method="DELETE")

    def after_next_evaluation(self):
        """The groups of rules, once Prometheus has evaluated each of them again."""

        def times(groups):
            return {(group["name"], group["lastEvaluation"]) for group in groups}

        before = times(self.api("rules")["groups"])
        return eventually(lambda: not before & times(now := self.api("rules")["groups"]) and now)

    def is_nothing_on_its_way(self):
        """No alert is about to fire, and the webhook knows all that Alertmanager would tell it."""
        rules = [rule for group in self.after_next_evaluation() for rule in group["rules"]]
        raised = [
            alert
            for rule in rules
            for alert in rule.get("alerts", [])
            if alert["state"] == "firing" or rule["duration"] <= LONGEST_WAIT_SECONDS
        ]
        held = self.held()
        to_tell = {
            identity(alert)
            for alert in held
            if alert["status"]["state"] == "active" and alert["receivers"] != [{"name": "nobody"}]
        }
        told = {alert for alert, status in self.told.copy().items() if status == "firing"}
        return to_tell <= told <= set(map(identity, held)) == set(map(identity, raised))

    def notifications(self, count):
        """Waits for `count` notifications, and then until no other can come."""
        eventually(lambda: len(self.received) >= count)
        # A fault takes three evaluations to pass through the recording rules into an alert.
        eventually(lambda: all(self.is_nothing_on_its_way() for _ in range(3)))
        taken, self.received[:] = self.received[:], []
        assert len(taken) == count, taken
        return taken


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    # IBMEDIC_PROMETHEUS names another release to try.
    programs = os.environ.get("IBMEDIC_PROMETHEUS") or tool("prometheus"), tool(
        "prometheus-alertmanager"
    )
    cable = Cable(Program(tmp_path_factory.mktemp("fabric")), cables=CABLES | {"leaf2": LEAF2})
    fabric = cable.fabric
    fleet = Watched(tmp_path_factory.mktemp("fleet"))
    try:
        fleet.cable, fleet.fabric = cable, fabric
        cable.ibmedic.configure(
            collectors={"mad": {"interval": "1s", "timeout": "30s"}, "phy": {"interval": "1s"}}
        )
        fleet.addresses.append(cable.serve().address)
        fleet.addresses += [
            fabric.serve(f"--state.dir={fabric.directory / node}", node=node).address
            for node, _ in LEAF2.values()
        ]
        fleet.set_targets(fleet.addresses)
        fleet.monitor(*programs, f"http://127.0.0.1:{fleet.webhook.server_port}/")
        eventually(lambda: fleet.query("count(ibmedic_node_status == 0) == 22"))
        eventually(lambda: fleet.query("count(ib_port_peer_info) == 4"))
        yield fleet
    finally:
        fleet.reloaded.touch()
        fleet.stop()
        fleet.webhook.shutdown()
        cable.close()


def test_a_healthy_fleet_and_a_node_that_leaves_it_give_nothing(fleet):
    fleet.set_targets(fleet.addresses[1:])
    fleet.processes[0].terminate()
    eventually(lambda: fleet.query("count(up) == 21"))
    # A rule that misses the node could take this many evaluations to look back far enough.
    for _ in range(LONGEST_WAIT_SECONDS):
        fleet.after_next_evaluation()
    fleet.notifications(0)
    assert not fleet.query("ALERTS")


def test_a_pulled_cable_gives_one_notification_that_names_the_port_and_then_a_resolved_one(fleet):
    fleet.fabric.console('Unlink "node2"[1]')
    [firing] = fleet.notifications(1)
    [alert] = firing["alerts"]
    assert (firing["status"], firing["receiver"], alert["labels"]["alertname"]) == (
        "firing",
        "page",
        "IBLinkDown",
    )
    assert alert["annotations"]["description"].startswith(
        f"{socket.gethostname()} ibsim0:1 to leaf1 port 2: port_down; began "
    )
    assert b"to leaf1 port 2 is down" in fetch(alert["annotations"]["page_url"])[2]
    fleet.fabric.console('ReLink "node2"[1]')
    assert [each["status"] for each in fleet.notifications(1)] == ["resolved"]


def test_a_lost_subnet_manager_on_all_nodes_gives_one_notification(fleet):
    def set_all(state):
        for node in fleet.nodes:
            for card in node.cards:
                card.port.set(state=state)
            time.sleep(0.15)  # an input: nodes learn of it one after the other

    with fleet.head_start("IBNoSubnetManager"):
        set_all("2: INIT")
    all_ports = 'count(ALERTS{alertname="IBNoSubnetManager", alertstate="firing"}) == 34'
    eventually(lambda: fleet.query(all_ports))
    [firing] = fleet.notifications(1)
    assert [alert["labels"]["alertname"] for alert in firing["alerts"]] == ["IBSubnetManagerDown"]
    set_all("4: ACTIVE")
    assert [each["status"] for each in fleet.notifications(1)] == ["resolved"]


def test_a_flapping_link_alerts_once_while_it_flaps(fleet):
    """No fall lasts as long as the alerts wait, which is four evaluations here."""
    node = fleet.nodes[10]
    port = node.cards[0].port
    firing = []
    for _ in range(7):
        port.count(link_downed=1)
        for change in (port.down, port.up):
            change()
            fleet.after_next_evaluation()
            alerts = fleet.query('ALERTS{alertstate="firing"}')
            firing.append([alert["metric"]["alertname"] for alert in alerts])
    first = firing.index(["IBLinkFaulty"])
    assert 2 < first < 12 and firing == [[]] * first + [["IBLinkFaulty"]] * (14 - first)
    [message] = fleet.notifications(1)
    [alert] = message["alerts"]
    assert re.fullmatch(
        r"node10 mlx5_0:1: link_flapping; falls in the last hour: \d+; began .* ago",
        alert["annotations"]["description"],
    )

    home = node.root.parent
    flags = [f"--path.rootfs={node.root}", f"--state.dir={home}/state"]
    command = [BINARY, *flags, f"--config.file={home}/config.yaml", "ack", "mlx5_0:1"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    assert [each["status"] for each in fleet.notifications(1)] == ["resolved"]


def test_a_repair_silences_the_links_that_it_takes_down(fleet):
    fleet.drift(3)
    eventually(lambda: fleet.query('ALERTS{alertname="IBLinkDown", alertstate="firing"}'))
    fleet.notifications(0)
    fleet.reloaded.touch()
    eventually(
        lambda: fleet.query(
            "ibmedic_healing_attempts_left == 2 and on () count(ibmedic_node_status == 0) == 21"
        )
    )
    fleet.notifications(0)


def test_a_dead_leaf_and_a_failing_cable_elsewhere_give_one_notification_each(fleet):
    card = fleet.cable.card
    with fleet.head_start("IBLinkDown"):
        fleet.fabric.console('Unlink "leaf2"')
        card.rx[2] = 0
        eventually(lambda: fleet.query('ALERTS{check="cable_fault"}'))
        with fleet.cable.responder.lock:
            card.run_for(60, symbol=30)
    eventually(
        lambda: fleet.query(
            'count(ALERTS{check=~"port_down|link_quality", alertstate="firing"}) == 4'
        )
    )
    messages = {message["receiver"]: message["alerts"] for message in fleet.notifications(2)}
    [page], [ticket] = messages["page"], messages["ticket"]
    assert page["labels"]["alertname"] == "IBSwitchLinksDown"
    assert re.match(
        r"Nodes with a link down to leaf2 \(.*\): 3", page["annotations"]["description"]
    )
    assert (
        " ibsim0:1 to leaf1 port 2: cable_fault; least light 0 mW, on lane 2 at the local end; "
        in ticket["annotations"]["description"]
    )


def test_no_rule_has_failed_on_any_of_that(fleet):
    assert {
        rule["health"] for group in fleet.api("rules")["groups"] for rule in group["rules"]
    } == {"ok"}


def test_a_cause_inhibits_what_it_explains_and_nothing_else(fleet):
    """The alerts go straight to Alertmanager, each pair in a cluster of its own."""

    def finding(name, check, severity="warning", subject="mlx5_0:1"):
        return dict(alertname=name, check=check, severity=severity, instance="n1", subject=subject)

    switch = {"alertname": "IBSwitchLinksDown", "severity": "critical", "peer_guid": "7"}
    manager = {"alertname": "IBSubnetManagerDown", "severity": "critical"}
    repair = {"alertname": "IBRepairRunning", "severity": "none", "instance": "n1"}
    out_of_step = {"alertname": "IBClusterOutOfStep", "severity": "critical", "instance": "n1"}
    absent, down = {"alertname": "IBExportersAbsent"}, {"alertname": "IBExporterDown"}
    link_down = finding("IBLinkDown", "port_down", "critical")
    cable, quality, errors, transport = (
        finding("IBLinkFaulty", check)
        for check in ("cable_fault", "link_quality", "link_errors", "transport_errors")
    )
    pairs = [
        (switch, link_down | {"peer_guid": "7"}, True),
        (switch, link_down | {"peer_guid": "8"}, False),
        (switch, transport, True),
        (switch, out_of_step, True),
        (switch, {"alertname": "IBFabricFault", "check": "link_missing"}, True),
        (switch, {"alertname": "IBFabricFault", "check": "miswired"}, False),
        (manager, {"alertname": "IBFabricFault", "check": "no_subnet_manager"}, True),
        (manager, out_of_step, True),
        (manager, out_of_step | {"cluster": "other"}, False),
        (repair, link_down, True),
        (repair, switch, False),
        (repair, manager, False),
        (link_down, cable, True),
        (cable, link_down, False),
        (cable, errors, True),
        (cable, errors | {"severity": "critical"}, False),
        (cable, errors | {"subject": "mlx5_1:1"}, False),
        (quality, errors, True),
        (absent, down, True),
        (absent, down | {"cluster": "other"}, False),
    ]
    alerts, expected = [], {}
    for number, (cause, effect, is_inhibited) in enumerate(pairs):
        cluster = {"cluster": f"c{number}"}
        alerts += [{"labels": cluster | cause}, {"labels": cluster | effect}]
        expected[identity(alerts[-1])] = is_inhibited
    fleet.tell_alertmanager("alerts", alerts)
    eventually(
        lambda: expected.items()
        <= {identity(each): bool(each["status"]["inhibitedBy"]) for each in fleet.held()}.items()
    )
