"""Both ends of a cable on ibsim, with planted registers that the real mstlink reads too."""

import csv
import json
import math
import re

import pytest

import registers
from cable import Cable
from harness import eventually
from registers import PLIB, PPCNT, microwatts
from responder import BAD_PARAMETER, BUSY, UNSUPPORTED, number, offence_in, reply

PULL, PLUG = 'Unlink "node2"[1]', 'ReLink "node2"[1]'


@pytest.fixture
def cable(ibmedic):
    cable = Cable(ibmedic)
    yield cable
    cable.close()


def dbm(watts):
    return 10 * math.log10(watts * 1000) if watts else -40


def series_of(metrics, end):
    """The names of that end's series."""
    return {name for name, labels in metrics.series if ("end", end) in labels} - {
        "ib_link_width_lanes",
        "ib_link_lane_rate_bytes_per_second",
    }


def is_for(mad, register, group=None):
    return number(mad[20:24]) == register and group in (None, mad[39])


def assert_module_agrees(metrics, end, theirs):
    assert metrics(
        "ib_cable_info",
        end=end,
        vendor=theirs["Vendor Name"],
        part_number=theirs["Vendor Part Number"],
        serial_number=theirs["Vendor Serial Number"],
        type={"Optical": "transceiver", "Active": "active_cable"}[theirs["Cable Type"].split()[0]],
    )
    assert metrics("ib_cable_length_meters", end=end) == float(theirs["Transfer Distance [m]"])
    for line, name, unit, convert in [
        ("Temperature [C]", "temperature", "celsius", float),
        ("Voltage [mV]", "voltage", "volts", lambda volts: volts * 1000),
        ("Bias Current [mA]", "bias", "amperes", lambda amperes: amperes * 1000),
        ("Rx Power Current [dBm]", "receive_power", "watts", dbm),
        ("Tx Power Current [dBm]", "transmit_power", "watts", dbm),
    ]:
        ours = [value for _, value in metrics.find(f"ib_cable_{name}_{unit}", end=end)]
        limits = metrics.each(f"ib_cable_{name}_limit_{unit}", "limit", end=end)
        ours += [limits["low"], limits["high"]]
        printed = [float(each) for each in re.split(r",| \[|\.\.", theirs[line].rstrip("]"))]
        assert list(map(convert, ours)) == pytest.approx(printed, abs=0.001), line


def assert_errors_agree(metrics, end, theirs):
    counters = theirs["Physical Counters and BER Info"]
    lanes = counters["Raw Physical Errors Per Lane"]["values"]
    assert metrics.each("ib_phy_raw_errors_total", "lane", end=end) == {
        str(lane): int(errors) for lane, errors in enumerate(lanes)
    }
    effective = int(counters["Effective Physical Errors"])
    assert metrics("ib_phy_effective_errors_total", end=end) == effective
    assert metrics("ib_phy_symbol_errors_total", end=end) == int(counters["Symbol Errors"])
    lines = dict(raw="Raw Physical BER", effective="Effective Physical BER", symbol="Symbol BER")
    assert metrics.each("ib_phy_bit_error_ratio", "stage", end=end) == pytest.approx(
        {stage: float(counters[line]) for stage, line in lines.items()}, rel=1e-9, abs=1e-200
    )
    bins = [
        row["values"] for name, row in theirs["Histogram of FEC Errors"].items() if "Bin" in name
    ]
    assert metrics.each("ib_phy_fec_blocks_total", "errors", end=end) == {
        errors.strip("[]"): int(blocks) for errors, blocks in bins
    }
    fec = re.search(r"\(.*\)", theirs["Operational Info"]["FEC"])[0]
    assert metrics("ib_phy_fec_info", end=end, mode="RS" + fec)
    said = theirs["Troubleshooting Info"]
    assert metrics(
        "ib_phy_diagnosis_info", end=end, code=said["Status Opcode"], message=said["Recommendation"]
    )


