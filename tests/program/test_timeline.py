"""The timeline: what becomes an event, how it is asked for, and how it is stored."""

import json
import os
import subprocess
import time
from datetime import datetime, timedelta, timezone
from urllib.parse import urlencode

import pytest

from harness import BINARY, LIMIT, eventually
from hosts import catalog
from mirror import HANG, mounted
from repairs import REPAIR, configure
from simulator import Fabric
from timelines import (
    MARKUP,
    answer,
    events,
    falls,
    fill,
    hold,
    kinds,
    log_lines,
    logged,
    look,
    tolerate_flaps,
)

BOUNCE = ["link_down mlx5_0:1", "link_up mlx5_0:1"]


def seconds(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def served(server, **query):
    status, _, body = server.get("/api/v1/events?" + urlencode(query))
    assert status == 200, body
    return json.loads(body)["events"]


def stamps(ibmedic):
    files = ibmedic.state.glob("timeline*")
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in files}


@pytest.fixture
def bounced(ibmedic):
    """Two cards with a job each, and a bounce of the first."""
    node = catalog.eight_cards(ibmedic.root, 2)
    node.write("/proc/sys/kernel/hostname", "gpu-0417")
    for card, job in zip(node.cards, (4711, 4712)):
        hold(node, card, job)
    assert look(ibmedic) == []
    node.cards[0].port.count(link_downed=1)
    look(ibmedic)
    return node


def test_a_link_that_bounces_between_two_scrapes_leaves_events_and_a_log_line_each(ibmedic, node):
    hold(node, node.cards[0], 4711)
    server = ibmedic.serve("--log.format=json")
    before = int(time.time())
    server.scrape()
    node.cards[0].port.count(link_downed=2)
    server.scrape()
    found = served(server)
    assert kinds(found) == BOUNCE and found == events(ibmedic)
    for event in found:
        assert before <= seconds(event["after"]) <= seconds(event["time"]) <= time.time()
        assert (event["count"], event["workloads"]) == (2, ["4711"])
    assert [(line["msg"], line["at"], line["workloads"]) for line in logged(server.log)] == [
        (event["message"], event["time"], "4711") for event in found
    ]


def test_a_link_that_is_down_for_a_while_has_its_finding_and_nothing_is_logged_twice(ibmedic, node):
    server = ibmedic.serve("--log.format=json")
    server.scrape()
    node.cards[0].port.down()
    server.scrape()
    node.cards[0].port.count(link_downed=1)
    node.cards[0].port.up()
    found = eventually(lambda: len(each := served(server)) >= 4 and each)
    expected = ["link_down", "finding_began", "link_up", "finding_ended"]
    assert [event["kind"] for event in found] == expected
    assert (found[1]["check"], found[1]["severity"]) == ("port_down", "critical")
    lines = [line for line in log_lines(server.log) if line.get("subject") == "mlx5_0:1"]
    assert [line.get("event") for line in lines] == expected


@pytest.mark.parametrize(
    "kind, subject, words, change",
    [
        (
            "rate_changed",
            "mlx5_0:1",
            "from 400 Gb/s (4X NDR) to 200 Gb/s (2X NDR)",
            lambda node: node.cards[0].port.set(rate="200 Gb/sec (2X NDR)"),
        ),
        (
            "transport_errors",
            "mlx5_0:1",
            "req_transport_retries_exceeded +3",
            lambda node: node.cards[0].port.count(req_transport_retries_exceeded=3),
        ),
        (
            "firmware_changed",
            "mlx5_0",
            "from 28.41.1000 to 28.43.1014",
            lambda node: node.write(f"{node.cards[0].path}/fw_ver", "28.43.1014"),
        ),
        ("driver_changed", "driver", "23.10", lambda node: node.driver.use("23.10-2.1.3.1")),
        ("reboot", "node", "rebooted", lambda node: node.boot()),
    ],
)
def test_a_change_is_one_event_with_the_job_that_held_the_card(
    ibmedic, node, kind, subject, words, change
):
    hold(node, node.cards[0], 4711)
    look(ibmedic)
    change(node)
    assert [line["event"] for line in look(ibmedic)].count(kind) == 1
    [event] = [each for each in events(ibmedic, "--workload=4711") if each["kind"] == kind]
    assert event["subject"] == subject and words in event["message"]


def test_a_repair_and_an_ack_are_events(ibmedic, node):
    configure(ibmedic, "echo SECRET; " + REPAIR)
    look(ibmedic)
    node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    ibmedic.run("heal")
    ibmedic.run("ack", "mlx5_0:1")
    found = events(ibmedic)
    [repair] = [event for event in found if event["kind"] == "repair"]
    assert "reinstall for driver_drift ended as healed" in repair["message"]
    assert kinds(found)[-1] == "ack mlx5_0:1" and "SECRET" not in json.dumps(found)


