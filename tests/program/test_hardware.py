"""Devices that look like fabric ports and are none, and cards that are not InfiniBand."""

import json
from dataclasses import replace

import pytest

from hosts import card, catalog, mixed


def groups(ibmedic):
    return {own["device"]: own["group"] for own, _ in ibmedic.metrics().find("ib_port_group_info")}


def bridge_known_by_its_board(board_id):
    def add(node):
        functions = mixed.add_bridge(node, replace(card.CX7_BRIDGE, board_id=board_id))
        for function in functions:
            node.remove(f"{function.pci_path}/vpd")  # as if only root could read it
        return functions

    return add


@pytest.mark.parametrize(
    "add_bridge",
    [
        bridge_known_by_its_board("MT_0000001121"),
        bridge_known_by_its_board("NVD0000000079"),
        lambda node: mixed.add_bridge(node, replace(card.CX7_BRIDGE, board_id="MT_0000009999")),
    ],
    ids=["B200", "B300", "a later board with the mark"],
)
class TestTheBridgeToNvSwitches:
    def test_is_exported_as_management(self, ibmedic, big_node, add_bridge):
        names = [function.name for function in add_bridge(big_node)]
        assert groups(ibmedic) == dict.fromkeys(names, "management")
        assert len(ibmedic.metrics().find("ib_port_state_id")) == 12

    def test_is_not_judged(self, ibmedic, big_node, add_bridge):
        functions = add_bridge(big_node)
        ibmedic.configure(expect={"ports": 8, "rate_gbps": 400, "pkeys": [0xFFFF]})
        assert (ibmedic.check()["notes"], ibmedic.findings()) == ([], [])
        for function in functions[:2]:
            function.port.set(state="2: INIT", lid="0xffff", sm_lid="0x0")
        functions[2].port.down()
        assert ibmedic.findings() == []

    @pytest.mark.parametrize("dead", [1, 4])
    def test_fills_no_count(self, ibmedic, big_node, add_bridge, dead):
        add_bridge(big_node)
        ibmedic.configure(expect={"ports": 8, "rate_gbps": 400})
        for added in big_node.cards[:dead]:
            added.port.down()
        assert ibmedic.findings() == [f"port_down mlx5_{index}:1" for index in range(dead)]
        for added in big_node.cards[:dead]:
            added.pull()
        assert ibmedic.findings(fresh=True) == ["device_missing node"]


def test_a_name_alone_makes_no_device_a_management_function(ibmedic, big_node):
    big_node.cards[0].rename("smi0")
    big_node.cards[0].port.down()
    assert (ibmedic.findings(), groups(ibmedic)) == (["port_down smi0:1"], {})


class TestAMultiPlaneCard:
    @pytest.fixture(params=["with verbs nodes", "without ib_uverbs", "renamed"])
    def node(self, ibmedic, request):
        node = mixed.multi_plane(ibmedic.root)
        if request.param == "without ib_uverbs":
            node.remove("/sys/class/infiniband_verbs")
        if request.param == "renamed":  # so that the twin is listed first
            for index, added in enumerate(node.cards):
                node.remove(f"/sys/class/infiniband/smi{index}")
                node.remove(f"{added.pci_path}/infiniband/smi{index}")
                mixed.add_plane_twin(added, f"a{index}")
        return node

    def test_is_one_port(self, ibmedic, node):
        ibmedic.configure(expect={"ports": 4, "rate_gbps": 800})
        assert (ibmedic.check()["notes"], ibmedic.findings()) == ([], [])
        assert len(twins := groups(ibmedic)) == 4 and not any("mlx5" in name for name in twins)

    def test_has_its_traffic_and_its_ipoib_counted_once(self, ibmedic, node):
        metrics, names = ibmedic.metrics(), [added.name for added in node.cards]
        assert list(metrics.each("ib_port_transmit_bytes_total", "device")) == names
        assert sorted(own["device"] for own, _ in metrics.find("ib_ipoib_info")) == names

    def test_gives_one_finding_for_one_cable(self, ibmedic, node):
        ibmedic.check()
        for state in node.path(node.cards[2].pci_path).glob("infiniband/*/ports/*/state"):
            state.write_text("1: DOWN\n")
            state.with_name("phys_state").write_text("2: Polling\n")
        assert ibmedic.findings() == ["port_down mlx5_2:1"]

    def test_shares_no_history_with_its_twin(self, ibmedic, node):
        node.cards[0].port.count(link_downed=200, symbol_error=50000)
        for _ in range(5):
            assert ibmedic.findings() == []
        records = json.loads((ibmedic.state / "history.json").read_text())["ports"].values()
        assert [record["device"] for record in records] == [added.name for added in node.cards]


