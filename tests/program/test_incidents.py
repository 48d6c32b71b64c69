"""Incidents and the history, across checks, commands, restarts and reboots."""

import json
import shutil
import socket
from datetime import datetime

import pytest

from harness import eventually
from hosts import card, catalog

START = "ibmedic_incident_start_timestamp_seconds"
LAST_DOWN = "ib_port_last_down_timestamp_seconds"
ON_DEMAND = "--collect.interval=1h"
PORT = "mlx5_0:1"


def stored(ibmedic, name):
    return json.loads((ibmedic.state / name).read_text())


def backdate(ibmedic, seconds):
    """Moves all that the incidents hold into the past, as if that much time had gone by."""

    def moved(value, key=None):
        if isinstance(value, dict):
            return {name: moved(item, name) for name, item in value.items()}
        return value - 1000 * seconds if key in ("wall_ms", "steady_ms", "began") else value

    (ibmedic.state / "new").write_text(json.dumps(moved(stored(ibmedic, "incidents.json"))))
    (ibmedic.state / "new").rename(ibmedic.state / "incidents.json")


def dates(ibmedic, *flags):
    return {each["check"]: each["since"] for each in ibmedic.check(*flags)["findings"]}


def fall(port):
    port.down()
    port.count(link_downed=1)


def test_a_verdict_names_its_node(ibmedic, node):
    node.write("/proc/sys/kernel/hostname", "gpu-017")
    assert ibmedic.check()["node"] == "gpu-017"
    assert ibmedic.check(f"--from={ibmedic.serve().address}")["node"] == "gpu-017"
    assert ibmedic.check("--no-collector.system")["node"] == socket.gethostname()


def test_a_finding_keeps_its_date_across_commands_a_restart_and_a_reboot(ibmedic, node):
    ibmedic.check()
    fall(node.cards[0].port)
    before = datetime.now().timestamp()
    assert datetime.fromisoformat(dates(ibmedic)["port_down"]).timestamp() >= int(before)
    backdate(ibmedic, 600)
    since = dates(ibmedic)["port_down"]
    began = datetime.fromisoformat(since)
    assert began.timestamp() < datetime.now().timestamp() - 599
    assert f"since     {began:%Y-%m-%d %H:%M:%S} UTC" in ibmedic.run("status").stdout

    server = ibmedic.serve()
    assert dates(ibmedic, f"--from={server.address}") == {"port_down": since}
    server.stop()
    for uptime in (30, 600):
        node.boot(seconds_ago=uptime)
        assert dates(ibmedic) == {"port_down": since}
        assert int(ibmedic.metrics()(START, subject=PORT)) == began.timestamp()


def test_a_link_that_comes_and_goes_is_one_incident_until_it_is_steady(ibmedic, node):
    def train():
        port.up()
        port.set(state="2: INIT")

    port = node.cards[0].port
    server = ibmedic.serve(ON_DEMAND)
    assert (server.scrape()(START), server.scrape()(LAST_DOWN)) == (None, None)
    fall(port)
    server.scrape()
    backdate(ibmedic, 20)
    start, since = server.scrape()(START, subject=PORT), dates(ibmedic)["port_down"]
    seen, falls = set(), set()
    for _ in range(4):
        for change in (train, port.up, lambda: fall(port)):
            change()
            metrics = server.scrape()
            assert metrics(START, subject=PORT) == start
            seen |= set(dates(ibmedic).items())
            falls.add(metrics(LAST_DOWN, device="mlx5_0", port=1))
        assert metrics.each("ibmedic_finding_recurring", "check") == {"link_flapping": 1}
    assert seen == {(check, since) for check in ("port_down", "no_subnet_manager", "link_flapping")}
    assert len(falls) == 5

    port.up()
    ibmedic.run("ack", PORT)
    metrics = server.scrape()
    assert (metrics(START), metrics("ibmedic_finding_recurring")) == (None, None)
    assert metrics(LAST_DOWN) == max(falls)


@pytest.mark.parametrize("is_counted_late", [False, True])
def test_a_link_that_is_down_at_every_look_flaps_by_its_counter(ibmedic, node, is_counted_late):
    def recurring():
        return ibmedic.metrics()("ibmedic_finding_recurring", check="link_flapping")

    port = node.cards[0].port
    ibmedic.check()
    port.down()
    if is_counted_late:
        assert not recurring()
    port.count(link_downed=1)
    assert not recurring()
    port.count(link_downed=1)
    assert recurring()


