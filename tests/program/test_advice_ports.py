"""What is said of a port that stays down or in INIT, and of what the kernel logged of its card."""

from unittest.mock import ANY

import pytest

from hosts import card, catalog
from hosts.node import Node
from kernel_lines import FORTY_DAYS, of_card, text_of, verdict_with

ERROR = "Port module event[error]: module 0, Cable error, "
POWER = ERROR + "Power budget exceeded"
PLUGGED = "Port module event: module 0, Cable plugged"
UNPLUGGED = "Port module event: module 0, Cable unplugged"
TIMEOUT = "ACCESS_REG(0x805) timeout. Will cause a leak of a command resource"
NO_GUID = "fe80:0000:0000:0000:0000:0000:0000:0000"


def only_advice(ibmedic, check):
    [finding] = ibmedic.check()["findings"]
    assert finding["check"] == check
    return finding["advice"]


def guest(root, cards=1):
    node = Node(root)
    for index in range(cards):
        node.add_card(f"mlx5_{index}", card.CX6_VF)
    node.driver.use(None)
    return node


@pytest.mark.parametrize(
    "state, check", [("1: DOWN", "port_down"), ("2: INIT", "no_subnet_manager")]
)
@pytest.mark.parametrize(
    "cards, files, says",
    [
        (1, {"sm_lid": "0x1"}, "manager at LID 1 has reached the physical port"),
        (1, {"sm_lid": "0x0"}, "knows of no subnet manager"),
        (1, {"gids/0": NO_GUID}, "has no GUID"),
        (2, {}, "has activated mlx5_1:1, but not this"),
    ],
)
def test_a_virtual_function_whose_link_is_up(ibmedic, state, check, cards, files, says):
    guest(ibmedic.root, cards).cards[0].port.set(state=state, lid="0xffff", **files)
    advice = only_advice(ibmedic, check)
    assert says in advice and "virtualization" in advice
    assert "redeploy" not in advice and "Start OpenSM" not in advice


def test_a_virtual_function_without_a_link_is_the_providers(ibmedic):
    guest(ibmedic.root).cards[0].port.down()
    assert "provider" in only_advice(ibmedic, "port_down")


def test_a_port_in_init_beside_ports_that_have_a_manager(ibmedic, big_node):
    port = big_node.cards[3].port
    port.set(state="2: INIT", lid="0xffff", sm_lid="0x0")
    advice = only_advice(ibmedic, "no_subnet_manager")
    assert "7 other ports of this node, such as mlx5_0:1, have a subnet manager at LID 1" in advice
    assert card.in_groups(port.guid, 4) in advice and "OpenSM" not in advice

    port.set(**{"gids/0": big_node.read(f"{big_node.cards[5].port.path}/gids/0")})
    assert "same GUID as mlx5_5:1" in only_advice(ibmedic, "no_subnet_manager")


@pytest.mark.parametrize(
    "files, starts",
    [
        (dict(state="2: INIT", lid="0xffff", sm_lid="0x0"), "Start OpenSM"),
        (dict(state="2: INIT"), "It has its LID 17 from a manager at LID 1"),
        (dict(state="3: ARMED"), "A manager began"),
    ],
)
def test_the_only_port_is_not_active(ibmedic, node, files, starts):
    node.cards[0].port.set(**files)
    assert only_advice(ibmedic, "no_subnet_manager").startswith(starts)


@pytest.mark.parametrize(
    "physical, says",
    [
        ("2: Polling", "Check the cable at both ends"),
        ("3: Disabled", "switched off"),
        ("4: PortConfigurationTraining", "does not train"),
        ("5: LinkUp", "the cable is not at fault"),
        ("7: Phy Test", "test mode"),
    ],
)
def test_a_down_port_is_advised_by_its_physical_state(ibmedic, big_node, physical, says):
    big_node.cards[3].port.set(state="1: DOWN", phys_state=physical)
    advice = only_advice(ibmedic, "port_down")
    assert says in advice and "switches first" not in advice


def test_a_node_that_has_lost_every_link_is_sent_to_the_switches(ibmedic, big_node):
    for each in big_node.cards:
        each.port.down()
    findings = ibmedic.check()["findings"]
    assert ["switches first" in finding["advice"] for finding in findings] == [True] * 8


def findings_with(ibmedic, added, *lines, **options):
    log = [(age, of_card(added, text)) for age, text in lines]
    return verdict_with(ibmedic, *log, **options)["findings"]


@pytest.mark.parametrize("age", [5, 4000, 30 * 86400])
@pytest.mark.parametrize(
    "error, advised",
    [
        ("Power budget exceeded", "lower power class"),
        ("High Temperature", "fans"),
        ("Enforce part number list", "does not accept"),
        ("Bus stuck (I2C or data shorted)", "replace the cable"),
    ],
)
def test_a_cable_error_is_the_reason_of_one_finding(ibmedic, big_node, age, error, advised):
    assert ibmedic.findings() == []
    big_node.cards[3].port.down()
    [finding] = findings_with(ibmedic, big_node.cards[3], (age, PLUGGED), (age, ERROR + error))
    assert (finding["check"], finding["severity"]) == ("port_down", "critical")
    assert error in finding["message"] and advised in finding["advice"]


