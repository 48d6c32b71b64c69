"""What each panel shows of the sample fleet, from a real Prometheus and by Grafana's own library.

An expected row is its cells, with a cell's colour in brackets. A star stands for any text.
"""

import contextlib
import re
import time

import pytest

from grafana import BOARDS, Library, View
from harness import eventually, free_port
from sample_fleet import SampleFleet

SETTLED = """count(ibmedic_node_status{cluster="sample"} == 0) == 13
    and count(node:ibmedic_name:info{cluster="sample", nodename=~"node.*"}) == 13
    and count(ib_port_peer_errors_total{counter="port_rcv_errors"}) == 7
    and count(ib_phy_bit_error_ratio{stage="raw"}) == 14
    and count(ib_device_workload_info) == 13
    and count(ibmedic_healing_attempts_total{cluster="sample"}) == 6"""


class Shown(SampleFleet):
    """The cluster `old` has two more targets. One never answers. The other has the address of
    node04, and lacks what the first release's exporter lacks.
    """

    reloading = "true"

    def scrape_config(self):
        labels = {"cluster": "old", "pool": "gpu"}
        lacks = "old;ibmedic_(node_info|incident_start_timestamp_seconds|finding_recurring)"
        return super().scrape_config() | {
            # A scrape may take as long as this, which a busy machine needs.
            "scrape_interval": "3s",
            "static_configs": [
                {"targets": [self.addresses[4]], "labels": labels},
                {"targets": [f"127.0.0.1:{free_port()}"], "labels": labels | {"node": "silent"}},
            ],
            "metric_relabel_configs": [
                {"source_labels": ["cluster", "__name__"], "regex": lacks, "action": "drop"}
            ],
        }

    def view(self, board, cluster="sample", **chosen):
        return View(self.prometheus, board, self.began, cluster=cluster, **chosen)

    def rows(self, board, title, **chosen):
        return self.library.compute(self.view(board, **chosen).answered(title))

    def lines(self, board, title, **chosen):
        return {row["Line"] for row in self.rows(board, title, **chosen)}

    def shows(self, board, title, columns, expected, **chosen):
        """Waits until those columns of the panel hold the expected rows. A graph has no order."""
        wanted = [line.strip() for line in expected.splitlines() if line.strip()]
        pattern = "\n".join(re.escape(line).replace(r"\*", ".*") for line in wanted)
        seen = []

        def matches():
            rows = self.rows(board, title, **chosen)
            lines = [
                " | ".join(row.get(each) or "-" for each in columns.split(", ")) for row in rows
            ]
            seen[:] = sorted(lines) if columns.startswith("Line") else lines
            return re.fullmatch(pattern, "\n".join(seen))

        try:
            eventually(matches)
        except AssertionError as error:
            raise AssertionError("\n".join([f"{title} shows:", *seen])) from error

    def has_figures(self, board, figures, **chosen):
        for title, figure in figures.items():
            self.shows(board, title, "Figure", figure, **chosen)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    def is_settled(since):
        scraped = f'count(timestamp(ibmedic_node_status{{cluster="sample"}}) > {since}) == 13'
        # Prometheus refuses connections, and then queries, until it has started.
        with contextlib.suppress(OSError, AssertionError):
            return View(fleet.prometheus, "fleet", 0).instant(f"{SETTLED} and {scraped}")

    with contextlib.closing(Library()) as library:
        fleet = Shown(tmp_path_factory.mktemp("sample"))
        try:
            fleet.library = library
            fleet.start()
            eventually(lambda: is_settled(0))
            fleet.began = int(time.time()) + 1
            # Every node must have been healthy both before the time shown and within it.
            eventually(lambda: is_settled(fleet.began + 1))
            fleet.play(pause=0)
            yield fleet
        finally:
            fleet.stop()