def test_a_fall_after_a_quiet_minute_is_a_new_incident(ibmedic, node):
    port = node.cards[0].port
    ibmedic.check()
    fall(port)
    ibmedic.check()
    port.up()
    start = ibmedic.metrics()(START, subject=PORT)
    backdate(ibmedic, 61)
    fall(port)
    metrics = ibmedic.metrics()
    assert metrics(START, subject=PORT) > start and not metrics.find("ibmedic_finding_recurring")


def test_a_bounce_between_two_looks_is_a_last_down_and_a_reload_is_none(ibmedic, node):
    added = node.cards[0]
    ibmedic.check()
    for change in (added.port.down, added.unregister, added.register):
        change()
        ibmedic.check()
    assert ibmedic.metrics()(LAST_DOWN) is None
    added.port.count(link_downed=2)
    before = datetime.now().timestamp()
    last_down = ibmedic.metrics()(LAST_DOWN)
    assert last_down >= int(before)
    node.boot()
    assert ibmedic.metrics()(LAST_DOWN) == last_down


def test_a_quiet_node_writes_no_incidents_and_syncs_nothing(ibmedic, big_node):
    def stamps():
        files = [ibmedic.state / name for name in ("incidents.json", "history-synced.json")]
        return [file.exists() and (file.stat().st_ino, file.stat().st_mtime_ns) for file in files]

    ibmedic.check()
    assert not (ibmedic.state / "incidents.json").exists()
    big_node.cards[1].port.down()  # a lasting fault is quiet too
    server = ibmedic.serve()
    server.scrape()
    before = stamps()
    for _ in range(3):
        big_node.cards[0].port.count(port_xmit_data=1000)
        server.scrape()
        ibmedic.check()
    assert all(before) and stamps() == before


NARROWER = {
    "filter": ["--collector.infiniband.device-include=mlx5_7"],
    "exclusion": ["--collector.infiniband.device-exclude=mlx5_[0-2]"],
    "no ports": ["--no-collector.infiniband"],
    "no collectors": ["--collector.disable-defaults"],
    "config": [],
}


@pytest.mark.parametrize("serve_runs", [True, False], ids=["beside serve", "between its runs"])
@pytest.mark.parametrize("kind", NARROWER)
def test_a_command_that_sees_less_ends_and_forgives_nothing(ibmedic, big_node, kind, serve_runs):
    ibmedic.configure(expect={"ports": 8, "driver": {"version": "99.1"}})
    flags = NARROWER[kind]
    if kind == "config":
        lax = {"link_flapping": {"window": "1s", "clear_after": "1ms"}, "port_down": {}}
        lax["port_down"]["enabled"] = False
        (other := ibmedic.directory / "other.yaml").write_text(json.dumps({"checks": lax}))
        flags = [f"--config.file={other}"]
    flapping, noisy, dead = (each.port for each in big_node.cards[:3])
    server = ibmedic.serve(ON_DEMAND)
    server.scrape()
    flapping.count(link_downed=2)
    noisy.count(symbol_error=1000)
    fall(dead)
    starts = server.scrape().each(START, "subject")
    assert set(starts) == {"mlx5_1:1", "mlx5_2:1", "driver"}

    flapping.count(link_downed=1)
    if not serve_runs:
        server.stop()
    for command in ("check", "status", "metrics"):
        ibmedic.run(command, *flags, code=None)
    if serve_runs:
        assert set(stored(ibmedic, "incidents.json")["subjects"]) == set(starts)
    else:
        server = ibmedic.serve(ON_DEMAND)
    metrics = server.scrape()
    assert metrics.each(START, "subject").items() > starts.items()
    assert set(metrics.each("ibmedic_finding", "check")) == {
        "link_flapping",
        "link_errors",
        "port_down",
        "driver_drift",
    }


def test_serve_ends_what_its_own_new_config_or_filter_leaves_out(ibmedic, big_node):
    ibmedic.configure(expect={"driver": {"version": "99.1"}})
    big_node.cards[0].port.down()
    server = ibmedic.serve()
    assert set(server.scrape().each(START, "subject")) == {PORT, "driver"}
    server.stop()
    ibmedic.configure()
    ibmedic.serve("--collector.infiniband.device-exclude=mlx5_0").scrape()
    subjects = stored(ibmedic, "incidents.json")["subjects"]
    assert not any(incident["spells"] for incident in subjects.values())