def assert_amber_agrees(metrics, end, theirs):
    names = dict(
        received="PlrRcvCodes",
        rejected="PlrRcvCodeErr",
        sent="PlrXmitCodes",
        resent="PlrXmitRetryCodes",
    )
    assert metrics.each("ib_phy_retransmission_blocks_total", "kind", end=end) == {
        kind: int(theirs[name]) for kind, name in names.items()
    }
    words = {"Received_Remote_Fault": "remote fault", "Cable_was_unplugged": "cable unplugged"}
    other = {"local": "peer", "peer": "local"}[end]
    assert metrics(
        "ib_phy_last_down_info",
        end=end,
        reason=words[theirs["local_reason_opcode"]],
        other_end_reason=words[theirs["remote_reason_opcode"]],
        blamed={"Local_phy": end, "Remote_phy": other}[theirs["down_blame"]],
    )


@pytest.mark.parametrize("is_old", [False, True], ids=["microwatts", "whole_dbm"])
def test_every_value_that_mstlink_prints_too_agrees(cable, is_old):
    card, switch = cable.card, cable.switch
    card.effective, card.symbol, card.ratios = 2**33 + 5, 7, [(5, 10), (3, 12), (2, 15)]
    card.diagnosis = 15, "Bad signal integrity"
    switch.effective, switch.symbol, switch.fec = 11, 2**32 + 3, 3
    if is_old:
        card.knows_microwatts = switch.knows_microwatts = False
        card.rx, card.celsius = [microwatts(-3), 0, microwatts(0), microwatts(-1)], -4
        card.cable_type, card.form, card.length = 1, 0, 100
        switch.length = 25
    metrics = cable.metrics()
    [complaint] = metrics.complaints().splitlines()
    assert complaint.startswith("ib_phy_received_bits_total use base unit")
    for end, port in [("local", []), ("peer", ["-p", "1/2"])]:
        device = ["-d", f"lid-{cable.lids[end]}", *port]
        theirs = cable.responder.mstlink(
            *device, "-m", "-c", "--rx_fec_histogram", "--show_histogram"
        )
        assert_module_agrees(metrics, end, theirs["Module Info"])
        assert_errors_agree(metrics, end, theirs)
        if not is_old:
            cable.responder.mstlink(*device, "--amber_collect", f"{end}.csv")
            with (cable.fabric.directory / f"{end}.csv").open() as file:
                [row] = csv.DictReader(file)
            assert_amber_agrees(metrics, end, row)
    # mstlink prints neither of these.
    assert metrics("ib_phy_received_bits_total", end="local") == float(card.bits)
    assert metrics("ib_phy_corrected_errors_total", end="peer") == 11000 - switch.effective


def test_the_responder_objects_to_any_other_bit_than_those_of_a_harmless_request(cable):
    cable.metrics()
    asked = cable.responder.asked
    assert (len(asked["hca"]), len(asked["switch"])) == (10, 10 + 11)
    [statistics] = [mad for mad in asked["hca"] if is_for(mad, PPCNT, 0x16)]
    assert offence_in(statistics, cable.card) is None
    assert offence_in(statistics[:3] + b"\x02" + statistics[4:], cable.card) == "it is no Get"
    clearing = cable.card.pack("ppcnt_reg_ext", local_port=1, grp=0x16, clr=1)
    assert offence_in(statistics[:36] + registers.block(clearing), cable.card)
    transaction = range(8, 16)
    for at in set(range(2, 256)) - set(transaction):
        changed = bytearray(statistics)
        changed[at] ^= 1 << at % 8
        assert offence_in(bytes(changed), cable.card), at