def test_a_job_that_died_with_its_link_is_found_after_a_reboot(ibmedic, bounced):
    bounced.cards[1].port.count(link_downed=1)
    bounced.remove("/proc/1002")
    look(ibmedic)
    bounced.boot()
    expected = ["link_down mlx5_1:1", "link_up mlx5_1:1"]
    assert kinds(events(ibmedic, "--workload=4712")) == expected
    assert kinds(events(ibmedic, "--workload=4711.batch")) == [*BOUNCE, "reboot node"]
    assert "Held by 4712." in ibmedic.run("events", "--workload", "4712").stdout
    said = ibmedic.run("events", "--workload=99").stdout
    assert "No events" in said and "4711, 4712" in said


def test_a_pulled_and_moved_cable_names_both_switch_ports(ibmedic):
    fabric = Fabric(ibmedic, names={"leaf2": "<b>leaf2"})
    try:
        fabric.start_manager()
        server = fabric.serve()
        eventually(lambda: "leaf1" in server.scrape().text)
        fabric.console('Unlink "node2"[1]')
        eventually(lambda: falls(served(server)))
        fabric.console('Link "node2"[1] "<b>leaf2"[5]')
        eventually(lambda: "peer_changed ibsim0:1" in kinds(served(server)))
        by_kind = {event["kind"]: event for event in served(server)}
        assert by_kind["link_down"]["peer"] == "leaf1 port 2"
        assert "from leaf1 port 2 to <b>leaf2 port 5" in by_kind["peer_changed"]["message"]
        assert b"<b>leaf2" not in server.get("/")[2]
    finally:
        fabric.close()


def test_times_are_read_and_shown_in_the_nodes_zone(ibmedic, bounced):
    """This zone is never at UTC, and its name needs no file."""
    zone = dict(env=os.environ | {"TZ": "IST-5:30"})
    [down, _] = events(ibmedic)
    local = datetime.fromtimestamp(seconds(down["time"]), timezone(timedelta(hours=5, minutes=30)))
    text = ibmedic.run("events", **zone).stdout
    assert "IST (UTC+05:30)" in text and f"{local:%H:%M:%S}" in text
    for typed in (f"{local:%H:%M}", f"{local:%b %d %H:%M:%S}", f"{local:%F}", down["time"]):
        assert kinds(events(ibmedic, "--since", typed, "--until", typed, **zone)) == BOUNCE
    assert kinds(events(ibmedic, "--since", "2 hours ago", "--until=now")) == BOUNCE
    assert events(ibmedic, "--since=3d", "--until=1h") == []
    assert "finds up to 2" in ibmedic.run("events", "--since=now").stdout


@pytest.mark.parametrize("typed", ["mlx5_0:1", "mlx5_0", "MLX5_0/1", "0000:11:00.0", "11:00.0"])
def test_a_subject_is_a_port_a_device_or_an_address(ibmedic, bounced, typed):
    bounced.cards[1].port.count(link_downed=1)
    assert kinds(events(ibmedic, "--subject", typed)) == BOUNCE


def test_a_cards_past_follows_it_to_a_new_name_and_stays_when_it_is_gone(ibmedic, bounced):
    bounced.cards[0].rename("ibp17s0")
    assert falls(events(ibmedic, "--subject=ibp17s0:1")) == 1
    bounced.cards[0].pull()
    for typed in ("mlx5_0", "0000:11:00.0"):
        assert falls(events(ibmedic, "--subject", typed)) == 1


def test_a_bad_question_gets_its_cause_from_the_command_and_the_api(ibmedic, bounced):
    server = ibmedic.serve()
    for query, words in [
        (dict(subject="mlx5_9:1"), "driver, mlx5_0, mlx5_0:1, mlx5_1, mlx5_1:1, node"),
        (dict(subject=MARKUP), "is no subject"),
        (dict(since="03/04/2026"), "ambiguous"),
        (dict(until="90"), "needs a unit"),
        (dict(since="1h", until="2h"), "is later than until"),
    ]:
        done = ibmedic.run("events", *(f"--{key}={text}" for key, text in query.items()), code=3)
        status, headers, body = server.get("/api/v1/events?" + urlencode(query))
        assert (done.stdout, status, headers.get_content_type()) == ("", 400, "text/plain")
        for text in (done.stderr, body.decode()):
            assert words in text and "\x1b" not in text
    whole = json.loads(server.get("/api/v1/events?since=30d&workload=4711&subject=mlx5_0")[2])
    assert (whole["version"], whole["node"], kinds(whole["events"])) == (1, "gpu-0417", BOUNCE)


def test_a_workloads_name_stays_text(ibmedic, node):
    hold(node, node.cards[0], name=MARKUP + "\nlevel=error")
    server = ibmedic.serve()
    server.scrape()
    node.cards[0].port.count(link_downed=1)
    [name] = served(server)[0]["workloads"]
    assert name.startswith('<img src=x>"')
    terminal = ibmedic.run("events", "--workload", name).stdout
    page = server.get("/")[2].decode()
    assert terminal.count(name) == 2 and "<img" not in page
    for text in (terminal, page, server.log):
        assert not {"\x1b", "\u202e"} & set(text) and "\nlevel=error" not in text