def test_the_slots_lack_of_power_is_told_with_the_port_that_it_keeps_down(ibmedic, big_node):
    big_node.cards[3].port.down()
    slot = "Detected insufficient power on the PCIe slot (27W)."
    [finding] = findings_with(ibmedic, big_node.cards[3], (6, slot), (5, POWER))
    assert finding["check"] == "port_down"


def test_only_the_last_word_on_this_ports_cable_is_its_reason(ibmedic, big_node):
    added = big_node.cards[3]
    assert ibmedic.findings() == []
    added.port.down()
    [pulled] = findings_with(ibmedic, added, (90, POWER), (60, UNPLUGGED))
    assert "is down: the kernel logged that the cable is unplugged." in pulled["message"]
    [replaced] = findings_with(ibmedic, added, (9000, POWER), (8000, PLUGGED))
    [of_another] = findings_with(ibmedic, big_node.cards[2], (9000, POWER))
    assert replaced["message"] == of_another["message"] == "mlx5_3:1 is down."


def test_a_line_is_no_reason_once_the_link_has_worked_after_it(ibmedic, big_node):
    added = big_node.cards[3]
    assert ibmedic.findings() == []
    added.port.down()

    def message(hours_before_up):
        def change(capture):
            capture["recording"]["taken_at"]["steady_ms"] = FORTY_DAYS * 1000
            for record in capture["history"]["ports"].values():
                record["up_at"] = (FORTY_DAYS - 7200) * 1000
            stamp = (FORTY_DAYS - 7200 - 3600 * hours_before_up) * 1000
            answer = {"text": f"{stamp} {of_card(added, POWER)}\n"}
            capture["recording"]["answers"]["ask kernel log"] = answer

        [finding] = ibmedic.replayed(change)["findings"]
        return finding["message"]

    assert "Power budget" in message(0) and "Power budget" not in message(1)


def test_a_log_that_a_pod_lacks_is_unknown_and_blinds_no_node(ibmedic, node):
    def change(capture):
        answer = {"text": "this pod is not given /dev/kmsg", "error": "absent"}
        capture["recording"]["answers"]["ask kernel log"] = answer

    verdict = ibmedic.replayed(change)
    assert verdict["status"] == "ok"
    assert "this pod is not given" in verdict["unknown"]["kernel_fault"]["reason"]


def test_mlx4_names_the_port_of_a_bad_cable(ibmedic):
    added = catalog.home_lab(ibmedic.root).cards[0]
    assert ibmedic.findings() == []
    added.port.down()
    for number in (1, 2):
        line = f"mlx4_core {added.address}: Unsupported cable detected on port {number}"
        [finding] = verdict_with(ibmedic, (9000, line))["findings"]
        assert ("not supported" in finding["message"]) == (number == 1)


def test_a_cable_error_that_no_down_port_tells_is_a_warning(ibmedic, big_node):
    [finding] = findings_with(ibmedic, big_node.cards[3], (5, POWER))
    assert (finding["check"], finding["severity"]) == ("kernel_fault", "warning")
    assert "Power budget exceeded" in finding["message"] and "firmware or" not in finding["advice"]

    big_node.cards[3].port.down()
    ibmedic.configure(checks={"port_down": {"enabled": False}})
    assert findings_with(ibmedic, big_node.cards[3], (5, POWER)) == [finding | {"since": ANY}]


COMPROMISED = [
    (9000, "device's health compromised - reached miss count"),
    (9000, "synd 0x7: irisc not responding"),
    (9000, "ext_synd 0x0000"),
]


@pytest.mark.parametrize(
    "lines, severity, says",
    [
        ([(65, TIMEOUT)], "warning", "answers again"),
        (
            [(65, "cmd[3]: QUERY_Q_COUNTER(0x773) No done completion"), (65, TIMEOUT)] * 3,
            "warning",
            "",
        ),
        ([(4000, TIMEOUT)], None, ""),
        ([(9000, TIMEOUT), (5000, TIMEOUT), (65, TIMEOUT)], "warning", "answers again"),
        ([(300, TIMEOUT), (200, TIMEOUT), (65, TIMEOUT)], "critical", "3 times in a row"),
        (COMPROMISED, "critical", "synd 0x7: irisc not responding"),
        (COMPROMISED + [(65, TIMEOUT)], "critical", "heartbeat"),
        (COMPROMISED + [(8900, "health recovery succeeded")], None, ""),
    ],
)
def test_timeouts_and_lost_health_of_a_card_that_answers(ibmedic, big_node, lines, severity, says):
    findings = findings_with(ibmedic, big_node.cards[3], *lines)
    assert [each["severity"] for each in findings] == [severity] * bool(severity)
    assert says in "".join(map(text_of, findings))


@pytest.mark.parametrize("age", [65, 3 * 86400])
def test_a_timeout_is_the_one_critical_finding_of_a_card_that_is_gone(ibmedic, big_node, age):
    big_node.cards[3].unregister()
    [finding] = findings_with(ibmedic, big_node.cards[3], (age, TIMEOUT))
    assert (finding["check"], finding["severity"]) == ("kernel_fault", "critical")