def test_findings_name_their_nodes_with_the_critical_ones_first(fleet):
    fleet.shows(
        "fleet",
        "Findings",
        "Node, Severity, Check, Subject, Switch, Switch port, For",
        """node01 | critical [red] | link_flapping | mlx5_1:1 | - | - | * *
        node04 | critical [red] | port_down | mlx5_1:1 | - | - | * *
        node10 | critical [red] | port_down | ibsim0:1 | leaf3 | 1 | * *
        node11 | critical [red] | port_down | ibsim0:1 | leaf3 | 2 | * *
        node12 | critical [red] | port_down | ibsim0:1 | leaf3 | 3 | * *
        node02 | warning [orange] | link_errors | mlx5_0:1 | - | - | * *
        node05 | warning [orange] | driver_drift | driver | - | - | * *
        node07 | warning [orange] | cable_fault | ibsim0:1 | leaf1 | 2 | * *
        node07 | warning [orange] | link_errors | ibsim0:1 | leaf1 | 2 | * *
        node07 | warning [orange] | link_quality | ibsim0:1 | leaf1 | 2 | * *""",
    )
    checks = {"cable_fault", "driver_drift", "link_errors", "link_flapping", "port_down"}
    eventually(lambda: checks <= fleet.lines("fleet", "Findings by check"))


def test_a_warning_is_orange_and_a_critical_verdict_red_in_figures_and_graphs_alike(fleet):
    figures = {
        "Nodes: ok": "5 [green]",
        "Nodes: warning": "3 [orange]",
        "Nodes: critical": "5 [red]",
        "Nodes: unknown": "0",
        "Not answering": "0",
        "In repair": "0",
    }
    fleet.has_figures("fleet", figures)
    fleet.shows(
        "fleet",
        "Nodes that are not ok",
        "Line, Last",
        "critical [red] | 5\nunknown [purple] | 0\nwarning [orange] | 3",
    )


def test_a_node_without_a_name_goes_by_its_label_or_its_address_in_its_own_cluster(fleet):
    address = fleet.addresses[4]
    link = f"/d/ibmedic-node?var-node={address.replace(':', '%3A')}&var-cluster="
    fleet.shows(
        "fleet",
        "Nodes to look at",
        "Node, Verdict, Node link",
        f"""{address} | critical [red] | {link}old&*
        node01 | critical [red] | *
        node04 | critical [red] | {link}sample&*
        node10 | critical [red] | *
        node11 | critical [red] | *
        node12 | critical [red] | *
        silent | not answering [purple] | *
        node02 | warning [orange] | *
        node05 | warning [orange] | *
        node07 | warning [orange] | *""",
        cluster=None,
    )
    fleet.has_figures("fleet", {"Not answering": "1 [purple]"}, cluster=None)
    fleet.has_figures("node", {"Verdict": "unknown"}, cluster="old", node="silent")
    old_finding = f"{address} | port_down | -"
    fleet.shows("fleet", "Findings", "Node, Check, For", old_finding, cluster="old")


def test_three_falls_rank_above_a_burst_of_errors(fleet):
    fleet.shows(
        "fleet",
        "Worst links",
        "Node, Port, Switch, Trouble, Falls, Retrainings",
        """node01 | mlx5_1:1 | - | 3* [red] | 3 | 0
        node02 | mlx5_0:1 | - | 3.* [yellow] | 0 | 0
        node07 | ibsim0:1 | leaf1 | * [yellow] | 0 | 0""",
    )


def test_a_unit_is_on_its_own_column_and_small_figures_tell_rows_apart(fleet):
    link = "Node, Port, Switch, Switch port"
    own_end, far_end = "node02 | mlx5_0:1 | - | - | * c/s", "node07 | ibsim0:1 | leaf1 | 2 | * c/s"
    fleet.shows("fleet", "Errors at the node's end", f"{link}, Errors", own_end)
    fleet.shows("fleet", "Errors at the switch's end", f"{link}, Errors", far_end)

    def congestion():
        return [float(row["Ticks a word"]) for row in fleet.rows("fleet", "Congestion")]

    figures = eventually(lambda: len(set(now := congestion())) > 2 and 0 < max(now) < 0.005 and now)
    assert figures == sorted(figures, reverse=True)
    tables = [
        each for board in BOARDS.values() for each in board["panels"] if each["type"] == "table"
    ]
    assert tables and not any(
        {"unit", "decimals"} & set(each["fieldConfig"]["defaults"]) for each in tables
    )


def test_the_fleets_traffic_and_versions(fleet):
    fleet.shows("fleet", "Traffic", "Line, Last", "sent gpu | *b/s")
    fleet.shows("fleet", "Drivers", "Version, Nodes", "24.10-1.1.4 | 5\n23.10-2.1.3 | 1")
    fleet.shows("fleet", "Firmware", "Board, Cards", "MT_0000000838 | 12\n- | 7")


