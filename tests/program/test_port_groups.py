"""Nodes with ports of several kinds: groups, flat counts and baselines."""

import pytest
import yaml

from harness import SOURCE
from hosts import card, catalog, mixed

GROUP_INFO = "ib_port_group_info"
COMPUTE = {"name": "compute", "match": {"board_id": card.CX7.board_id}, "ports": 8}
STORAGE = {"name": "storage", "match": {"device": "^mlx5_[89]$"}, "ports": 2}


@pytest.fixture
def node(ibmedic):
    return mixed.rails_and_storage(ibmedic.root)


def group(ibmedic, *groups, **flat):
    ibmedic.configure(expect={"port_groups": groups, **flat})


def severities(ibmedic, **options):
    findings = ibmedic.check(**options)["findings"]
    return [(finding["check"], finding["subject"], finding["severity"]) for finding in findings]


def use_baseline(ibmedic):
    """The config is for a new node of this kind, so the history is dropped."""
    ibmedic.config.write_text(text := ibmedic.run("baseline").stdout)
    assert ibmedic.findings(fresh=True) == []
    return yaml.safe_load(text)["expect"]


class TestAFlatCount:
    @pytest.mark.parametrize("expect", [{}, {"ports": 8}, {"ports": 10}])
    def test_storage_does_not_stand_in_for_rails_that_never_were_up(self, ibmedic, node, expect):
        ibmedic.configure(expect=expect)
        assert ibmedic.findings() == []
        for added in node.cards[2:4]:
            added.port.down()
        down = [("port_down", f"mlx5_{index}:1", "critical") for index in (2, 3)]
        assert severities(ibmedic, fresh=True) == down

    @pytest.mark.parametrize("expect", [{}, {"ports": 8}, {"ports": 10}])
    def test_nor_for_a_card_that_leaves_the_bus(self, ibmedic, node, expect):
        ibmedic.configure(expect=expect)
        ibmedic.check()
        node.cards[2].pull()
        assert severities(ibmedic) == [("device_missing", node.cards[2].address, "critical")]

    def test_nor_for_a_card_that_was_never_there(self, ibmedic, node):
        node.cards[2].pull()
        ibmedic.configure(expect={"ports": 8})
        assert severities(ibmedic) == [("device_missing", "node", "critical")]

    def test_spares_stay_spares_when_a_rail_goes_down(self, ibmedic):
        node = catalog.eight_cards(ibmedic.root, 10)
        for spare in node.cards[8:]:
            spare.port.down()
        ibmedic.configure(expect={"ports": 8})
        assert ibmedic.findings() == []
        node.cards[3].port.down()
        assert ibmedic.findings() == ["port_down mlx5_3:1"]

    def test_the_rate_of_the_slowest_kind_accepts_nothing_of_the_others(self, ibmedic, node):
        ibmedic.configure(expect={"ports": 10, "rate_gbps": 200})
        node.cards[3].port.set(rate="200 Gb/sec (2X NDR)")
        assert ibmedic.findings() == ["link_degraded mlx5_3:1"]


