"""MADs, against the real OpenSM and the real diagnostics on ibsim."""

import fcntl
import json
import re
import shutil
import signal
import subprocess

import pytest

from fat_tree import ERRORS
from harness import BINARY, SOURCE, Metrics, eventually, tool
from simulator import Fabric

LINK = "ibsim0:1 to leaf1 port 2"
PULL, PLUG = 'Unlink "node2"[1]', 'ReLink "node2"[1]'


@pytest.fixture
def fabric(ibmedic):
    fabric = Fabric(ibmedic)
    yield fabric
    fabric.close()


def findings(server):
    verdict = json.loads(server.get("/api/v1/status")[2])
    return {finding["check"]: finding for finding in verdict["findings"]}


def only_finding(server, check):
    [finding] = eventually(lambda: check in (found := findings(server)) and found).values()
    return finding


def healthy(server):
    def scrape():
        metrics = server.scrape()
        return (
            metrics("ib_subnet_manager_up") == 1 and metrics("ibmedic_node_status") == 0 and metrics
        )

    return eventually(scrape)


def fields(text):
    return dict(re.findall(r"^(\w+):\.+(.*)$", text, re.MULTILINE))


def number(guid):
    return int(guid.replace(":", ""), 16)


def test_values_equal_those_of_perfquery_sminfo_and_iblinkinfo(fabric):
    fabric.start_manager(priority=7)
    for step, port in enumerate(['"node2"[1]', '"leaf1"[2]']):
        fabric.console(
            *[
                f"PerformanceSet {port} PortCounters.{name}={value + step}"
                for value, name in enumerate(ERRORS, 1)
            ],
            f"PerformanceSet {port} PortCounters.PortXmitWait={70000 + step}",
            f"PerformanceSet {port} PortCountersExtended.PortXmitData={2**40}",
        )

    def moving():
        """Every MAD moves these, so ibmedic's must lie between two looks."""
        own = fields(fabric.ask("perfquery", "-x", node="node2"))
        activity = re.search(r"activity count (\d+)", fabric.ask("sminfo"))[1]
        return {
            "ib_port_transmit_bytes_total": int(own["PortXmitData"]) * 4,
            "ib_port_receive_bytes_total": int(own["PortRcvData"]) * 4,
            "ib_port_transmit_packets_total": int(own["PortXmitPkts"]),
            "ib_port_receive_packets_total": int(own["PortRcvPkts"]),
            "ib_port_transmit_unicast_packets_total": int(own["PortUnicastXmitPkts"]),
            "ib_subnet_manager_activity_total": int(activity),
        }

    def looks():
        """The program gives its own port 200 ms to answer, which a busy machine can miss."""
        before, ours, after = moving(), Metrics(fabric.run("metrics").stdout), moving()
        return not ours.find("ibmedic_read_errors_total", cause="timed_out") and (
            before,
            ours,
            after,
        )

    before, ours, after = eventually(looks)
    assert before["ib_port_transmit_bytes_total"] >= 2**42
    for name in before:
        assert before[name] <= ours(name) <= after[name], name

    own = fields(fabric.ask("perfquery", node="node2"))
    far = fields(fabric.ask("perfquery", fabric.lid_of("leaf1"), 2))
    for prefix, theirs in [("ib_port", own), ("ib_port_peer", far)]:
        expected = {ERRORS[name].lower(): int(theirs[name]) for name in ERRORS}
        assert len(set(expected.values())) == len(ERRORS)
        assert ours.each(f"{prefix}_errors_total", "counter") == expected
        assert ours(f"{prefix}_transmit_wait_total") == int(theirs["PortXmitWait"]) >= 70000
    assert ours.labels("ib_port_source_info")["source"] == "mad"
    assert ours.complaints() == ""

    lid, guid, priority = re.search(
        r"sm lid (\d+) sm guid (\w+),.* priority (\d+) state 3", fabric.ask("sminfo")
    ).groups()
    assert (ours("ib_port_sm_lid"), ours("ib_subnet_manager_priority")) == (int(lid), int(priority))
    assert number(ours.labels("ib_subnet_manager_info")["sm_guid"]) == int(guid, 16)

    pattern = r'^(\w+) " *(leaf\d)" +\d+ +(\d+)\[.*?\( *(\d+)X +([\d.]+) Gbps.*"node2"'
    guid, name, port, lanes, signalling = re.search(
        pattern, fabric.ask("iblinkinfo", "-l"), re.MULTILINE
    ).groups()
    peer = ours.labels("ib_port_peer_info")
    assert (number(peer["peer_guid"]), peer["peer_name"], peer["peer_port"]) == (
        int(guid, 16),
        name,
        port,
    )
    assert ours.each("ib_link_width_lanes", "end", mode="active") == {
        "local": int(lanes),
        "peer": int(lanes),
    }
    data_rate = int(lanes) * float(signalling) * 64 / 66 * 125e6
    assert ours("ib_port_rate_bytes_per_second") == pytest.approx(data_rate)