def test_a_dead_leaf_stands_out_above_one_with_a_bad_cable(fleet):
    fleet.shows(
        "fabric",
        "Switches",
        "Switch, Links, Down, Faulty, Trouble",
        """leaf3 | 3 | 3 [red] | 0 | 0.0
        leaf1 | 2 | 0 | 1 [orange] | * [yellow]
        leaf2 | 2 | 0 | 0 | 0.0""",
    )
    fleet.shows("fabric", "Sick links by switch", "Line, Last", "leaf1 | 1\nleaf3 | 3")
    fleet.shows("fabric", "Trouble by switch", "Line", "leaf1")
    figures = {
        "Leaf switches": "3",
        "Links: ok": "12 [green]",
        "Links: faulty": "3 [orange]",
        "Links: down": "4 [red]",
        "Links: far end unknown": "12 [purple]",
        "Not answering": "0",
    }
    fleet.has_figures("fabric", figures)


def test_a_switchs_name_leads_to_its_links_with_the_worst_first(fleet):
    row = eventually(
        lambda: [r for r in fleet.rows("fabric", "Switches") if r["Switch"] == "leaf1"]
    )[0]
    guid = row["GUID"]
    assert row["Switch link"].startswith(
        f"/d/ibmedic-fabric?var-switch={guid.replace(':', '%3A')}&"
    )
    fleet.shows(
        "fabric",
        "Links of the switch",
        "Node, Switch port, Condition, Load",
        "node07 | 2 | warning [orange] | *%\nnode06 | 1 | ok [green] | *%",
        switch=f"leaf1 {guid}",
    )


def test_rails_are_ranked_as_switches_are(fleet):
    fleet.shows(
        "fabric",
        "Rails",
        "Rail, Links, Down, Faulty, Trouble",
        """ibsim0:1 | 7 | 3 [red] | 1 [orange] | * [yellow]
        mlx5_1:1 | 6 | 1 [red] | 1 [orange] | * [red]
        mlx5_0:1 | 6 | 0 | 1 [orange] | * [yellow]""",
    )
    fleet.shows("fabric", "Traffic by rail", "Line", "ibsim0:1\nmlx5_0:1\nmlx5_1:1")


def test_the_failing_cable_comes_first_with_its_serial_number_and_its_past(fleet):
    end = "Node, Switch, Switch port, End, Serial number"
    failing = "node07 | leaf1 | 2 | node | MT2301FT00701"
    fleet.shows(
        "cables",
        "Worst error ratios",
        f"{end}, Symbol, Raw, Raw before",
        f"{failing} | 7.5e-12 [red] | 2.3e-5 [orange] | *e-*"
        + "\nnode0* | node | MT* | 0 | *e-9 | *e-*" * 3
        + "\nnode0* | switch | MT* | 0 | *e-11 | *e-*" * 4,
    )
    fleet.shows(
        "cables",
        "Weakest light",
        f"{end}, Lane, Margin, Received, Before",
        f"{failing} | 2 | -2.3 dB [red] | -12.2 dBm | 1.7 dBm"
        + "\nnode0* | 0 | 1*.* dB | * dBm | * dBm" * 7,
    )
    fleet.shows(
        "cables",
        "Hottest modules",
        "Node, End, Margin, Temperature",
        "node09 | node | 9 °C | 71 °C" + "\n*" * 6 + "\nnode06 | switch | 20 °C | 60 °C",
    )
    figures = {
        "Cables read": "4",
        "Too many bit errors": "1 [orange]",
        "Faulty modules": "1 [orange]",
        "Ends not read": "6 [purple]",
    }
    fleet.has_figures("cables", figures)


def test_the_cables_graphs_follow_the_five_worst_ends(fleet):
    fleet.shows(
        "cables",
        "Light of the weakest",
        "Line, Last",
        """node06 ibsim0:1, switch's end | 0.9* dBm
        node07 ibsim0:1, node's end | -12.2 dBm
        node07 ibsim0:1, switch's end | 0.7* dBm
        node08 ibsim0:1, switch's end | 0.5* dBm
        node09 ibsim0:1, switch's end | 0.3* dBm""",
    )
    fleet.shows(
        "cables",
        "Raw error ratio of the worst",
        "Line, Last",
        """node06 ibsim0:1, node's end | *e-9
        node07 ibsim0:1, node's end | 2*e-5
        node08 ibsim0:1, node's end | *e-9
        node09 ibsim0:1, node's end | *e-9
        node09 ibsim0:1, switch's end | *e-11""",
    )