class TestABaseline:
    def test_gives_each_kind_a_group(self, ibmedic, node):
        expect = use_baseline(ibmedic)
        assert "ports" not in expect and "rate_gbps" not in expect
        assert [(each["ports"], each["rate_gbps"]) for each in expect["port_groups"]] == [
            (8, 400),
            (2, 200),
        ]
        assert ibmedic.check()["notes"] == []

    @pytest.mark.parametrize("slow", [[3], range(8)], ids=["one rail", "every rail"])
    def test_finds_slow_rails_on_a_new_node(self, ibmedic, node, slow):
        use_baseline(ibmedic)
        for index in slow:
            node.cards[index].port.set(rate="200 Gb/sec (2X NDR)")
        assert ibmedic.findings(fresh=True) == [f"link_degraded mlx5_{index}:1" for index in slow]

    @pytest.mark.parametrize("index, name", [(3, "infiniband-400"), (9, "infiniband-200")])
    def test_finds_a_missing_card_on_a_new_node(self, ibmedic, node, index, name):
        use_baseline(ibmedic)
        node.cards[index].pull()
        assert ibmedic.findings(fresh=True) == [f"device_missing group:{name}"]

    def test_tells_apart_the_ports_of_one_board_that_run_at_two_rates(self, ibmedic):
        node = catalog.eight_cards(ibmedic.root, 10)
        for added in node.cards[8:]:
            added.port.set(rate="200 Gb/sec (4X HDR)")
        use_baseline(ibmedic)
        node.cards[0].port.set(rate="200 Gb/sec (4X HDR)")
        assert ibmedic.findings(fresh=True) == ["link_degraded mlx5_0:1"]

    def test_keeps_the_groups_of_the_config_and_fills_them_in(self, ibmedic, node):
        group(ibmedic, {"name": "storage", "match": STORAGE["match"], "severity": "warning"})
        expect = use_baseline(ibmedic)
        [storage] = expect["port_groups"]
        assert (storage["ports"], storage["rate_gbps"], storage["severity"]) == (2, 200, "warning")
        assert (expect["ports"], expect["rate_gbps"]) == (8, 400)

    @pytest.mark.parametrize("host", mixed.ALL, ids=lambda host: host.__name__)
    def test_is_met_by_its_own_node_and_misses_any_card(self, ibmedic, host):
        node = host(ibmedic.root)
        assert (ibmedic.check()["status"], ibmedic.findings()) == ("ok", [])
        use_baseline(ibmedic)
        assert ibmedic.replayed() == ibmedic.check()
        node.remove("/sys/class/infiniband/smi0")
        node.cards[0].pull()
        assert ibmedic.check(fresh=True)["status"] == "critical"


@pytest.mark.parametrize("host", [mixed.rails_and_storage, mixed.hgx_b200, mixed.multi_plane])
class TestABaselineOfTheFirstRelease:
    """It counted every active port. These files are what that release wrote on these nodes."""

    @pytest.fixture
    def node(self, ibmedic, host):
        sample = SOURCE / f"tests/releases/fa85c0f/samples/baseline-{host.__name__}.yaml"
        ibmedic.config.write_text(sample.read_text())
        return host(ibmedic.root)

    def test_stays_met_and_asks_for_a_new_one(self, ibmedic, node):
        verdict = ibmedic.check()
        assert (verdict["status"], verdict["findings"]) == ("ok", [])
        [note] = verdict["notes"]
        assert "`ibmedic baseline`" in note

    def test_still_finds_a_dead_rail(self, ibmedic, node):
        node.cards[1].port.down()
        assert ibmedic.findings() == ["port_down mlx5_1:1"]

    def test_still_finds_a_missing_rail(self, ibmedic, node):
        node.remove("/sys/class/infiniband/smi1")
        node.cards[1].pull()
        assert ibmedic.findings() == ["device_missing node"]

    def test_finds_a_slow_rail_that_its_rate_would_accept(self, ibmedic, node):
        node.cards[1].port.set(rate="200 Gb/sec (2X NDR)")
        assert ibmedic.findings() == ["link_degraded mlx5_1:1"]