def test_a_healthy_link_is_shown_everywhere_and_each_fault_gives_one_finding(cable):
    server = cable.serve()
    card, switch = cable.card, cable.switch
    assert cable.findings() == []
    assert cable.wait_for_a_read().each("ibmedic_check_status", "check").items() >= {
        ("link_quality", 0),
        ("cable_fault", 0),
    }
    [port] = cable.status()["snapshot"]["devices"][0]["ports"]
    assert port["cable"]["peer"]["module"]["serial_number"] == "MT2301FT00002"
    for text in (cable.page(), cable.run("status").stdout):
        assert "MT2301FT00001" in text and "MT2301FT00002" in text and "5.0e-10" in text

    def only_finding(check):
        [finding] = cable.findings()
        assert (finding["check"], finding["severity"]) == (check, "warning")
        assert finding["subject"] == "ibsim0:1" and "leaf1 port 2" in finding["message"]
        return finding["message"], finding["advice"]

    light, card.rx[2] = card.rx[2], 0
    message, advice = only_finding("cable_fault")
    assert "the card's end" in message and "no light on lane 2" in message
    assert "MT2301FT00001" in message and "clean the connectors" in advice
    sent, switch.tx[2] = switch.tx[2], 0
    assert only_finding("cable_fault")[1] == "Replace the module at the far end."
    card.rx[2], switch.tx[2] = light, sent

    switch.celsius = 80
    assert cable.findings() == []
    switch.celsius = 83
    message, advice = only_finding("cable_fault")
    assert "the far end" in message and "MT2301FT00002" in message and "83.0 °C" in message
    assert "airflow" in advice
    switch.celsius = 54

    with cable.responder.lock:
        card.run_for(60, raw=(100, 200, 300, 400))
        switch.run_for(60, raw=(100, 9000, 300, 400), symbol=12)
    message, advice = only_finding("link_quality")
    assert "12 symbol errors within 12m" in message and "at the far end" in message
    assert "MT2301FT00002" in message and "lane 1" in message and "another switch port" in advice

    capture = cable.fabric.directory / "capture.gz"
    server.stop()
    [record] = cable.ibmedic.state.glob("cable-*.json")
    stored = record.read_text()
    cable.run("capture", capture)
    assert record.read_text() == stored
    replayed = cable.ibmedic.run("check", "--replay", capture, code=1).stdout
    assert "12 symbol errors" in replayed and "MT2301FT00002" in replayed
    cable.run("ack", "ibsim0:1")
    cable.run("check")


def test_a_new_cable_is_an_event_and_starts_afresh_and_a_ticket_keeps_the_last_values(cable):
    card, switch = cable.card, cable.switch
    card.cable_type = switch.cable_type = 1
    switch.serial = card.serial
    cable.serve()
    with cable.responder.lock:
        card.run_for(60, symbol=30)
    [finding] = cable.findings()
    assert finding["advice"].startswith("Reseat the cable at both ends, or replace it")

    cable.fabric.console(PULL)
    metrics = eventually(
        lambda: (each := cable.server.scrape()).find("ib_phy_unknown", reason="link_down") and each
    )
    assert series_of(metrics, "local") == {"ib_phy_unknown"}
    [port] = json.loads(cable.run("ticket", "ibsim0:1", "--format=json").stdout)["ports"]
    assert port["cable"]["local"]["serial_number"] == "MT2301FT00001"
    assert port["cable"]["local"]["symbol_errors"].startswith("30")
    assert port["cable"]["peer"]["last_seen_because"] == "since then, the link is down"

    with cable.responder.lock:
        card.serial = switch.serial = b"MT2555FT00009"
        card.run_for(60, symbol=5000)  # as the link trains
    cable.fabric.console(PLUG)
    assert cable.findings() == []
    events = json.loads(cable.server.get("/api/v1/events")[2])["events"]
    [change] = [event["message"] for event in events if event["kind"] == "cable_changed"]
    assert re.search("another cable .*MT2555FT00009.* in place of .*MT2301FT00001", change)
    [file] = cable.ibmedic.state.glob("cable-*.json")
    record = json.loads(file.read_text())
    assert record["version"] == 1
    assert [day.get("symbol_errors", 0) for day in record["local"]["days"]] == [0]


def test_link_degraded_says_when_the_cable_is_the_limit(cable):
    cable.configure(expect={"rate_gbps": 200})
    for speed, is_limit in [("HDR", False), ("EDR", True)]:
        cable.card.cable_speed = cable.switch.cable_speed = speed
        cable.metrics()
        [finding] = json.loads(cable.run("check", "--format=json", code=1).stdout)["findings"]
        assert finding["check"] == "link_degraded"
        said = "MT2301FT00001) is the limit: it is made for 100 Gb/s (4X EDR)."
        assert finding["message"].endswith(said) == is_limit