class TestACardInAPodsNamespace:
    @pytest.mark.parametrize("fresh", [False, True], ids=["seen before", "never seen"])
    @pytest.mark.parametrize("lent", [1, 8])
    def test_is_present_and_no_fault(self, ibmedic, big_node, lent, fresh):
        ibmedic.configure(expect={"ports": 8, "ipoib": {"interfaces": 8}})
        ibmedic.check()
        for added in big_node.cards[:lent]:
            mixed.lend(big_node, added)
        verdict = ibmedic.check(fresh=fresh)
        assert (verdict["findings"], verdict["checks"]["port_down"]) == ([], "unknown")
        assert big_node.cards[0].address in verdict["notes"][0]

    def test_has_not_flapped_when_pods_come_and_go(self, ibmedic, big_node):
        added = big_node.cards[0]
        for _ in range(4):
            assert ibmedic.findings() == []
            mixed.lend(big_node, added)
            assert ibmedic.findings() == []
            added.register()

    @pytest.mark.parametrize("lacks", ["a verbs node", "the exclusive mode"])
    def test_is_told_from_a_card_without_a_device(self, ibmedic, big_node, lacks):
        mixed.lend(big_node, added := big_node.cards[0])
        if lacks == "a verbs node":
            big_node.remove(f"{added.pci_path}/infiniband_verbs")
        else:
            big_node.write("/sys/module/ib_core/parameters/netns_mode", "Y")
        assert ibmedic.findings() == [f"device_unbound {added.address}"]


class TestRoceWithNoConfig:
    def test_dead_rails_are_found_by_like_ports(self, ibmedic):
        for added in mixed.roce_rails(ibmedic.root).cards[:2]:
            added.port.down()
        verdict = ibmedic.check()
        assert ibmedic.findings() == ["port_down mlx5_0:1", "port_down mlx5_1:1"]
        assert verdict["status"] == "critical" and "expect.link_layers" in verdict["notes"][0]

    def test_one_of_two_is_a_warning_until_its_history_tells(self, ibmedic):
        port = catalog.roce_only(ibmedic.root).cards[1].port
        port.down()
        assert ibmedic.check()["status"] == "warning"
        port.up()
        ibmedic.check()
        port.down()
        assert ibmedic.check()["status"] == "critical"

    def test_with_no_evidence_it_says_how_to_have_them_judged(self, ibmedic):
        for added in mixed.roce_rails(ibmedic.root).cards:
            added.port.down()
        assert "set expect.link_layers" in ibmedic.run("check", code=3).stdout
        ibmedic.configure(expect={"link_layers": ["Ethernet"]})
        assert len(ibmedic.findings()) == 8

    def test_beside_infiniband_they_are_only_exported(self, ibmedic, big_node):
        port = big_node.add_card("mlx5_8", card.CX6_DX, link_layer="Ethernet").port
        ibmedic.check()
        port.down()
        assert ibmedic.findings() == []


@pytest.mark.parametrize("file", ["bonding_slave/mii_status", "operstate"])
@pytest.mark.parametrize("member", ["ens1f0", "ens1f1"])
def test_a_roce_bond_that_has_lost_a_member_is_degraded(ibmedic, member, file):
    node = mixed.roce_bond(ibmedic.root)
    assert ibmedic.findings() == []
    node.write(f"/sys/class/net/{member}/{file}", "down")
    [finding] = ibmedic.check()["findings"]
    assert (finding["check"], finding["subject"]) == ("link_degraded", "mlx5_bond_0:1")
    assert f"{member} has no link" in finding["message"]


def test_efa_has_the_usual_traffic_series(ibmedic):
    mixed.efa(ibmedic.root)
    metrics = ibmedic.metrics()
    traffic = [
        metrics(f"ib_port_{way}_{unit}_total", device="rdmap1s0")
        for unit in ("bytes", "packets")
        for way in ("transmit", "receive")
    ]
    assert traffic == [4001, 3000, 40, 30]
    assert metrics("ib_port_hw_tx_bytes_total", device="rdmap1s0") == 4001
    assert any("Only their presence can be judged" in note for note in ibmedic.check()["notes"])


@pytest.mark.parametrize("fresh", [False, True], ids=["seen before", "never seen"])
def test_broadcom_cards_without_their_rdma_module(ibmedic, fresh):
    node = mixed.broadcom(ibmedic.root)
    ibmedic.configure(expect={"ports": 4, "link_layers": ["Ethernet"]})
    assert ibmedic.findings() == []
    for added in node.cards:
        added.unregister()
    node.remove("/sys/module/bnxt_re")
    findings = ibmedic.check(fresh=fresh)["findings"]
    assert [finding["subject"] for finding in findings] == [added.address for added in node.cards]
    assert "Broadcom" in findings[0]["message"] and "no RDMA driver" in findings[0]["message"]
    assert "bnxt_re" in findings[0]["advice"]
    assert not any(word in json.dumps(findings) for word in ("15b3", "Reseat", "mlx", "mst"))


def test_an_ordinary_network_card_needs_no_rdma_driver(ibmedic, big_node):
    big_node.add_card("bnxt_re0", card.THOR, link_layer="Ethernet").unregister()
    assert ibmedic.findings() == []
    ibmedic.configure(expect={"ports": 8})
    big_node.cards[0].pull()
    assert ibmedic.findings(fresh=True) == ["device_missing node"]


class TestANodeOnWhichNothingCanBeJudged:
    @pytest.mark.parametrize("has_folder", [True, False], ids=["an empty /sys", "no /sys"])
    def test_sysfs_is_not_mounted(self, ibmedic, node, has_folder):
        node.remove("/sys")
        if has_folder:
            node.mkdir("/sys")
        assert "sysfs is not mounted" in ibmedic.run("check", code=3).stdout
        assert ibmedic.metrics()("ibmedic_node_status") == 3

    @pytest.mark.parametrize(
        "flag", ["--no-collector.infiniband", "--collector.infiniband.device-include=mlx4"]
    )
    def test_the_devices_are_not_read(self, ibmedic, node, flag):
        assert ibmedic.check(flag)["status"] == "unknown"
