"""`check --acceptance` on ibsim with planted registers, and the manual's "Accept a rack"."""

import json
import re
import shutil
import socket

import pytest

import walkthrough
from cable import Cable
from harness import LIMIT

EVEN_CABLES = {
    "leaf1": {1: ("node1", "4xHDR"), 2: ("node2", "4xHDR")},
    "leaf2": {1: ("node3", "4xHDR"), 2: ("node4", "4xHDR")},
}
PLAN = "switch,switch port,host,host port\nleaf1,1,node1,1\nleaf1,2,node2,1\n"
# ibsim plays a port and what lies past it, and nothing else of a node.
NOT_SIMULATED = (
    "--allow-unseen=pcie_degraded,kernel_fault,driver_stale,ipoib_down,verbs_unavailable,"
    "gpudirect_unavailable,memlock_low,transport_errors"
)


@pytest.fixture
def cable(ibmedic):
    cable = Cable(ibmedic, cables=EVEN_CABLES)
    # With the usual intervals, a plain `check` would take the stored reads.
    ibmedic.configure(collectors={"mad": {"timeout": "30s"}})
    yield cable
    cable.close()


def verdict_of(cable, *flags, code):
    return json.loads(cable.run("check", "--format=json", *flags, code=code).stdout)


def test_old_errors_at_the_switch_fail_until_the_advice_has_cleared_them(cable):
    fabric = cable.fabric
    assert verdict_of(cable, "--acceptance", NOT_SIMULATED, code=0)["findings"] == []

    fabric.console('PerformanceSet "leaf1"[2] PortCounters.PortRcvErrors=700')
    # The counts say nothing of it, so this can only be the firmware's own average.
    cable.switch.ratios = [(5, 10), (3, 13), (3, 13)]
    errors, quality = verdict_of(cable, "--acceptance", NOT_SIMULATED, code=1)["findings"]
    assert (errors["check"], quality["check"]) == ("link_errors", "link_quality")
    assert "port_rcv_errors" in errors["observed"] and "700 at the far end" in errors["observed"]
    assert "a symbol error ratio of 3.0e-13 at the far end" in quality["observed"]

    cable.run("ack", "ibsim0:1")
    assert verdict_of(cable, code=0)["findings"] == []
    errors, _ = verdict_of(cable, "--acceptance", NOT_SIMULATED, code=1)["findings"]
    fabric.ask(*re.search(r"`(perfquery .*?)`", errors["advice"])[1].split(), node="node2")
    cable.switch.ratios = [(5, 10), (15, 255), (15, 255)]
    assert verdict_of(cable, "--acceptance", NOT_SIMULATED, code=0)["findings"] == []

    text = cable.run("check", "--acceptance", NOT_SIMULATED, "--no-collector.phy", code=3).stdout
    assert "The bit errors at each end of ibsim0:1 cannot be seen" in text
    assert "To see it, add --collector.phy." in text


def test_the_manuals_way_to_accept_a_rack(ibmedic, cable):
    """The rack is node2. The rig of soft RoCE runs the line with `probe`, which needs verbs."""
    lines = walkthrough.commands("acceptance.md", "Accept a rack")
    baseline, copy, reload, sweep, fleet, probe, check = lines
    assert "probe --hosts" in probe
    (ibmedic.directory / "bin").mkdir()
    ibmedic.script("bin/ssh", 'shift; exec "$@"')
    ibmedic.script("bin/pdsh", 'shift 3; exec "$@"')
    ibmedic.script("bin/dshbak", "cat")
    ibmedic.script("bin/systemctl", 'echo "$@"')
    patience = "collectors: {mad: {timeout: 30s}}"
    ibmedic.script("bin/pdcp", f'echo "{patience}" | cat "$3" - >{ibmedic.config}')
    (ibmedic.directory / "cables.csv").write_text(PLAN)

    def run(line, *more, code=0, rack="node2"):
        flags = [*ibmedic.command(*cable.flags)[1:], *more]
        on_node = cable.responder.options()["env"]
        del on_node["PATH"]
        done = walkthrough.run(line, ibmedic.directory, flags, RACK=rack, **on_node)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    run(baseline)
    run(copy)
    assert run(reload) == "reload ibmedic\n"
    assert "ports: 1" in ibmedic.config.read_text()
    run(sweep, "--deadline=10m")
    server = ibmedic.serve(*cable.flags, **cable.responder.options())
    assert run(fleet, "--deadline=2m", rack=server.address).startswith("OK")
    assert server.stop() == 0
    assert run(check, NOT_SIMULATED).startswith("OK")

    cable.fabric.console('PerformanceSet "node2"[1] PortCounters.LinkDownedCounter=3')
    assert "link_flapping" in run(check, NOT_SIMULATED, code=2)
    shutil.rmtree(ibmedic.state)  # so that the falls are older than the history
    on_node = cable.responder.options()["env"]
    del on_node["PATH"]
    flags, names = [*cable.flags, NOT_SIMULATED], {"mlx5_0": "ibsim0"}
    with walkthrough.Transcript(
        ibmedic, "acceptance.md", "Accept a rack", flags, names, **on_node
    ) as page:
        page.type("check --acceptance", code=2)


def test_counts_since_boot_fail_only_acceptance_and_start_no_incident(ibmedic, node):
    node.cards[0].port.count(link_downed=4)
    verdict = ibmedic.check("--acceptance")
    assert verdict["status"] == "critical"
    assert [each["observed"] for each in verdict["findings"]] == ["link_downed 4"]
    assert verdict["unknown"]["link_quality"]["blinds_node"]
    assert ibmedic.check()["status"] == "ok"
    assert "link_flapping" not in ibmedic.run("events", "--format=json").stdout

    ibmedic.run("capture", capture := ibmedic.directory / "capture.gz")
    node.cards[0].port.count(link_downed=-4)
    assert ibmedic.findings("--acceptance", "--replay", capture) == ["link_flapping mlx5_0:1"]


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("check --acceptance --from=127.0.0.1:1", "--from excludes --acceptance"),
        ("check --allow-unseen=link_errors", "needs --acceptance"),
        ("probe --hosts=n[1-", "--hosts: "),
        ("probe --hosts=a,b --tolerance=0.2", "not a percentage from 1 to 100"),
    ],
)
def test_flags_that_make_no_sense_are_refused(ibmedic, arguments, words):
    assert words in ibmedic.run(*arguments.split(), code=3).stderr


def test_a_busy_host_tells_the_others_and_takes_no_part(ibmedic, node):
    node.add_process(710, "train.py", "/dev/infiniband/uverbs0")
    with socket.create_server(("127.0.0.1", 0)) as other, socket.socket() as reserved:
        # A port that is bound with this option and does not listen is the program's to take.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        own, theirs = (f"127.0.0.1:{each.getsockname()[1]}" for each in (reserved, other))
        flags = [f"--hosts={own},{theirs}", f"--listen={own}"]
        probe = ibmedic.start(ibmedic.command("probe", *flags))
        other.settimeout(LIMIT)
        with other.accept()[0] as call, call.makefile("rw") as lines:
            assert lines.readline().startswith("ibmedic probe --hosts ")
            assert "in use by train.py" in json.loads(lines.readline())["report"]["refusal"]
            lines.write("HTTP/1.1 400 Bad Request\r\n")
        assert probe.process.wait(LIMIT) == 3
    assert "in use by train.py (710); --force" in probe.log