def test_two_filters_in_turn_forget_no_card(ibmedic, big_node):
    for name in ("mlx5_0", "mlx5_1"):
        ibmedic.check(f"--collector.infiniband.device-include={name}")
    assert len(stored(ibmedic, "history.json")["ports"]) == 2


def test_a_blind_port_keeps_no_other_ports_incident_open(ibmedic, big_node):
    noisy, blind = (each.port for each in big_node.cards[:2])
    blind.count(link_downed=255)
    ibmedic.check()
    noisy.count(link_downed=3)
    assert ibmedic.metrics()(START, subject=PORT)
    ibmedic.run("ack", PORT)
    assert ibmedic.metrics()(START, subject=PORT) is None


@pytest.mark.parametrize("damage", ["", "\0" * 4096, '{"version": 1, "ports": {'])
def test_a_power_cut_that_damages_the_history_hides_no_missing_card(ibmedic, big_node, damage):
    ibmedic.check()
    big_node.cards[7].pull()
    for _ in range(2):
        (ibmedic.state / "history.json").write_text(damage)
        big_node.boot()
        assert ibmedic.findings() == ["device_missing 0000:18:00.0"]
    assert "restored from its copy" in ibmedic.check()["notes"][-1]
    kept = list(ibmedic.state.glob("history.json.set-aside*"))
    assert [file.read_text() for file in kept] == [damage] * 2


def test_a_history_that_is_lost_with_its_copy_is_said_aloud(ibmedic, big_node):
    ibmedic.check()
    for name in ("history.json", "history-synced.json"):
        (ibmedic.state / name).write_text("")
    big_node.cards[7].pull()
    assert "history.json" in ibmedic.run("check").stderr
    assert "history was found damaged" in ibmedic.run("status").stdout
    assert "is lost" in ibmedic.check()["notes"][-1]


def test_news_is_synced_to_the_disk(ibmedic, node):
    if not (strace := shutil.which("strace")):
        pytest.skip("strace is not installed")

    def synced():
        trace = ibmedic.directory / "trace"
        wrapper = [strace, "-f", "-y", "-e", "trace=fsync", "-o", trace]
        # LeakSanitizer cannot run under a tracer.
        ibmedic.run("check", code=None, wrapper=["env", "ASAN_OPTIONS=detect_leaks=0", *wrapper])
        return {name for name in ("history", "incidents") if f"state/{name}" in trace.read_text()}

    assert (synced(), synced()) == ({"history"}, set())
    fall(node.cards[0].port)
    assert (synced(), synced()) == ({"history", "incidents"}, set())


def test_damaged_incidents_are_set_aside_and_newer_ones_are_left_alone(ibmedic, node):
    node.cards[0].port.down()
    ibmedic.check()
    (file := ibmedic.state / "incidents.json").write_text("{")
    assert "incidents.json.set-aside" in ibmedic.run("check", code=2).stderr
    assert list(stored(ibmedic, "incidents.json")["subjects"]) == [PORT]
    file.write_text('{"version": 2}')
    assert list(dates(ibmedic)) == ["port_down"] and file.read_text() == '{"version": 2}'


@pytest.mark.parametrize(
    "counter, before, after, observed",
    [
        ("symbol_error", 60_000, 50_000, "symbol_error +50000"),
        ("link_downed", 200, 4, "down 4 times"),
        ("symbol_error", 60_000, 7, None),
        ("link_downed", 200, 0, None),
    ],
)
def test_a_counter_that_falls_has_counted_that_much_since_its_reset(
    ibmedic, node, counter, before, after, observed
):
    port = node.cards[0].port
    port.count(**{counter: before})
    ibmedic.check()
    port.count(**{counter: after - before})
    found = [finding["observed"] for finding in ibmedic.check()["findings"]]
    assert [observed in each for each in found] == [True] * bool(observed)


@pytest.mark.parametrize("falls_before", [2, 3])
def test_a_reboot_does_not_end_the_count_of_flaps(ibmedic, node, falls_before):
    port = node.cards[0].port
    ibmedic.check()
    port.count(link_downed=falls_before)
    before = dates(ibmedic)
    node.boot(seconds_ago=30)
    port.count(link_downed=-falls_before)
    assert dates(ibmedic) == before
    port.count(link_downed=1)
    [finding] = ibmedic.check()["findings"]
    assert finding["observed"] == f"down {falls_before + 1} times within 1h"