def events_of(fleet, workload, expected):
    """A busy machine can add events, such as a finding that another soon explains."""

    def rows():
        now = fleet.rows("job", "Events", workload=workload)
        return expected <= {f"{r['Node']} {r['Subject']}: {r['Event']}" for r in now} and now

    return eventually(rows)


def test_a_job_shows_its_own_links_and_events(fleet):
    job = {"workload": "4711"}
    fleet.shows(
        "job",
        "Links",
        "Node, Port, Condition",
        """node01 | mlx5_1:1 | critical [red]
        node02 | mlx5_0:1 | warning [orange]
        node07 | ibsim0:1 | warning [orange]
        node01 | mlx5_0:1 | ok [green]
        node02 | mlx5_1:1 | ok [green]
        node06 | ibsim0:1 | ok [green]""",
        **job,
    )
    expected = {
        "node01 mlx5_1:1: link went down",
        "node02 mlx5_0:1: connections ran out of retries",
        "node07 ibsim0:1: cable_fault began",
    }
    rows = events_of(fleet, "4711", expected)
    assert {row["Node"] for row in rows} <= {"node01", "node02", "node06", "node07"}
    times = [row["First seen"] for row in rows]
    assert times == sorted(times) and re.fullmatch(r"20\d\d-\d\d-\d\d \d\d:\d\d:\d\d", times[0])
    figures = {"Nodes": "4", "Cards": "6", "Cards held now": "6", "Sick links now": "3 [red]"}
    fleet.has_figures("job", figures | {"Cards shared now": "0", "Not answering": "0"}, **job)
    fleet.shows("job", "Sent by one link", "Line", "least [purple]\nmean\nmost [blue]", **job)
    fleet.shows("job", "Congestion", "Line", "node0*\n" * 5, **job)
    eventually(lambda: "node02 mlx5_0:1" in fleet.lines("job", "Errors", **job))


def test_a_job_that_has_died_can_still_be_chosen_and_so_can_a_pod(fleet):
    assert set(fleet.view("job").options["workload"]) == {"4711", "4712", "ml/train-0"}
    figures = {"Nodes": "3", "Cards held now": "0", "Sick links now": "3 [red]"}
    fleet.has_figures("job", figures, workload="4712")
    events_of(fleet, "4712", {f"node{index} ibsim0:1: link went down" for index in (10, 11, 12)})
    healthy = "node00 | ok [green]\n" * 2 + "node08 | ok [green]\nnode09 | ok [green]"
    fleet.shows("job", "Links", "Node, Condition", healthy, workload="ml/train-0")


@pytest.mark.parametrize(
    "board, chosen, colour, text",
    [
        ("fleet", {"cluster": None}, "orange", "node07 ibsim0:1: link_quality began"),
        ("fabric", {}, "orange", "node10 ibsim0:1: port_down began"),
        ("cables", {}, "orange", "node07 ibsim0:1: cable_fault began"),
        ("healing", {}, "blue", "node03 reinstall: repair started"),
        ("job", {"workload": "4711"}, "red", "node01 mlx5_1:1: link went down"),
        ("node", {"node": "node04"}, "red", "node04 mlx5_1:1: link went down"),
        ("node", {"node": "node02"}, "yellow", "node02 mlx5_0:1: connections ran out of retries"),
        ("node", {"node": "node05"}, "purple", "node05 driver: changed to 23.10-2.1.3"),
    ],
)
def test_an_event_is_an_annotation(fleet, board, chosen, colour, text):
    marks = eventually(
        lambda: (colour, text) in (now := fleet.view(board, **chosen).annotations()) and now
    )
    assert all(each.startswith(chosen.get("node", "")) for _, each in marks)


def test_a_node_is_chosen_by_its_name(fleet):
    names = {f"node{index:02}": address for index, address in enumerate(fleet.addresses)}
    eventually(lambda: fleet.view("node").options["node"] == names)
    fleet.has_figures("node", {"Verdict": "critical [red]", "Active ports": "1"}, node="node04")
    states = "mlx5_0:1 | ACTIVE [green]\nmlx5_1:1 | DOWN [red]"
    fleet.shows("node", "Port state", "Line, Last", states, node="node04")
    cable = "ibsim0:1 | leaf3 | 1 | MT2301FT01001"  # though the link is down
    fleet.shows("node", "Cables", "Port, Switch, Switch port, Serial number", cable, node="node10")