def test_bad_answers_give_no_value(cable):
    def spoil_registers(spoiled):
        cable.responder.spoil = lambda end, mad: (
            spoiled(end, mad) if number(mad[16:18]) == registers.ACCESS_REGISTER else None
        )

    for spoiled in [
        lambda end, mad: reply(mad),
        lambda end, mad: reply(mad, b"\xff" * 220),
        lambda end, mad: reply(mad, mad[36:44]),
        lambda end, mad: reply(mad, mad[36:44] + b"\xff" * 212),
        lambda end, mad: cable.responder.answer(end, mad)[:48],
        lambda end, mad: reply(mad, mad[36:39] + b"\x12\0\0\0\x09" + bytes(range(212))),
        lambda end, mad: reply(mad, bytes(range(220)), status=UNSUPPORTED),
        lambda end, mad: reply(mad, status=BUSY),
        lambda end, mad: b"",
    ]:
        spoil_registers(spoiled)
        metrics = cable.metrics()
        assert series_of(metrics, "local") == series_of(metrics, "peer") == {"ib_phy_unknown"}
        assert metrics("ibmedic_check_status", check="link_quality") == 3
        assert not metrics.find("ibmedic_finding")

    # One page that is refused costs no other's values.
    spoil_registers(lambda end, mad: reply(mad, status=UNSUPPORTED) if is_for(mad, PPCNT) else None)
    names = series_of(cable.metrics(), "peer")
    assert "ib_cable_temperature_celsius" in names and "ib_phy_symbol_errors_total" not in names


def test_what_a_module_does_not_measure_is_left_out_and_its_text_stays_text(cable):
    card, switch = cable.card, cable.switch
    card.cable_type, card.length, card.rx = 3, 15, [0, 0, 0, 5]
    card.vendor, card.part, card.serial = b'<b>"x\\\n\x1b[2J\xff', b"\xff" * 16, b"A\0B"
    card.diagnosis = 15, "<script>\x07"
    switch.tx, switch.bias_exponent, switch.milliamperes = [0] * 4, 2, [249, 254, 260, 266]
    switch.limits["milliamperes"] = 40, 480
    cable.serve()
    metrics = cable.wait_for_a_read()
    assert cable.findings() == []
    assert {name for name in series_of(metrics, "local") if "cable" in name} == {
        "ib_cable_info",
        "ib_cable_length_meters",
    }
    assert metrics("ib_cable_length_meters", end="local") == 1.5
    info = metrics.labels("ib_cable_info", end="local")
    assert (info["type"], info["part_number"], info["serial_number"]) == ("copper", "", "A")
    assert info["vendor"].startswith('<b>"x\\') and info["vendor"].isprintable()
    assert not metrics.find("ib_cable_transmit_power_watts")
    assert metrics("ib_cable_bias_amperes", end="peer", lane=0) == pytest.approx(0.249)
    page = cable.page()
    assert "&#60;script&#62;" in page and '<b>"x' not in page
    for command in (["status"], ["ticket", "ibsim0"]):
        assert cable.run(*command).stdout.replace("\n", "").isprintable()


def test_a_switch_that_hides_its_port_numbers_is_asked_by_those_of_infiniband(cable):
    cable.responder.spoil = lambda end, mad: (
        reply(mad, status=BAD_PARAMETER) if is_for(mad, PLIB) else None
    )
    metrics = cable.metrics()
    assert metrics("ib_phy_raw_errors_total", end="peer", lane=0) == 1100
    assert metrics("ib_cable_temperature_celsius", end="peer") == 54
    # The module's first lanes are a neighbour's, and dark.
    assert not metrics.find("ib_cable_receive_power_watts", end="peer")
    assert not metrics.find("ibmedic_finding")


def test_an_end_that_is_silent_is_left_alone_by_the_next_process_too(cable):
    cable.configure(interval="1h")
    cable.responder.spoil = lambda end, mad: b"" if end is cable.switch else None
    assert cable.metrics()("ib_phy_unknown", end="peer", reason="no_answer")
    asked = cable.responder.asked
    assert len(asked["switch"]) == 3
    before = len(asked["hca"])
    assert "as under a VS_Key" in cable.run("status").stdout
    assert (len(asked["hca"]), len(asked["switch"])) == (before, 3)


def test_no_vendor_mad_is_sent_with_either_collector_off(cable):
    metrics = cable.metrics("--no-collector.mad")
    assert metrics("ib_phy_unknown", end="peer", reason="unsupported")
    assert cable.responder.count == 0
    assert not series_of(cable.metrics("--no-collector.phy"), "local")
    assert cable.responder.count > 0 and not cable.responder.asked


def test_another_maker_gets_no_vendor_mad(ibmedic):
    cable = Cable(ibmedic, maker=0x1175)
    try:
        metrics = cable.metrics()
        assert len(metrics.find("ib_phy_unknown", reason="unsupported")) == 2
        assert not cable.responder.asked
        assert not metrics.find("ibmedic_check_status", check="link_quality")
    finally:
        cable.close()