def test_a_pulled_cable_names_its_switch_port_also_to_the_next_process(fabric):
    fabric.start_manager()
    healthy(server := fabric.serve())
    fabric.console(PULL)
    assert only_finding(server, "port_down")["message"] == f"{LINK} is down."
    assert eventually(lambda: server.scrape()("ib_subnet_manager_unknown", reason="link_down"))
    assert server.scrape()("ib_subnet_manager_up") is None
    assert f"{LINK} is down." in fabric.run("check", code=2).stdout

    fabric.run("capture", file := fabric.directory / "capture.gz")
    replayed = subprocess.run(
        [BINARY, "check", "--replay", file], stdout=subprocess.PIPE, text=True
    )
    assert f"{LINK} is down." in replayed.stdout

    fabric.console(PLUG)
    assert healthy(server)("ib_port_peer_changes_total") == 0


def test_a_link_back_at_1x_is_degraded_with_no_config_and_no_history(fabric):
    fabric.start_manager()

    def set_widths(mask):
        fabric.ask("ibportstate", fabric.lid_of("leaf1"), 2, "width", mask)
        fabric.console(PULL, PLUG)
        eventually(lambda: "State: Active" in fabric.ask("ibstat", node="node2"))

    set_widths(1)
    finding = only_finding(server := fabric.serve(), "link_degraded")
    assert finding["message"] == f"{LINK} runs at 25 Gb/s (1X EDR), not 100 Gb/s."
    assert "only 1X enabled" in finding["expected"]
    set_widths(3)
    healthy(server)


def test_errors_on_the_switch_side_alone_are_link_errors(fabric):
    fabric.configure(checks={"link_errors": {"window": "1h"}})
    fabric.start_manager()
    fabric.console('PerformanceSet "leaf1"[2] PortCounters.PortRcvErrors=5000')
    server = fabric.serve()
    eventually(lambda: server.scrape()("ib_port_peer_errors_total", counter="port_rcv_errors"))
    healthy(server)
    fabric.console('PerformanceSet "leaf1"[2] PortCounters.PortRcvErrors=9000')
    message = only_finding(server, "link_errors")["message"]
    assert message == f"{LINK} is counting errors: port_rcv_errors +4000 at the far end within 1h."
    fabric.configure(checks={"link_errors": {"window": "1s"}})
    server.process.send_signal(signal.SIGHUP)
    assert healthy(server)("ib_port_errors_total", counter="port_rcv_errors") == 0

    fabric.console('PerformanceSet "leaf1"[2] PortCounters.PortRcvErrors=65535')
    eventually(lambda: server.scrape()("ibmedic_check_status", check="link_errors") == 3)
    assert server.scrape()("ib_port_peer_errors_saturated", counter="port_rcv_errors")


def test_a_port_in_init_has_no_manager_until_one_starts(fabric):
    server = fabric.serve()
    eventually(lambda: server.scrape()("ib_port_peer_info"))
    assert only_finding(server, "no_subnet_manager")["message"].startswith(f"{LINK} has a link")
    fabric.start_manager()
    healthy(server)


