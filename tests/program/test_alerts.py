"""The shipped rules and routes, as files."""

import json
import re
import subprocess

import pytest
import yaml

from harness import SOURCE, tool
from hosts.card import MLX5_COUNTERS

RULES_FILE = SOURCE / "alerts/ibmedic.rules.yml"
ROUTES_FILE = SOURCE / "alerts/alertmanager.yml"
CASE_FILES = sorted(SOURCE.glob("tests/alerts/*.test.yml"))
RULES = [
    rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]
]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
BOARDS = [json.loads(path.read_text()) for path in sorted(SOURCE.glob("dashboards/*.json"))]


def passes(program, *arguments):
    done = subprocess.run([tool(program), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def documented(page, pattern):
    return set(re.findall(pattern, (SOURCE / "docs" / page).read_text(), re.MULTILINE))


def test_every_alert_has_a_firing_and_a_quiet_case_and_they_pass():
    cases = [
        case
        for file in CASE_FILES
        for test in yaml.safe_load(file.read_text())["tests"]
        for case in test.get("alert_rule_test", [])
    ]
    assert {(case["alertname"], bool(case["exp_alerts"])) for case in cases} == {
        (name, fires) for name in ALERTS for fires in (True, False)
    }
    passes("promtool", "check", "rules", RULES_FILE)
    passes("promtool", "test", "rules", *CASE_FILES)


def test_congestion_everywhere_keeps_50_alerts_a_cluster_and_each_its_place(tmp_path):
    """The 10 ports that begin later are the worst, and get the places of those that recover."""

    def port(cluster, number, waits):
        labels = f'{{cluster="{cluster}", instance="n{number}", port="1"}}'
        return [
            {"series": "port:ib_port_transmit_wait:per_word" + labels, "values": waits},
            {"series": "port:ib_port_transmit:utilisation" + labels, "values": "1x40"},
        ]

    def count(selector, time, value):
        samples = [{"labels": "{}", "value": value}]
        expression = f'count(ALERTS{{alertname="IBCongestion", {selector}}})'
        return {"expr": expression, "eval_time": time, "exp_samples": samples}

    waits = ["2x32 0x7"] * 5 + ["2x40"] * 45 + ["0x4 9x35"] * 10
    test = {
        "interval": "1m",
        "input_series": sum((port("a", *each) for each in enumerate(waits)), port("b", 0, "2x40")),
        "promql_expr_test": [
            count('cluster="a", alertstate="firing"', "30m", 50),
            count('cluster="b", alertstate="firing"', "30m", 1),
            count('cluster="a", alertstate="firing"', "34m", 45),
            count('cluster="a", alertstate="pending"', "34m", 5),
        ],
    }
    cases = tmp_path / "cases.yml"
    cases.write_text(json.dumps({"rule_files": [str(RULES_FILE)], "tests": [test]}))
    passes("promtool", "test", "rules", cases)


@pytest.mark.parametrize(
    "severity, receiver",
    [("critical", "page"), ("warning", "ticket"), ("info", "digest"), ("none", "nobody")],
)
def test_amtool_finds_the_route(severity, receiver):
    passes("amtool", "check-config", ROUTES_FILE)
    passes(
        "amtool",
        "config",
        "routes",
        "test",
        f"--config.file={ROUTES_FILE}",
        f"--verify.receivers={receiver}",
        f"severity={severity}",
    )


def test_inhibitions_and_the_runbook_name_the_alerts_that_exist():
    assert set(re.findall(r"IB[A-Z]\w+\b(?!\.\*)", ROUTES_FILE.read_text())) <= set(ALERTS)
    assert documented("runbook.md", r"^## (\w+)$") == set(ALERTS)
    assert all(
        rule["annotations"]["runbook_url"].endswith(f"#{name.lower()}")
        for name, rule in ALERTS.items()
    )


def test_every_check_has_exactly_one_alert():
    lists = [
        re.fullmatch(r'subject:ibmedic_finding:alerting\{check=~"([\w|]+)".*', rule["expr"])
        for rule in ALERTS.values()
    ]
    covered = [check for found in lists if found for check in found[1].split("|")]
    checks = re.findall(r"\nCHECK_ROW\((\w+),", (SOURCE / "health/checks/list.def").read_text())
    assert sorted(covered) == sorted(checks) and len(checks) > 30


def test_no_rule_or_text_takes_an_address_for_one_node():
    """Two clusters under one ruler can have it."""
    joins = [
        labels.split(", ")
        for rule in RULES
        for labels in re.findall(r"\b(?:on|by) \(([^)]+)\)", rule["expr"])
    ]
    assert len(joins) > 40 and all("cluster" in labels for labels in joins)
    for rule in ALERTS.values():
        text = rule["annotations"]["description"]
        assert ("ibmedic_node_info" in text and "cluster=%q" in text) or (
            "page_url" not in rule["annotations"]
        )


def test_every_metric_that_a_rule_or_a_panel_names_exists():
    known = {rule["record"] for rule in RULES if "record" in rule}
    for page in ("metrics.md", "sweep.md"):
        known |= documented(page, r"^\| `(ib\w+)` \|")
    expressions = " ".join(rule["expr"] for rule in RULES) + " ".join(
        re.findall(r'"(?:expr|query)": "(.*)"', json.dumps(BOARDS, indent=1))
    )
    # A counter of hw_counters is named after its file.
    known |= {f"ib_port_hw_{name}_total" for name in MLX5_COUNTERS}
    expressions += " ".join(rule["annotations"]["description"] for rule in ALERTS.values())
    named = set(re.findall(r"(?<![\w:])(?:\w+:)?ib(?:medic)?_[\w:]+", expressions))
    assert len(named) > 40 and named <= known
