"""`heal explain` gives each finding's remedy, every gate with its evidence, and what to do."""

import json

from harness import SOURCE
from repairs import REPAIR, configure, runs, step


def explain(ibmedic, *flags):
    return json.loads(ibmedic.run("heal", "explain", "--format=json", *flags).stdout)


def gates_of(ibmedic):
    [finding] = explain(ibmedic)["findings"]
    [remedy] = finding["remedies"]
    return {gate["reason"]: gate for gate in remedy["gates"]}


def test_every_gate_has_evidence_and_a_pass_agrees(ibmedic, drifted):
    configure(ibmedic, REPAIR, gates=[["/bin/true"]])
    gates = gates_of(ibmedic)
    assert {"hold", "paused", "cooldown", "unsafe_hook", "gate_command", "busy"} < set(gates)
    assert all(gate["state"] == "open" and gate["evidence"] for gate in gates.values())
    assert "Every gate is open" in ibmedic.run("heal", "explain").stdout
    assert runs(ibmedic) == [] and not (ibmedic.state / "journal.json").exists()
    ibmedic.run("heal")
    assert explain(ibmedic)["findings"] == []


def test_each_closed_gate_says_what_to_do(ibmedic, drifted):
    configure(ibmedic, REPAIR, {"gates": step(ibmedic, "gate", "exit 3")}, hold="1h")
    drifted.add_process(4711, "train.py", "/dev/infiniband/uverbs0")
    drifted.remove("/proc/1/net/route")
    ibmedic.run("heal", "pause")
    shut = {name: gate for name, gate in gates_of(ibmedic).items() if gate["state"] != "open"}
    assert {"hold", "paused", "busy", "gate_command", "default_route"} <= set(shut)
    assert all(gate["advice"] for gate in shut.values())
    assert "train.py (4711)" in shut["busy"]["evidence"]
    assert shut["default_route"]["state"] == "cannot_tell"
    assert "To do: Run `ibmedic heal resume`." in ibmedic.run("heal", "explain").stdout


def test_a_finding_without_a_remedy_and_the_mode_are_named(ibmedic, node):
    configure(ibmedic, REPAIR, mode="dry-run")
    node.cards[0].port.down()
    said = ibmedic.run("heal", "explain").stdout
    assert "healing.mode is dry-run" in said and "No remedy answers it" in said


def test_a_damaged_journal_is_a_closed_gate(ibmedic, drifted):
    configure(ibmedic, REPAIR)
    ibmedic.state.mkdir()
    (ibmedic.state / "journal.json").write_text("{")
    gate = gates_of(ibmedic)["journal"]
    assert "journal.json" in gate["evidence"] and "heal reset" in gate["advice"]


def test_the_manual_has_a_row_for_every_gate():
    rows = (SOURCE / "healing/gates/list.def").read_text().split("\nGATE_ROW(")[1:]
    manual = "".join((SOURCE / f"docs/{name}.md").read_text() for name in ("healing", "cluster"))
    reasons = [row.split(",")[0] for row in rows]
    assert reasons and [name for name in reasons if f"\n| `{name}`" not in manual] == []