@pytest.mark.parametrize("is_seen_away", [True, False])
@pytest.mark.parametrize("model", [card.CX7, card.CX7_VF], ids=["physical", "virtual"])
def test_a_card_that_is_lent_to_pods_again_and_again_does_not_flap(ibmedic, model, is_seen_away):
    node = catalog.one_card(ibmedic.root)
    lent = node.add_card("mlx5_1", model)
    node.add_ipoib("ib1", lent.port)
    node.write("/sys/module/ib_core/parameters/netns_mode", "N")
    node.mkdir(f"{lent.pci_path}/infiniband_verbs")
    ibmedic.check()
    for _ in range(4):
        lent.unregister()
        if is_seen_away:
            assert ibmedic.findings() == []
        lent.register()
        node.add_ipoib("ib1", lent.port)
        assert ibmedic.findings() == []
    assert ibmedic.metrics()(LAST_DOWN) is None


def test_a_card_that_comes_back_from_a_pod_has_its_past(ibmedic, big_node):
    lent = big_node.cards[0]
    big_node.write("/sys/module/ib_core/parameters/netns_mode", "N")
    big_node.mkdir(f"{lent.pci_path}/infiniband_verbs")
    ibmedic.check()
    lent.port.count(link_downed=2)
    last_down = ibmedic.metrics()(LAST_DOWN)
    lent.unregister()
    assert ibmedic.findings() == []
    lent.register()
    lent.port.count(link_downed=2)
    assert (ibmedic.findings(), ibmedic.metrics()(LAST_DOWN)) == ([], last_down)
    lent.port.count(link_downed=1)
    assert ibmedic.findings() == [f"link_flapping {PORT}"]


@pytest.mark.parametrize(
    "group, is_followed",
    [({"link_layer": "Ethernet"}, True), ({}, True), ({"ignore": True}, False), (None, False)],
)
def test_the_flaps_of_a_port_are_counted_if_its_group_is_judged(ibmedic, node, group, is_followed):
    port = node.add_card("mlx5_1", card.CX6_DX, link_layer="Ethernet").port
    if group is not None:
        storage = {"name": "storage", "match": {"device": ["mlx5_1"]}, **group}
        ibmedic.configure(expect={"port_groups": [storage]})
    ibmedic.check()
    port.count(link_downed=3)
    assert ibmedic.findings() == ["link_flapping mlx5_1:1"] * is_followed
    assert bool(ibmedic.metrics()(LAST_DOWN)) == is_followed


def test_a_port_remembers_the_link_layer_that_its_group_names(ibmedic, node):
    port = node.add_card("mlx5_1", card.CX6_DX, link_layer="Ethernet").port
    storage = {"name": "storage", "match": {"device": ["mlx5_1"]}, "link_layer": "Ethernet"}
    ibmedic.configure(expect={"port_groups": [storage]})
    ibmedic.check()
    port.set(link_layer="InfiniBand")
    assert ibmedic.findings() == ["wrong_link_layer mlx5_1:1"]
    records = stored(ibmedic, "history.json")["ports"].values()
    assert {each["device"]: each["up_as"] for each in records}["mlx5_1"] == "Ethernet"


def test_a_finding_is_logged_once_when_it_begins_and_once_when_it_ends(ibmedic, node):
    port = node.cards[0].port
    server = ibmedic.serve(ON_DEMAND)
    for change in (port.up, port.down, port.down, port.up, port.up):
        change()
        server.scrape()
    server.stop()
    lines = [line for line in server.log.splitlines() if "check=port_down" in line]
    assert ["ended" in line for line in lines] == [False, True]


def test_a_flapping_link_without_a_state_directory_is_logged_as_one_trouble(ibmedic, node):
    ibmedic.state.write_text("a file is in the way")
    port = node.cards[0].port
    server = ibmedic.serve(ON_DEMAND)
    server.scrape()
    starts = set()
    for change in (lambda: fall(port), port.up) * 7:
        change()
        starts.add(server.scrape()(START, subject=PORT))
    eventually(lambda: "check=link_flapping" in server.log)
    assert len(starts) == 1 and None not in starts
    assert server.log.count("check=link_flapping") == 1
