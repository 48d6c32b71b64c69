"""The dashboards as files, and their queries of events on histories that no live test can wait for."""

import json
import subprocess

import pytest

from grafana import BOARDS
from harness import SOURCE, tool

NODE = 'cluster="a", job="ibmedic", instance="n1"'
PORT = f'{NODE}, device="mlx5_0", port="1"'
VARIABLES = {
    "$cluster": ".*",
    "$nodes": "n1",
    "$workload": "4711",
    "$__interval": "1m",
    "$__range": "1h",
}


def test_every_panel_has_a_description_an_id_and_a_place_of_its_own():
    assert {name: board["uid"] for name, board in BOARDS.items()} == {
        name: f"ibmedic-{name}" for name in ("cables", "fabric", "fleet", "healing", "job", "node")
    }
    for board in BOARDS.values():
        panels = [panel for panel in board["panels"] if panel["type"] != "row"]
        assert all(
            panel["description"] and panel["datasource"]["uid"] == "${datasource}"
            for panel in panels
        )
        for own in ("id", "title"):
            assert len({panel[own] for panel in panels}) == len(panels)
        cells = [
            (place["x"] + x, place["y"] + y)
            for place in [panel["gridPos"] for panel in board["panels"]]
            for x in range(place["w"])
            for y in range(place["h"])
        ]
        assert len(set(cells)) == len(cells) and max(x for x, _ in cells) == 23


def test_no_link_or_annotation_is_hidden_in_a_menu():
    for board in BOARDS.values():
        controls = board["links"] + board["annotations"]["list"]
        assert len(controls) >= 3 and not any("placement" in each for each in controls)


def test_the_chart_has_every_dashboard():
    linked = SOURCE.glob("deploy/helm/ibmedic/files/*.json")
    assert {path.stem: json.loads(path.read_text()) for path in linked} == BOARDS


def test_kubectl_can_apply_them_in_one_config_map():
    """It records what it applies in an annotation, which may hold 256 KiB."""
    data = {name: json.dumps(board, separators=(",", ":")) for name, board in BOARDS.items()}
    recorded = json.dumps(data)
    assert len(recorded) + 5 * sum(map(recorded.count, "<>&")) < 250 * 1024


@pytest.mark.parametrize(
    "history, expected",
    [
        # The job runs from minute 10 to 40, so the falls at 5 and 50 are not its own.
        ({f'ib_port_errors_total{{{PORT}, counter="link_downed"}}': "0x4 1x44 2x10"}, []),
        (
            {f'ib_port_errors_total{{{PORT}, counter="link_downed"}}': "0x41 1x18"},
            [(42, "mlx5_0:1", "link went down")],
        ),
        (
            {f"ib_port_state_id{{{PORT}}}": "4x19 stale _ 1x38"},
            [(22, "mlx5_0:1", "link went down")],
        ),
        # A scrape that fails is no event, neither for a counter nor for a finding or a module.
        (
            {
                f'ib_port_errors_total{{{PORT}, counter="link_downed"}}': "3x19 stale _ 3x38",
                f'ibmedic_finding{{{NODE}, check="c", severity="warning", subject="s"}}': "1x19 stale _ 1x38",
                f'ib_cable_info{{{PORT}, end="local", serial_number="A"}}': "1x19 stale _ 1x38",
            },
            [],
        ),
        (
            {
                f'ib_cable_info{{{PORT}, end="local", serial_number="A"}}': "1x11 stale",
                f'ib_cable_info{{{PORT}, end="local", serial_number="B"}}': "_x35 1x25",
            },
            [(35, "mlx5_0:1", "module B was plugged in")],
        ),
        (
            {
                f'ib_port_peer_info{{{PORT}, peer_name="leaf1"}}': "1x19 stale _ 1x38",
                f'ib_port_peer_info{{{PORT}, peer_name="leaf2"}}': "_x20 1 1 stale",
            },
            [(20, "mlx5_0:1", "leads to leaf2 now"), (22, "mlx5_0:1", "leads to leaf1 now")],
        ),
        (
            {f'ib_kernel_events_total{{{NODE}, pci_address="p", event="overheat"}}': "_x15 1x45"},
            [(15, "p", "the kernel logged overheat")],
        ),
        (
            {f'ibmedic_healing_failures_total{{{NODE}, remedy="r"}}': "0x29 1x30"},
            [(30, "r", "repair failed")],
        ),
    ],
)
def test_a_jobs_events(tmp_path, history, expected):
    [panel] = [each for each in BOARDS["job"]["panels"] if each["title"] == "Events"]
    expression = panel["targets"][0]["expr"]
    for name, value in VARIABLES.items():
        expression = expression.replace(name, value)
    always = {
        f"ibmedic_node_status{{{NODE}}}": "0x60",
        f'node:ibmedic_name:info{{{NODE}, nodename="gpu1"}}': "1x60",
        f'ib_device_workload_info{{{NODE}, device="mlx5_0", workload="4711"}}': "_x10 1x30 stale",
    }
    samples = [
        {
            "labels": f'{{{NODE}, nodename="gpu1", subject="{subject}", event="{event}"}}',
            "value": minute * 60_000,
        }
        for minute, subject, event in expected
    ]
    test = {
        "interval": "1m",
        "input_series": [{"series": s, "values": v} for s, v in (always | history).items()],
        "promql_expr_test": [{"expr": expression, "eval_time": "1h", "exp_samples": samples}],
    }
    (cases := tmp_path / "cases.yml").write_text(json.dumps({"tests": [test]}))
    done = subprocess.run(
        [tool("promtool"), "test", "rules", cases], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