class TestGroups:
    def test_the_first_that_matches_takes_the_port(self, ibmedic, node):
        spare = {"name": "spare", "match": {"pci_address": node.cards[7].address}, "ignore": True}
        group(ibmedic, spare, {**COMPUTE, "ports": 7}, {**STORAGE, "match": {"port": 1}})
        groups = {own["device"]: own["group"] for own, _ in ibmedic.metrics().find(GROUP_INFO)}
        assert list(groups.values()) == ["compute"] * 7 + ["spare"] + ["storage"] * 2
        assert ibmedic.findings() == []
        [row] = [line for line in ibmedic.run("status").stdout.splitlines() if "mlx5_9:1" in line]
        assert "storage" in row
        assert b"storage" in ibmedic.serve().get("/")[2]

    def test_a_board_id_may_have_spaces(self, ibmedic, node):
        for added in node.cards[8:]:
            node.write(f"{added.path}/board_id", "I40IW Board ID")
        assert use_baseline(ibmedic)["port_groups"][1]["match"] == {"board_id": "I40IW Board ID"}
        both = {"board_id": f"{card.CX7.board_id}, I40IW Board ID"}
        group(ibmedic, {"name": "all", "match": both, "ports": 10})
        assert ibmedic.findings() == []

    def test_each_has_its_own_rate(self, ibmedic, node):
        group(ibmedic, {**COMPUTE, "rate_gbps": 400}, {**STORAGE, "rate_gbps": 200})
        assert ibmedic.findings() == []
        for added in node.cards[8:]:
            added.port.set(rate="100 Gb/sec (2X HDR)")
        findings = ibmedic.check(fresh=True)["findings"]
        assert [finding["expected"] for finding in findings] == [
            "200 Gb/s (rate_gbps of the group storage)"
        ] * 2

    def test_each_has_its_own_partitions(self, ibmedic, node):
        group(ibmedic, COMPUTE, {**STORAGE, "pkeys": [0x8002]})
        node.write(f"{node.cards[8].port.path}/pkeys/1", "0x8002")
        assert ibmedic.findings() == ["pkey_missing mlx5_9:1"]

    def test_each_has_its_own_link_layer(self, ibmedic):
        node = catalog.eight_cards(ibmedic.root)
        ports = [node.add_card(f"mlx5_{n}", card.CX6, link_layer="Ethernet").port for n in (8, 9)]
        group(ibmedic, COMPUTE, {**STORAGE, "link_layer": "Ethernet"})
        assert ibmedic.findings() == []
        ports[0].down()
        assert ibmedic.findings(fresh=True) == ["port_down mlx5_8:1"]
        ports[0].create("InfiniBand")
        assert ibmedic.findings(fresh=True) == ["wrong_link_layer mlx5_8:1"]

    @pytest.mark.parametrize(
        "fault, check, subject",
        [
            (lambda added: added.port.down(), "port_down", "mlx5_8:1"),
            (lambda added: added.port.count(link_downed=5), "link_flapping", "mlx5_8:1"),
            (lambda added: added.unregister(), "device_unbound", "0000:19:00.0"),
            (lambda added: added.pull(), "device_missing", "0000:19:00.0"),
        ],
    )
    def test_severity_is_the_most_that_a_finding_can_be(self, ibmedic, node, fault, check, subject):
        group(ibmedic, COMPUTE, {**STORAGE, "severity": "warning"})
        ibmedic.check()
        fault(node.cards[8])
        assert severities(ibmedic) == [(check, subject, "warning")]
        fault(node.cards[0])
        assert [each[2] for each in severities(ibmedic)] == ["critical", "warning"]

    def test_an_ignored_port_is_exported_and_never_judged(self, ibmedic, node):
        group(ibmedic, {"name": "storage", "match": STORAGE["match"], "ignore": True}, ports=8)
        ibmedic.check()
        node.cards[8].port.down()
        node.cards[9].pull()
        assert ibmedic.findings() == []
        assert ibmedic.metrics()("ib_port_state_id", device="mlx5_8") == 1

    def test_the_flat_keys_are_for_the_ports_in_no_group(self, ibmedic, node):
        group(ibmedic, STORAGE, ports=8, rate_gbps=400)
        assert ibmedic.findings() == []
        node.cards[0].pull()
        assert ibmedic.findings(fresh=True) == ["device_missing node"]

    @pytest.mark.parametrize(
        "match, named",
        [
            ({"board_id": [card.CX6.board_id, "MT_0000000999"]}, "board_id MT_0000000999"),
            ({"device": "^mlx5_ib"}, "^mlx5_ib"),
            ({"pci_address": "0000:5e:00.1"}, "pci_address 0000:5e:00.1"),
            ({"board_id": card.CX7.board_id}, "an earlier group has taken"),
        ],
    )
    def test_an_entry_that_matches_nothing_is_named(self, ibmedic, node, match, named):
        group(ibmedic, COMPUTE, {"name": "other", "match": match})
        [note] = ibmedic.check()["notes"]
        assert "other" in note and named in note