def test_the_last_manager_killed(fabric):
    manager = fabric.start_manager()
    healthy(server := fabric.serve())
    manager.kill()
    assert only_finding(server, "no_subnet_manager")["message"].startswith(
        f"{LINK} is still ACTIVE"
    )
    metrics = server.scrape()
    assert (metrics("ib_port_state_id"), metrics("ib_subnet_manager_up")) == (4, 0)
    assert not metrics.find("ib_subnet_manager_info")
    assert "no_subnet_manager" in fabric.run("check", code=2).stdout
    fabric.start_manager()
    assert healthy(server)("ib_subnet_manager_changes_total") == 0


def test_a_stopped_manager_is_down_by_the_programs_own_deadline(fabric):
    fabric.configure(timeout="300ms")  # a sound survey that misses it is made again
    manager = fabric.start_manager()
    healthy(server := fabric.serve())
    manager.send_signal(signal.SIGSTOP)
    assert LINK in only_finding(server, "no_subnet_manager")["message"]
    manager.send_signal(signal.SIGCONT)
    healthy(server)


def test_scrapes_go_on_while_a_survey_waits_for_an_answer(fabric):
    fabric.configure(timeout="1h")
    manager = fabric.start_manager()
    healthy(server := fabric.serve("--collect.timeout=1h"))
    manager.send_signal(signal.SIGSTOP)
    stamp = "ib_port_survey_timestamp_seconds"

    def is_stuck():
        metrics = server.scrape()
        is_old = metrics("ibmedic_collection_timestamp_seconds") > metrics(stamp) + 2
        return is_old and metrics("ib_port_transmit_bytes_total")

    eventually(is_stuck)
    stuck_at = server.scrape()(stamp)
    manager.send_signal(signal.SIGCONT)
    eventually(lambda: server.scrape()(stamp) > stuck_at)


def test_lost_mads_give_no_verdict_and_no_zero(fabric):
    fabric.start_manager()
    healthy(server := fabric.serve())
    fabric.console('Error "node2"[1] 100')
    eventually(lambda: server.scrape()("ib_subnet_manager_unknown", reason="no_answer"))
    metrics = server.scrape()
    assert metrics("ibmedic_check_status", check="no_subnet_manager") == 3
    for name in [
        "ib_subnet_manager_up",
        "ib_port_errors_total",
        "ib_port_peer_errors_total",
        "ibmedic_finding",
    ]:
        assert not metrics.find(name)
    fabric.console('Error "node2"[1] 0')
    healthy(server)


def test_failover_to_the_standby_is_counted(fabric):
    master = fabric.start_manager(priority=10)
    fabric.start_manager("node3", priority=5)
    before = healthy(server := fabric.serve())
    master.kill()
    eventually(lambda: server.scrape()("ib_subnet_manager_changes_total") == 1)
    after = healthy(server)
    assert (before("ib_subnet_manager_priority"), after("ib_subnet_manager_priority")) == (10, 5)
    assert before.labels("ib_subnet_manager_info") != after.labels("ib_subnet_manager_info")


def test_a_cable_moved_to_another_switch_is_counted(fabric):
    fabric.start_manager()
    fabric.console('PerformanceSet "leaf2"[4] PortCounters.PortRcvErrors=9000')
    healthy(server := fabric.serve())
    fabric.console(PULL, 'Link "node2"[1] "leaf2"[4]')
    eventually(lambda: server.scrape()("ib_port_peer_errors_total", counter="port_rcv_errors"))
    metrics = server.scrape()
    assert metrics("ib_port_peer_info", peer_name="leaf2", peer_port=4) == 1
    assert metrics("ib_port_peer_changes_total") == 1
    # That port is slower, and its old errors are not this cable's.
    assert "ibsim0:1 to leaf2 port 4" in only_finding(server, "link_degraded")["message"]
    fabric.console(PULL, 'Link "node2"[1] "leaf1"[2]')
    eventually(lambda: server.scrape()("ib_port_peer_changes_total") == 2)
    healthy(server)