@pytest.mark.parametrize(
    "node, title, columns, expected",
    [
        (2, "Findings", "Severity, Check", "warning [orange] | link_errors"),
        (7, "Subnet manager", "Line, Last", "ibsim0:1 | up [green]"),
        (7, "Sent", "Line, Last", "ibsim0:1 | *b/s\nline rate | 200 Gb/s"),
        (7, "Received", "Line, Last", "ibsim0:1 | *b/s\nline rate | 200 Gb/s"),
        (0, "Errors at this end", "Line, Last", "mlx5_0:1 | 0 c/s\nmlx5_1:1 | 0 c/s"),
        (6, "Errors at the far end", "Line, Last", "ibsim0:1 | 0 c/s"),
        (2, "Congestion", "Line", "mlx5_0:1\nmlx5_1:1"),
        (7, "Light received", "Line, Last", "*node's end | -12.2 dBm\n*switch's end | 0.7* dBm"),
        (8, "Jobs", "Kind, Name, Name link", "pod | ml/train-0 | *workload=ml%2Ftrain-0&*"),
        (2, "PCIe link", "Line, Last", "mlx5_0 | 100%\nmlx5_1 | 100%"),
        (2, "PCIe errors", "Line, Last", "mlx5_0 | 0 c/s\nmlx5_1 | 0 c/s"),
        (2, "Temperature", "Line, Last", "mlx5_0 asic | 52 °C\nmlx5_1 asic | 53 °C"),
        (2, "Cards", "Device, Firmware", "mlx5_0 | 28.41.1000\nmlx5_1 | 28.41.1000"),
        (5, "Driver", "Flavor, Version", "vendor | 23.10-2.1.3"),
        (2, "IPoIB state", "Line, Last", "ib0 | up [green]\nib1 | up [green]"),
        (2, "IPoIB traffic", "Line, Last", "ib0 received | * Mb/s\nib0 sent | * Mb/s\nib1*\nib1*"),
        (2, "Extension", "Extension, Status", "InfiniBandDriverLinux | success"),
    ],
)
def test_a_nodes_panel(fleet, node, title, columns, expected):
    fleet.shows("node", title, columns, expected, node=f"node{node:02}")


def test_healing_shows_the_repair_and_the_dry_run(fleet):
    figures = {"Drifted": "1 [orange]", "Enforcing": "5", "In repair": "0", "Attempts": "1"}
    fleet.has_figures("healing", figures | {"Failures": "0", "Need a person": "0"})
    for title, columns, expected in [
        ("What has drifted", "Node, Severity, Driver", "node05 | warning [orange] | 23.10-2.1.3"),
        ("Driver versions", "Line, Last", "vendor 23.10-2.1.3 | 1\nvendor 24.10-1.1.4 | 5"),
        ("What would run", "Node, Remedy", "node05 | reinstall"),
        ("Closed gates", "Node, Gate", "node05 | no_coordinator"),
        ("Attempts and failures", "Line, Last", "failed [red] | 0\nstarted [blue] | 1"),
        ("Nodes that were repaired", "Node, Attempts, Failures", "node03 | 1 | 0"),
    ]:
        fleet.shows("healing", title, columns, expected)


@pytest.mark.parametrize("title", ["Failures", "Need a person"])
def test_a_bad_count_is_red_only_above_zero(fleet, title):
    def figure(*values):
        panel = fleet.view("healing").panels[title]
        result = [{"metric": {}, "value": [0, value]} for value in values]
        [row] = fleet.library.compute(panel | {"targets": [{"refId": "A", "result": result}]})
        return row["Figure"]

    assert [figure(), figure("0"), figure("1")] == ["unknown", "0", "1 [red]"]


@pytest.mark.parametrize("board", sorted(BOARDS))
def test_no_panel_is_empty_with_all_clusters_chosen(fleet, board):
    """No node of the sample has every part, so the Node dashboard gets one of each kind."""
    waiting = set(fleet.view(board).panels)

    def is_filled():
        for node in ["node02", "node07"] if board == "node" else [None]:
            view = fleet.view(board, cluster=None, node=node, workload="4711")
            for title in sorted(waiting):
                if fleet.library.compute(view.answered(title)) not in ([], [{"Figure": "unknown"}]):
                    waiting.remove(title)
        return not waiting

    eventually(is_filled)