def test_the_past_is_told_while_a_card_hangs(ibmedic, bounced):
    source = ibmedic.root.rename(ibmedic.directory / "source")
    with mounted(source, ibmedic.root) as mirror:
        mirror.set_faults({"*/mlx5_0/ports/1/state": HANG})
        found = events(ibmedic, "--subject=mlx5_0:1", "--collect.timeout=1s")
    assert kinds(found)[:2] == BOUNCE


def test_a_capture_holds_the_timeline(ibmedic, bounced):
    ibmedic.capture()
    command = [BINARY, "events", "--format=json", "--replay", ibmedic.directory / "capture.gz"]
    replayed = json.loads(subprocess.run(command, stdout=subprocess.PIPE, timeout=LIMIT).stdout)
    assert replayed == answer(ibmedic) and kinds(replayed["events"]) == BOUNCE


def test_a_quiet_node_writes_nothing(ibmedic, bounced):
    before = stamps(ibmedic)
    server = ibmedic.serve()
    for _ in range(5):
        bounced.cards[0].port.count(port_rcv_data=1000)
        server.scrape()
        assert server.get("/")[0] == 200 and kinds(events(ibmedic)) == BOUNCE
    server.stop()
    look(ibmedic)
    assert stamps(ibmedic) == before and "timeline.json" in before


@pytest.mark.parametrize("has_server", [False, True])
def test_concurrent_commands_store_and_log_each_fall_once(ibmedic, node, has_server):
    tolerate_flaps(ibmedic)
    look(ibmedic)
    if has_server:
        server = ibmedic.serve("--log.format=json", "--collect.interval=1s")
        server.scrape()
    for _ in range(4):
        commands = []
        for name in ("check", "metrics", "events", "status"):
            node.cards[0].port.count(link_downed=1)
            commands.append(ibmedic.start(ibmedic.command(name, "--log.format=json")))
        assert [each.process.wait(LIMIT) for each in commands] == [0] * 4
    last = look(ibmedic)
    assert falls(events(ibmedic)) == 16
    if has_server:
        server.scrape()
    writers = [server] if has_server else ibmedic.started
    lines = last + [line for each in writers for line in logged(each.log)]
    assert sum(int(line.get("count", 1)) for line in lines if line["event"] == "link_down") == 16


def test_a_filtered_command_takes_nothing_from_the_other_cards(ibmedic, bounced):
    bounced.cards[1].port.count(link_downed=1)
    assert look(ibmedic, "--collector.infiniband.device-include=mlx5_0") == []
    assert falls(events(ibmedic), "mlx5_1:1") == 1


DAMAGE = dict(
    empty=(lambda data: b"", 0),
    cut=(lambda data: data[: data.rindex(b'"id"')], 1),
    hole=(lambda data: data.replace(b'"link_down"', bytes(11)), 1),
    start=(lambda data: bytes(40) + data[40:], 2),
)


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_timeline_keeps_what_can_be_read_and_says_so(ibmedic, bounced, how):
    whole, (spoil, kept) = events(ibmedic), DAMAGE[how]
    file = ibmedic.state / "timeline.json"
    file.write_bytes(damaged := spoil(file.read_bytes()))
    assert "the timeline is set aside" in ibmedic.run("check").stderr
    [aside] = ibmedic.state.glob("timeline.json.set-aside*")
    after = answer(ibmedic)
    assert aside.read_bytes() == damaged
    assert len(after["events"]) == kept and all(event in whole for event in after["events"])
    [note] = after["notes"]
    assert "events may be lost" in note and str(aside) in note
    assert note in ibmedic.run("events").stdout and note in ibmedic.check()["notes"]
    bounced.cards[1].port.count(link_downed=1)
    assert falls(events(ibmedic), "mlx5_1:1") == 1


def test_damage_to_either_file_costs_the_other_nothing(ibmedic, big_node):
    tolerate_flaps(ibmedic)
    look(ibmedic)
    fill(ibmedic, big_node, 12)
    whole = events(ibmedic)
    assert falls(whole) == 96
    older = ibmedic.state / "timeline-older.json"
    older.write_bytes(older.read_bytes().replace(b'"link_down"', bytes(11), 1))
    after = answer(ibmedic)
    assert after["events"] == whole[1:] and "timeline-older.json.set-aside" in after["notes"][0]

    kept = len(json.loads(older.read_text())["events"])
    (ibmedic.state / "timeline.json").write_text("")
    look(ibmedic)
    fill(ibmedic, big_node, 1)
    after = events(ibmedic)
    assert after[:kept] == whole[1:][:kept] and len(after) == kept + 16


def test_a_newer_releases_timeline_is_left_alone(ibmedic, bounced):
    file = ibmedic.state / "timeline.json"
    stored = json.loads(file.read_text())
    assert stored["version"] == 1
    file.write_text(newer := json.dumps(stored | {"version": 2}))
    [note] = answer(ibmedic)["notes"]
    assert "not stored" in note and "timeline.json" in note and file.read_text() == newer


def test_the_timeline_of_a_cloned_image_is_not_this_nodes(ibmedic, bounced):
    bounced.write("/etc/machine-id", "0123456789abcdef0123456789abcdef")
    after = answer(ibmedic)
    assert after["events"] == [] and "another machine" in after["notes"][0]