def mads_sent(fabric, *arguments):
    """The (class, method, attribute) of each MAD that the command writes to the simulator."""
    trace = fabric.directory / "trace"
    options = fabric.on("node2")
    shim = options["env"].pop("LD_PRELOAD")
    strace = [tool("strace"), "-f", "-o", trace, "-xx", "-s300", "-ewrite", f"-ELD_PRELOAD={shim}"]
    fabric.ibmedic.run(*fabric.FLAGS, *arguments, wrapper=strace, code=None, **options)
    packets = re.findall(r'write\(\d+, "([^"]*)", 288', trace.read_text())
    mads = [bytes.fromhex(packet.replace("\\x", ""))[32:] for packet in packets]
    return [(mad[1], mad[3], int.from_bytes(mad[16:18], "big")) for mad in mads]


def test_every_mad_is_a_get_and_a_one_shot_reuses_a_recent_answer(fabric):
    fabric.configure(interval="1h")
    fabric.start_manager()
    own = {(0x81, 1, 0x15), (4, 1, 0x01), (4, 1, 0x12), (4, 1, 0x1D)}
    past_the_port = {(0x81, 1, 0x10), (0x81, 1, 0x11), (1, 1, 0x11), (1, 1, 0x20)}

    def whole_check(fresh):
        """After an answer of its own port that misses the program's 200 ms, it asks no further."""
        if fresh:
            shutil.rmtree(fabric.ibmedic.state, ignore_errors=True)
        mads = mads_sent(fabric, "check")
        assert set(mads) <= own | (past_the_port if fresh else set())
        return set(mads) >= own and mads

    first = eventually(lambda: whole_check(fresh=True))
    assert set(first) == own | past_the_port and first.count((1, 1, 0x20)) == 1
    assert sorted(eventually(lambda: whole_check(fresh=False))) == sorted(own)
    assert "leaf1 port 2" in fabric.run("status").stdout
    assert mads_sent(fabric, "check", "--no-collector.mad") == []


@pytest.mark.parametrize("content", ['{"version": 1, "ports": [', '{"version": 99}'])
def test_a_damaged_store_is_replaced_and_a_later_releases_is_kept(fabric, content):
    fabric.start_manager()
    fabric.ibmedic.state.mkdir()
    (stored := fabric.ibmedic.state / "fabric.json").write_text(content)
    assert Metrics(fabric.run("metrics").stdout)("ib_subnet_manager_up") == 1
    assert (stored.read_text() == content) == ("99" in content)


def test_rejected_queries_a_demand_for_a_grh_and_a_busy_manager_are_told_apart(fabric):
    faults = fabric.directory / "umad_faults.so"
    source = SOURCE / "tests/umad_faults.c"
    subprocess.run([tool("cc"), "-shared", "-fPIC", "-o", faults, source], check=True)
    fabric.start_manager()
    for fault, reason, has_counters in [
        ("needs_grh", "needs_grh", True),
        ("no_smi", "no_qp0", True),
        ("busy_manager", "busy", True),
        ("mute", "local_error", False),
    ]:
        fabric.configure(timeout="200ms" if fault == "mute" else "2s")
        options = fabric.on("node2", LD_PRELOAD=f"{faults} {fabric.shim}", UMAD_FAULT=fault)

        def told():
            done = fabric.ibmedic.run(*fabric.FLAGS, "metrics", **options)
            assert "virtual function" not in done.stderr
            metrics = Metrics(done.stdout)
            assert not metrics.find("ib_subnet_manager_up")
            return metrics("ib_subnet_manager_unknown", reason=reason) and (
                bool(metrics.find("ib_port_transmit_bytes_total")) == has_counters
            )

        eventually(told)


def test_a_repair_can_take_the_lock_that_keeps_serve_off_the_card(ibmedic, fabric):
    """`serve` keeps the lock's file open between its claims, and must notice a new one."""
    # Under the lock the rate can come from sysfs, where the simulator has 104 Gb/s for 100.
    fabric.configure(checks={"link_degraded": {"enabled": False}})
    fabric.start_manager()
    server = fabric.serve()
    path = ibmedic.state / "rdma.lock"
    for _ in range(2):
        healthy(server)
        with path.open("a") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            eventually(lambda: b"a repair is under way" in server.get("/api/v1/status")[2])
        eventually(lambda: b"a repair is under way" not in server.get("/api/v1/status")[2])
        path.unlink()
