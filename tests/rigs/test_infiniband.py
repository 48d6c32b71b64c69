"""The main job on the kernel's real InfiniBand stack, with the cards of tests/adapter.

The installed package runs under its own unit, and Prometheus scrapes it. With IBMEDIC_ENDURANCE=full
DKMS also compiles the driver in the guest, and a process takes the card in 50 more passes.
"""

import json
import os
import random
import re
import time
from collections import Counter
from datetime import datetime

import pytest

import eeproms
import field_tools
import guest_cables
import registers
import vendor_driver
from adapter_guest import CARDS, NEW_RELEASE, OLD_RELEASE, AdapterGuest
from adapter_taker import Taker
from bench import firmware
from guest_slurm import USER, GuestSlurm
from harness import PATIENT, Metrics, package
from installed import Prometheus, Service, until

FULL = os.environ.get("IBMEDIC_ENDURANCE") == "full"
DEVICES = [f"mlx5_{card}" for card in range(CARDS)]
PORTS = [f"{device}:1" for device in DEVICES]
BYTES_PER_GIGABIT = 1e9 / 8

# The name in sysfs, and in perfquery's output.
ERRORS = {
    "symbol_error": "SymbolErrorCounter",
    "link_error_recovery": "LinkErrorRecoveryCounter",
    "link_downed": "LinkDownedCounter",
    "port_rcv_errors": "PortRcvErrors",
    "port_rcv_remote_physical_errors": "PortRcvRemotePhysicalErrors",
    "port_rcv_switch_relay_errors": "PortRcvSwitchRelayErrors",
    "port_xmit_discards": "PortXmitDiscards",
    "port_xmit_constraint_errors": "PortXmitConstraintErrors",
    "port_rcv_constraint_errors": "PortRcvConstraintErrors",
    "local_link_integrity_errors": "LocalLinkIntegrityErrors",
    "excessive_buffer_overrun_errors": "ExcessiveBufferOverrunErrors",
    "VL15_dropped": "VL15Dropped",
}
# The name in sysfs, in perfquery's output and in the metric, and the unit. perfquery(8) says that
# data is counted in octets divided by 4.
TRAFFIC = [
    ("port_xmit_data", "PortXmitData", "transmit_bytes", 4),
    ("port_rcv_data", "PortRcvData", "receive_bytes", 4),
    ("port_xmit_packets", "PortXmitPkts", "transmit_packets", 1),
    ("port_rcv_packets", "PortRcvPkts", "receive_packets", 1),
    ("unicast_xmit_packets", "PortUnicastXmitPkts", "transmit_unicast_packets", 1),
    ("unicast_rcv_packets", "PortUnicastRcvPkts", "receive_unicast_packets", 1),
    ("multicast_xmit_packets", "PortMulticastXmitPkts", "transmit_multicast_packets", 1),
    ("multicast_rcv_packets", "PortMulticastRcvPkts", "receive_multicast_packets", 1),
]

# Children made by sysfs in both modes and one made by netlink, and a bond of ib1 and ib2.
SET_UP_IPOIB = """
cd /sys/class/net
ip link add link ib0 name storage type ipoib pkey 0x8001
# The kernel may set the mode and yet answer EBUSY. The MTU below is refused if it has not set it.
ip link set storage type ipoib mode connected || true
echo 0x8001 >ib0/create_child
echo 0x8001 >ib1/create_child
for name in ib0.8001 ib1 ib2; do echo connected >$name/mode; done
modprobe bonding
ip -batch - <<END
link set ib1 down
link set ib2 down
link add bond0 type bond mode active-backup miimon 100
link set ib1 master bond0
link set ib2 master bond0
link set bond0 type bond primary ib2
link set bond0 mtu 9000 up
link set ib0 mtu 1500
link set ib0.8001 mtu 32000 up
link set ib1.8001 up
link set storage mtu 65520 up
address add 192.0.2.10/24 dev ib0
address add 2001:db8::10/64 dev ib0 nodad
address add 198.51.100.10/25 dev ib0.8001
address add 198.51.100.130/25 dev storage
address add 10.1.0.10/16 dev ib1.8001
address add 203.0.113.10/24 dev bond0
route add 10.7.0.0/16 via 192.0.2.1 metric 7
route add 10.8.0.0/16 nexthop via 192.0.2.1 nexthop via 203.0.113.1
route add 10.9.0.0/16 via 203.0.113.1 table 101
route add 2001:db8:1::/64 via 2001:db8::1
END"""


def settings(counters="sysfs", mad_interval="3s", phy_interval="1h", **sections):
    """A config whose waits suit an emulated processor on a busy machine."""
    return {
        "boot_grace": "0s",
        "collectors": {
            "infiniband": {"counters": counters},
            "mad": {"interval": mad_interval, "timeout": "5s"},
            "phy": {"interval": phy_interval},
        },
        "checks": {"device_unresponsive": {"after": "20s"}},
    } | sections


def assert_kernel_is_content(guest):
    assert not re.search(r"WARNING:|BUG:|Oops", kernel_log := guest.run("dmesg")), kernel_log


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    deb = package("deb")
    guest = AdapterGuest(tmp_path_factory.mktemp("guest"))
    guest.boot()
    try:
        vendor_driver.add(guest, OLD_RELEASE)
        vendor_driver.install(guest, OLD_RELEASE)
        yield Service(guest, deb)
        assert_kernel_is_content(guest)
    finally:
        guest.power_off()


@pytest.fixture(scope="module")
def prometheus(service, tmp_path_factory):
    server = Prometheus(tmp_path_factory.mktemp("prometheus"), service.guest.address)
    yield server
    server.stop()


@pytest.fixture
def guest(service, request):
    failures = request.session.testsfailed
    yield service.guest
    if request.session.testsfailed > failures:
        print(service.log(), service.guest.run("ibmedic heal history; dmesg | tail -n 30", None))
        service.stop()


def start_fabric(service, *, opensm):
    """Active ports with IPoIB up, and ibmedic stopped."""
    guest = service.guest
    service.stop()
    guest.reset()
    guest.load_stack()
    if opensm:
        guest.start_opensm(0x0001)
    else:
        guest.start_switch_manager()
    guest.wait_for_active_ports()
    guest.bring_ipoib_up()


def assert_works_in_full(metrics):
    everywhere = dict.fromkeys(DEVICES, 1)
    assert set(metrics.each("ibmedic_scrape_collector_success", "collector").values()) == {1}
    assert metrics.each("ib_subnet_manager_up", "device") == everywhere
    assert metrics.each("ib_port_peer_info", "device") == everywhere
    assert set(metrics.each("ib_device_limit", "device", limit="max_qp")) == set(DEVICES)
    assert set(metrics.each("ib_port_transmit_bytes_total", "device")) == set(DEVICES)


def assert_cables_were_asked(metrics):
    assert not metrics.find("ib_phy_unknown", reason="not_read")


def addresses_of(link):
    return {f"{each['local']}/{each['prefixlen']}" for each in link["addr_info"]}


def assert_ipoib_carries_traffic(guest):
    """After SET_UP_IPOIB. Only a link-local address takes the wire to another card of this node."""
    links = field_tools.interfaces(guest)
    assert {link["operstate"] for link in links.values()} == {"UP"}
    [target] = [each["local"] for each in links["ib0"]["addr_info"] if each["scope"] == "link"]
    guest.run(f"busybox ping -c 1 -W 2 -s 1000 {target}%bond0")


def compare_links(guest, metrics):
    links = field_tools.iblinkinfo(guest)
    assert sorted(links) == DEVICES
    for device, link in links.items():
        lanes, gbps = int(link["lanes"]), field_tools.NOMINAL_GBPS[float(link["gbps"])]
        assert metrics("ib_port_width_lanes", device=device) == lanes
        rate = metrics("ib_port_rate_bytes_per_second", device=device)
        assert rate == lanes * gbps * BYTES_PER_GIGABIT
        assert metrics(
            "ib_port_peer_info",
            device=device,
            peer_name=link["peer_name"],
            peer_guid=field_tools.guid(link["peer_guid"]),
            peer_port=link["peer_port"],
        )
        for end, path, port in [("local", "0", 1), ("peer", "0,1", link["peer_port"])]:
            for mode, (lanes, gbps) in field_tools.link_modes(guest, device, path, port).items():
                labels = {"device": device, "end": end, "mode": mode}
                assert metrics("ib_link_width_lanes", **labels) == lanes
                lane_rate = metrics("ib_link_lane_rate_bytes_per_second", **labels)
                assert lane_rate == gbps * BYTES_PER_GIGABIT
    return links


def test_the_unit_starts_before_any_rdma_module_and_works_in_full_afterwards(
    service, guest, prometheus
):
    service.stop()
    guest.reset()
    service.start(settings())
    service.wait_for_findings(*(f"device_unbound 0000:0{card + 1}:00.0" for card in range(CARDS)))
    assert "infiniband" not in guest.run("cat /proc/devices")
    assert "ib_core" not in guest.run("cat /proc/modules")

    guest.load_stack()
    guest.start_opensm()
    prometheus.wait_for(assert_works_in_full)
    service.wait_for_findings()


class TestValues:
    @pytest.fixture(scope="class", autouse=True)
    def fabric(self, service):
        """No two links or counters are alike, and some counters are beyond their 16 or 32 bits."""
        guest = service.guest
        start_fabric(service, opensm=True)
        guest.control(0, lanes=4, lane_rate=100, best_lane_rate=100)
        guest.control(1, lanes=2, lane_rate=25, best_lane_rate=50)
        guest.control(2, lanes=1, lane_rate=14, best_lane_rate=25, wide_errors=1)
        for card, wait in [(1, 1 << 33), (2, 1234)]:
            errors = {name: card + index for index, name in enumerate(ERRORS)}
            traffic = {name: (card + index) << 40 for index, (name, *_) in enumerate(TRAFFIC)}
            peer_errors = {name: 15 - card - index for index, name in enumerate(ERRORS)}
            guest.control(
                card,
                counters=errors | traffic | {"symbol_error": 70000, "port_xmit_wait": wait},
                peer_counters=peer_errors | {"port_xmit_wait": 4321 + card},
                hw_counters={"rx_write_requests": 11 + card, "out_of_buffer": card << 33},
            )
        guest.wait_for_active_ports()
        guest.run(SET_UP_IPOIB)
        until(lambda: assert_ipoib_carries_traffic(guest))

    @pytest.fixture(scope="class", params=["sysfs", "mad"])
    def source(self, request):
        return request.param

    @pytest.fixture
    def scrape(self, service, prometheus):
        """The next whole scrape that Prometheus has."""

        def scrape(source="sysfs"):
            if service.config != settings(source):
                service.stop()
                service.start(settings(source))
            return prometheus.wait_for(assert_works_in_full)

        return scrape

    def test_cards_are_as_lspci_ibv_devinfo_and_rdma_say(self, guest, scrape):
        metrics = scrape()
        cards = field_tools.lspci(guest)
        assert (
            set(metrics.each("ib_card_info", "pci_address")) == set(cards) and len(cards) == CARDS
        )
        for address, text in cards.items():
            info = metrics.labels("ib_card_info", pci_address=address)
            assert f"[{info['model']}]" in text and f"driver in use: {info['driver']}\n" in text
            assert metrics("ib_device_info", device=info["device"], pci_address=address)
            for line, prefix in [("LnkSta", "ib_pcie"), ("LnkCap", "ib_pcie_max")]:
                speed, width = re.search(rf"{line}:.*Speed (\S+)GT/s, Width x(\d+)", text).groups()
                transfers = metrics(f"{prefix}_speed_transfers_per_second", pci_address=address)
                assert transfers == float(speed) * 1e9
                assert metrics(f"{prefix}_width_lanes", pci_address=address) == int(width)

        verbs = field_tools.ibv_devinfo(guest, "mlx5_1")
        assert metrics("ib_device_info", device="mlx5_1", board_id=verbs["board_id"])
        for limit, value in metrics.each("ib_device_limit", "limit", device="mlx5_1").items():
            assert value == int(verbs[limit], 0), limit
        for name, field in [("mtu", "active_mtu"), ("max_mtu", "max_mtu")]:
            assert metrics(f"ib_port_{name}_bytes", device="mlx5_1") == int(verbs[field].split()[0])

        statistics = field_tools.rdma(guest, "statistic")["mlx5_1"]
        assert statistics.pop("port") == 1 and statistics["out_of_buffer"] == 1 << 33
        for name, value in statistics.items():
            assert metrics(f"ib_port_hw_{name}_total", device="mlx5_1") == value
        queue_pairs = field_tools.rdma(guest, "resource")["mlx5_1"]["qp"]
        assert metrics("ib_device_resources", device="mlx5_1", resource="qp") == queue_pairs > 0

    def test_ipoib_is_as_ip_says(self, guest, scrape):
        before = field_tools.interfaces(guest)
        metrics = scrape()
        after = field_tools.interfaces(guest)
        assert set(metrics.each("ib_ipoib_info", "interface")) == set(after)
        for name, link in after.items():
            info = metrics.labels("ib_ipoib_info", interface=name)
            details = link["linkinfo"]["info_data"]
            # A child is on its parent's card, and a bond on that of its active member.
            address = after[link.get("link") or details.get("active_slave", name)]["parentdev"]
            assert metrics("ib_device_info", device=info["device"], pci_address=address)
            if name != "bond0":
                assert (info.get("mode"), info["pkey"]) == (details["mode"], details["key"]), name
                assert info.get("parent") == link.get("link"), name
            assert metrics("ib_ipoib_up", interface=name) == (link["operstate"] == "UP")
            assert metrics("ib_ipoib_mtu_bytes", interface=name) == link["mtu"]
            addresses = metrics.each("ib_ipoib_address_info", "address", interface=name)
            assert set(addresses) == addresses_of(link)
            for way, direction in [("tx", "transmit"), ("rx", "receive")]:
                for field in ("bytes", "packets", "errors", "dropped"):
                    metric = f"ib_ipoib_{direction}_{field.replace('dropped', 'drops')}_total"
                    least, most = (each[name]["stats64"][way][field] for each in (before, after))
                    assert least <= metrics(metric, interface=name) <= most, (name, metric)
        assert metrics("ib_ipoib_receive_bytes_total", interface="ib0") > 1000

    def test_ports_are_as_ibstat_iblinkinfo_and_sminfo_say(self, guest, scrape, source):
        metrics = scrape(source)
        compare_links(guest, metrics)
        manager = field_tools.sminfo(guest)
        for device in DEVICES:
            card = field_tools.ibstat(guest, device)
            assert (card["State"], card["Physical state"]) == ("Active", "LinkUp")
            for name, value in {
                "port_state_id": 4,
                "port_physical_state_id": 5,
                "port_rate_bytes_per_second": int(card["Rate"]) * BYTES_PER_GIGABIT,
                "port_lid": int(card["Base lid"]),
                "port_lmc": int(card["LMC"]),
                "port_sm_lid": int(card["SM lid"]),
                "subnet_manager_priority": int(manager["priority"]),
            }.items():
                assert metrics(f"ib_{name}", device=device) == value, name
            for name, labels in {
                "device": {
                    "firmware_version": card["Firmware version"],
                    "hca_type": card["CA type"],
                    "node_guid": field_tools.guid(card["Node GUID"]),
                },
                "port": {
                    "link_layer": card["Link layer"],
                    "port_guid": field_tools.guid(card["Port GUID"]),
                },
                "port_source": {"source": source},
                "subnet_manager": {"sm_guid": field_tools.guid(manager["guid"])},
            }.items():
                assert labels.items() <= metrics.labels(f"ib_{name}_info", device=device).items()
            pkeys = metrics.each("ib_port_pkey_info", "pkey", device=device, membership="full")
            assert set(pkeys) == field_tools.pkeys(guest, device) == {"0xffff", "0x8001"}

    def test_counters_are_as_perfquery_says(self, guest, scrape, source):
        devices = DEVICES[1:]
        before = {each: field_tools.perfquery(guest, f"-C {each} --extended") for each in devices}
        metrics = scrape(source)
        links = field_tools.iblinkinfo(guest)
        for device in devices:
            after = field_tools.perfquery(guest, f"-C {device} --extended")
            for _, field, name, unit in TRAFFIC:
                value = metrics(f"ib_port_{name}_total", device=device)
                assert 1 << 40 <= before[device][field] * unit <= value <= after[field] * unit, name

            # sysfs has no 64-bit error counters, whatever the card offers.
            wide = (source, device) == ("mad", "mlx5_2")
            own = after if wide else field_tools.perfquery(guest, f"-C {device}")
            peer = field_tools.perfquery(guest, "{peer_lid} {peer_port}".format(**links[device]))
            assert own["SymbolErrorCounter"] == (70000 if wide else 0xFFFF)
            assert own["PortXmitWait"] == (0xFFFFFFFF if device == "mlx5_1" else 1234)
            for prefix, counters in [("ib_port", own), ("ib_port_peer", peer)]:
                assert metrics.each(f"{prefix}_errors_total", "counter", device=device) == {
                    name.lower(): counters[field] for name, field in ERRORS.items()
                }
                wait = metrics(f"{prefix}_transmit_wait_total", device=device)
                assert wait == counters["PortXmitWait"] > 0
            saturated = metrics.each("ib_port_errors_saturated", "counter", device=device)
            assert {name for name, is_stopped in saturated.items() if is_stopped} == {
                name
                for name, field, limit in [
                    ("symbol_error", "SymbolErrorCounter", 0xFFFF),
                    ("port_xmit_wait", "PortXmitWait", 0xFFFFFFFF),
                ]
                if own[field] == limit
            }


def test_the_sweep_s_unit_walks_the_subnet_through_the_kernel_with_gets_only(service, guest):
    start_fabric(service, opensm=False)
    guest.configure(**settings())
    guest.write("/etc/default/ibmedic", f'IBMEDIC_SWEEP_FLAGS="{PATIENT} --deadline=10m"')
    guest.control(2, peer_counters={"port_rcv_errors": 700})
    guest.run("install -d -o 65534 /var/lib/node_exporter")
    sets = [guest.requests(card)["set_mads"] for card in range(CARDS)]
    guest.run("systemctl start ibmedic-sweep.service || { journalctl -u ibmedic-sweep; false; }")
    metrics = Metrics(guest.run("cat /var/lib/node_exporter/ibmedic-sweep.prom").strip() + "\n")
    assert metrics("ibmedic_sweep_status") == metrics("ibmedic_sweep_complete") == 1
    assert metrics.labels("ibmedic_sweep_finding")["check"] == "link_errors"
    assert metrics.each("ibmedic_sweep_nodes", "kind") == {"switch": 1, "adapter": CARDS}
    errors = metrics.each("ib_switch_port_errors_total", "port", counter="port_rcv_errors")
    assert errors == {"1": 0, "2": 0, "3": 700}
    assert sets == [guest.requests(card)["set_mads"] for card in range(CARDS)]


def test_an_xdr_link_is_as_iblinkinfo_says(service, guest, prometheus):
    start_fabric(service, opensm=True)
    for card, lane_rate in enumerate([200, 200, 100]):
        guest.control(card, lane_rate=lane_rate, best_lane_rate=200)
    guest.wait_for_active_ports()
    service.start(settings("mad"))
    links = compare_links(guest, prometheus.wait_for(assert_works_in_full))
    assert [links[device]["gbps"] for device in DEVICES] == ["212.5", "212.5", "106.25"]
    [finding] = service.wait_for_findings("link_degraded mlx5_2:1")
    assert "400 Gb/s" in finding["observed"] and "800 Gb/s" in finding["expected"]


class TestCables:
    CONFIG = settings(phy_interval="3s", expect={"link_layers": ["InfiniBand", "Ethernet"]})

    def test_registers_are_read_at_both_ends_through_ib_umad(self, service, guest):
        start_fabric(service, opensm=False)
        own, switch = registers.End(), registers.switch_end(2)
        guest_cables.plant(guest, 1, own, switch)
        before = guest.requests(1)
        service.start(self.CONFIG)

        def check():
            metrics = service.scrape()
            for name, end in [("local", own), ("peer", switch)]:
                labels = dict(device="mlx5_1", end=name)
                assert metrics("ib_cable_info", serial_number=end.serial.decode(), **labels)
                assert metrics("ib_phy_received_bits_total", **labels) == float(end.bits)
                for metric, unit, planted in [
                    ("ib_phy_raw_errors_total", 1, end.raw),
                    ("ib_cable_receive_power_watts", 1e6, end.rx),
                ]:
                    lanes = metrics.each(metric, "lane", **labels)
                    assert [round(lanes[lane] * unit) for lane in sorted(lanes)] == planted
            assert metrics("ib_phy_unknown", device="mlx5_0", end="peer", reason="refused")
            return metrics("ib_phy_read_timestamp_seconds", device="mlx5_1", end="peer")

        def read_again(since):
            assert check() > since

        first = until(check)
        until(lambda: read_again(first))
        service.wait_for_findings()

        switch.run_for(3, symbol=40)
        guest_cables.plant(guest, 1, own, switch)
        [finding] = service.wait_for_findings("link_quality mlx5_1:1")
        assert "40 symbol errors" in finding["message"] and "at the far end" in finding["message"]
        asked = Counter(guest.requests(1)) - Counter(before)
        assert asked["vendor_mads"] > 0 and asked["set_mads"] == asked["unlisted_mads"] == 0

        guest.control(1, cable=0)
        service.wait_for_findings("port_down mlx5_1:1")
        ticket = guest.run(f"ibmedic ticket mlx5_1:1 {PATIENT}")
        assert own.serial.decode() in ticket and switch.serial.decode() in ticket

    @pytest.fixture
    def roce(self, service, guest):
        service.stop()
        guest.reset()
        guest_cables.add_roce_port(guest, eeproms.qsfp())
        yield
        service.stop()
        guest_cables.remove_roce_port(guest)

    def test_a_roce_port_is_as_ethtool_says_under_the_shipped_unit(self, service, guest, roce):
        folder = f"{guest_cables.ETHERNET}/statistics"
        guest.run(
            f"n=0; for file in {folder}/{{rx_[ec]*,*pause*}}; do echo $((n += 1001)) >$file; done"
        )
        service.start(self.CONFIG)

        def scrape_with(serial):
            metrics = service.scrape()
            assert metrics("ib_cable_info", device="rxe0", serial_number=serial), service.log()
            return metrics

        for kind, serial in [
            ("qsfp", "MT1915FT01234"),
            ("cmis", "MT2204FT05678"),
            ("sfp", "F2030512345"),
        ]:
            eeprom = getattr(eeproms, kind)()
            guest_cables.write_table(guest, f"{guest_cables.ETHERNET}/eeprom", eeprom)
            metrics = until(lambda: scrape_with(serial))
            if kind == "qsfp":
                assert not guest_cables.eeprom_bytes_read(guest) & set(eeproms.LATCHED)
            guest_cables.assert_module_is_as_ethtool_says(guest, metrics)

        theirs = guest_cables.ethtool(guest, "-S")
        assert metrics.each("ib_phy_raw_errors_total", "lane", device="rxe0") == {
            str(lane): int(theirs[f"rx_err_lane_{lane}_phy"]) for lane in range(4)
        }
        corrected = metrics("ib_phy_corrected_errors_total", device="rxe0")
        assert corrected == int(theirs["rx_corrected_bits_phy"]) > 0
        pauses = metrics.each("ib_roce_flow_control_total", "counter", interface="roce0")
        assert pauses == {name: int(theirs[name]) for name in theirs if "pause" in name}
        assert len(pauses) == 2 and all(pauses.values())

        dark = eeproms.qsfp(receive=(8100, 8200, 1, 8400))
        guest_cables.write_table(guest, f"{guest_cables.ETHERNET}/eeprom", dark)

        def check():
            assert "no light on lane 2" in str(service.findings().get("cable_fault rxe0:1"))

        until(check)
        status = guest.run("cat /proc/$(systemctl show -P MainPID ibmedic)/status")
        net_admin = 1 << 12
        assert not any(int(mask, 16) & net_admin for mask in re.findall(r"Cap\w+:\s+(\w+)", status))


class TestFaults:
    CONFIG = settings(expect={"ports": CARDS, "pkeys": ["0x8001"], "ipoib": {"interfaces": CARDS}})

    @pytest.fixture(autouse=True)
    def healthy(self, service, guest):
        """Each fault must leave the node as healthy as it found it, so they share one process."""
        if service.config != self.CONFIG:
            start_fabric(service, opensm=True)
            service.start(self.CONFIG)
        until(lambda: assert_works_in_full(service.scrape()))
        service.wait_for_findings()

    @pytest.fixture
    def expect(self, service, prometheus):
        """Waits until just these findings are in Prometheus, and returns them with their words."""

        def expect(*names):
            def check(metrics):
                found = [labels for labels, _ in metrics.find("ibmedic_finding")]
                assert {f"{each['check']} {each['subject']}" for each in found} == set(names)
                assert (metrics("ibmedic_node_status") == 0) == (not names)

            prometheus.wait_for(check)
            return service.wait_for_findings(*names)

        return expect

    def test_a_pulled_cable(self, service, guest, expect):
        guest.control(1, cable=0)
        [finding] = expect("port_down mlx5_1:1")
        assert finding["message"] == "mlx5_1:1 to leaf1 port 2 is down."
        card = field_tools.ibstat(guest, "mlx5_1")
        assert finding["observed"] == f"{card['State'].upper()} ({card['Physical state']})"
        guest.control(1, cable=1)
        expect()

    def test_a_narrow_link(self, guest, expect):
        guest.control(2, lanes=1)
        [finding] = expect("link_degraded mlx5_2:1")
        assert "mlx5_2:1 to leaf1 port 3" in finding["message"]
        assert finding["observed"] == f"{field_tools.ibstat(guest, 'mlx5_2')['Rate']} Gb/s (1X HDR)"
        guest.control(2, lanes=4)
        expect()
        guest.run(f"ibmedic {PATIENT} ack mlx5_2:1")

    def test_a_link_that_flaps(self, guest, expect):
        for _ in range(3):
            guest.control(2, cable=0)
            guest.control(2, cable=1)
        [finding] = expect("link_flapping mlx5_2:1")
        assert "went down 3 times" in finding["message"]
        guest.bring_ipoib_up()
        guest.run(f"ibmedic {PATIENT} ack mlx5_2:1")
        expect()

    @pytest.mark.parametrize("end", ["counters", "peer_counters"], ids=["here", "at_the_far_end"])
    def test_rising_errors(self, guest, expect, end):
        guest.control(1, **{end: {"port_rcv_errors": 500}})
        [finding] = expect("link_errors mlx5_1:1")
        assert "port_rcv_errors +500" in finding["observed"]
        assert ("at the far end" in finding["observed"]) == (end == "peer_counters")
        guest.run(f"ibmedic {PATIENT} ack mlx5_1:1")
        expect()

    def test_a_stopped_counter_is_cleared_by_the_advised_command(self, guest, expect):
        guest.control(1, counters={"port_rcv_constraint_errors": 1000})
        [finding] = expect("counter_saturated mlx5_1:1")
        guest.run(re.search("`(perfquery .*?)`", finding["advice"])[1])
        expect()

    def test_no_subnet_manager(self, guest, expect):
        guest.stop_opensm()
        # Ports stay ACTIVE without a manager, but a link that trains again gets no further than INIT.
        guest.control(1, cable=0)
        guest.control(1, cable=1)
        findings = expect(*(f"no_subnet_manager {port}" for port in PORTS))
        states = [field_tools.ibstat(guest, device)["State"] for device in DEVICES]
        assert states == ["Active", "Initializing", "Active"]
        assert ["INIT" in each["observed"] for each in findings] == [False, True, False]
        guest.start_opensm(0x0001)
        expect()
        guest.run(f"ibmedic {PATIENT} ack mlx5_1:1")

    def test_a_missing_pkey(self, guest, expect):
        def set_partitions(*keys):
            def check():
                for device in DEVICES:
                    assert len(field_tools.pkeys(guest, device)) == 1 + len(keys)

            guest.start_opensm(*keys)
            until(check)
            # While the link stays as it is, P_Keys are read once an hour and after a reload.
            guest.run("systemctl reload ibmedic")

        set_partitions()
        findings = expect(*(f"pkey_missing {port}" for port in PORTS))
        assert all("0x8001" in each["message"] for each in findings)
        set_partitions(0x0001)
        expect()

    def test_ipoib_down_however_often_is_no_flapping_link(self, service, guest, expect):
        guest.run("ip link set ib1 down")
        [finding] = expect("ipoib_down ib1")
        assert "ib1" in finding["message"]
        for _ in range(3):
            guest.bring_ipoib_up()
            service.scrape()
            guest.run("ip link set ib1 down")
            service.scrape()
        guest.bring_ipoib_up()
        expect()

    def test_a_card_is_removed(self, guest, expect):
        guest.run("echo 1 >/sys/bus/pci/devices/0000:03:00.0/remove")
        [finding] = expect("device_missing 0000:03:00.0")
        assert "which was mlx5_2, is gone from the PCI bus" in finding["message"]
        assert "0000:03:00.0" not in field_tools.lspci(guest)
        guest.run("echo 1 >/sys/bus/pci/rescan")
        guest.bring_ipoib_up()
        expect()

    @pytest.mark.parametrize(
        "card, error, severity", [(1, "POISON_TLP", "nonfatal"), (2, "MALF_TLP", "fatal")]
    )
    def test_an_uncorrectable_pcie_error(self, service, guest, expect, card, error, severity):
        """It must come after TestValues, since lspci can then no longer tell the card's best link."""
        guest.inject_pcie_error(card, error)
        [finding] = expect(f"pcie_errors mlx5_{card}")
        assert f"1 {severity}" in finding["observed"]
        counts = service.scrape().each("ib_pcie_errors_total", "severity", device=f"mlx5_{card}")
        assert counts == {"correctable": 0, "nonfatal": 0, "fatal": 0} | {severity: 1}
        guest.run(f"ibmedic {PATIENT} ack mlx5_{card}")
        expect()

    def test_a_card_that_hangs_costs_only_its_own_values(self, service, guest, prometheus, expect):
        def check(metrics):
            assert metrics.each("ib_device_readable", "device") == {
                "mlx5_0": 1,
                "mlx5_1": 1,
                "mlx5_2": 0,
            }
            assert set(metrics.each("ib_port_transmit_bytes_total", "device")) == set(DEVICES[:2])
            assert metrics("ibmedic_finding", check="device_unresponsive", subject="mlx5_2")

        guest.control(2, hang=1)
        try:
            prometheus.wait_for(check)
        finally:
            guest.control(2, hang=0)
        expect()

    def test_reads_that_fail_give_no_value_and_no_clean_bill(self, service, guest, prometheus):
        def check(metrics):
            for name in ("ib_port_state_id", "ib_port_transmit_bytes_total"):
                assert set(metrics.each(name, "device")) == set(DEVICES[:2])
            assert metrics("ibmedic_node_status") != 0

        guest.control(2, fail=1)
        prometheus.wait_for(check)
        # It would rest for a while before it asked this card again.
        service.stop()

    def test_a_card_that_answers_no_mad_is_not_called_a_virtual_function(
        self, service, guest, prometheus
    ):
        def check(metrics):
            assert metrics("ib_port_transmit_bytes_total", device="mlx5_1") is None
            assert metrics("ib_subnet_manager_unknown", device="mlx5_1", reason="local_error") == 1
            assert metrics("ibmedic_scrape_collector_success", collector="mad") == 0

        guest.control(1, mute=1)
        prometheus.wait_for(check)
        assert "virtual function" not in service.log() + service.get("/api/v1/status")
        service.stop()


def test_a_card_of_an_unknown_model_needs_its_driver_on_disk_too(service, guest):
    start_fabric(service, opensm=False)
    for card in range(CARDS):
        guest.control(card, pci_id=0x1AF41044)
    modules = f"/lib/modules/{guest.kernel}"
    guest.run(f"cp -a {modules} /tmp/modules; find {modules} -name 'mlx5_*.ko' -delete; depmod")
    try:
        service.start(settings())
        [finding] = service.wait_for_findings("driver_missing driver")
        assert finding["severity"] == "warning" and "mlx5_core" in finding["message"]
    finally:
        guest.run(f"rm -r {modules}; mv /tmp/modules {modules}")


class TestFirmwareModel:
    """The model of docs/performance.md, against what the card was really asked."""

    PORT = "/sys/class/infiniband/mlx5_1/ports/1"

    @pytest.fixture(autouse=True)
    def quiet(self, service, guest, prometheus):
        """Nothing but the test asks the card anything."""
        service.stop()
        guest.reset()
        guest.run("modprobe -a mlx5_ib ib_umad ib_uverbs rdma_ucm")
        guest.start_switch_manager()
        guest.wait_for_active_ports()
        with prometheus.paused():
            yield

    @staticmethod
    def requests_during(guest, action):
        before = Counter(guest.requests(1))
        action()
        return Counter(guest.requests(1)) - before

    def test_each_file_costs_what_the_model_says(self, guest):
        files = guest.run(f"find {self.PORT}/ -type f ! -path '*/gid_attrs/*' | sort").split()

        def read(*paths):
            guest.run(f"cat {' '.join(paths)}")

        def assert_cache_is_empty():
            assert self.requests_during(
                guest, lambda: read(f"{self.PORT}/hw_counters/out_of_buffer")
            )

        # An emulated processor needs longer than the usual 10 ms to read the directory.
        guest.run(f"echo 10000 >{self.PORT}/hw_counters/lifespan")
        until(assert_cache_is_empty)
        files.insert(
            files.index(f"{self.PORT}/hw_counters/rx_write_requests") + 1,
            f"{self.PORT}/hw_counters/packet_seq_err",
        )
        queries = self.requests_during(guest, lambda: read(*files))
        assert queries == firmware.queries_for(files) and len(queries) == 4

    @pytest.mark.parametrize("source, commands", [("sysfs", 29), ("mad", 10)])
    def test_a_scrape_costs_what_the_model_says(self, service, guest, source, commands):
        service.start(settings(source, mad_interval="1h"), interval="1h")
        until(lambda: assert_works_in_full(service.scrape()))
        until(lambda: assert_cables_were_asked(service.scrape()))
        service.scrape()
        guest.run(
            """strace -f -y -qq -o /tmp/trace -e trace=read,pread64 \\
              -p $(systemctl show -P MainPID ibmedic) &
            echo $! >/tmp/tracer
            until [ -s /tmp/trace ]; do busybox wget -qO /dev/null http://127.0.0.1:10315/metrics; done"""
        )
        start = int(guest.run("wc -l </tmp/trace"))
        asked = self.requests_during(guest, service.scrape)
        trace = guest.run(f"tail -n +{start + 1} /tmp/trace; kill $(</tmp/tracer); rm /tmp/trace")
        reads = re.findall(r"read\w*\(\d+<(/sys/[^>]*/mlx5_1/[^>]*)>", trace)

        port_infos, counter_mads = asked.pop("subnet_mads", 0), asked.pop("performance_mads", 0)
        assert (port_infos, counter_mads) == ((1, 2) if source == "mad" else (0, 0))
        # One netlink request takes the place of the files of hw_counters/. No Set and no MAD for
        # the switch is among the rest.
        assert asked == firmware.queries_for([*reads, f"{self.PORT}/hw_counters/rx_write_requests"])
        assert (
            firmware.cost_of(asked) + firmware.commands_for_mads(port_infos, counter_mads)
            == commands
        )


class TestRepair:
    @pytest.fixture(autouse=True)
    def old_driver(self, service, guest):
        service.stop()
        if vendor_driver.release_on_disk(guest) != OLD_RELEASE:
            vendor_driver.install(guest, OLD_RELEASE)
        start_fabric(service, opensm=False)

    @staticmethod
    def config(remedy, **driver):
        healing = {"hold": "1s", "cooldown": "0s", "remedies": [{"name": remedy}]}
        return settings(expect={"driver": {"flavor": "vendor"} | driver}, healing=healing)

    @pytest.fixture
    def attempts(self, guest, prometheus):
        """The journal, once `serve` has had that many attempts made and they have ended."""

        def attempts(remedy, count=1):
            def check(metrics):
                assert metrics("ibmedic_healing_attempts_total", remedy=remedy) == count
                assert metrics("ibmedic_healing_running", remedy=remedy) == 0

            prometheus.wait_for(check, seconds=2700 if FULL else 600)
            return [entry for entry in guest.journal() if entry["result"] != "blocked"]

        return attempts

    @staticmethod
    def assert_release(guest, release):
        assert vendor_driver.loaded_release(guest) == release
        assert vendor_driver.release_on_disk(guest) == release

    @staticmethod
    def network(guest):
        """What an administrator has set up on the cards."""
        links = {}
        for name, link in field_tools.interfaces(guest).items():
            details = link["linkinfo"]
            links[name] = {key: link.get(key) for key in ("mtu", "operstate", "master", "link")}
            links[name] |= {"details": details["info_data"], "addresses": addresses_of(link)}
        routes = guest.run("ip route show table all").splitlines()
        by_sysfs = guest.run("echo /sys/class/net/*/parent")
        return links, sorted(line for line in routes if "table local" not in line), by_sysfs

    @pytest.mark.parametrize("running", ["vendor", "inbox"])
    def test_a_lost_build_is_made_again(self, service, guest, attempts, running):
        vendor_driver.forget(guest, NEW_RELEASE)
        vendor_driver.remove_build(guest, OLD_RELEASE)
        if running == "inbox":
            # Debian's mlx5_core finds no registers, and gives the cards up.
            guest.reset()
            guest.load_stack()
            guest.start_switch_manager()
        config = self.config("rebuild-dkms")
        guest.configure(**config)
        if running == "vendor":
            # A reload would lose the driver that still runs.
            verdict = json.loads(guest.output(f"ibmedic {PATIENT} check --format=json", 1))
            [finding] = verdict["findings"]
            assert finding["check"] == "driver_stale" and "rebuild" in finding["advice"].lower()
            assert "Reload the driver or reboot" not in finding["advice"]

        service.start(config)
        [entry] = attempts("rebuild-dkms")
        assert entry["result"] == "healed"
        self.assert_release(guest, OLD_RELEASE)
        guest.wait_for_active_ports()
        service.wait_for_findings()

    def test_three_reloads_are_no_flapping_link(self, service, guest, attempts):
        service.start(self.config("reload-driver"), interval="1s")
        try:
            for count, release in enumerate([NEW_RELEASE, OLD_RELEASE, NEW_RELEASE], 1):
                vendor_driver.overwrite_modules(guest, release)
                journal = attempts("reload-driver", count)
                assert [entry["result"] for entry in journal] == ["healed"] * count
                assert vendor_driver.loaded_release(guest) == release
                guest.bring_ipoib_up()
            service.wait_for_findings()
        finally:
            service.stop()
            vendor_driver.overwrite_modules(guest, OLD_RELEASE)

    def test_a_process_that_takes_the_card_never_loses_it(self, guest):
        guest.configure(**self.config("reload-driver"))
        taker = Taker(guest)
        try:
            assert taker.during_pass(before="modinfo") == "the hook finds it"
            began = time.monotonic()
            assert taker.during_pass(before="rmmod") == "it cannot open the card"
            length, dice = time.monotonic() - began, random.Random(15)
            moments = [dice.uniform(0, length) for _ in range(50 if FULL else 0)]
            print(f"Passes of {length:.0f} s:", Counter(map(taker.during_pass, moments)))
            assert taker.loses_its_card_to_rmmod()
        finally:
            vendor_driver.overwrite_modules(guest, OLD_RELEASE)

    def test_a_build_that_fails_leaves_the_old_driver_working(self, service, guest, attempts):
        vendor_driver.add(guest, NEW_RELEASE, vendor_driver.FAIL)
        before = field_tools.interfaces(guest)
        config = self.config("rebuild-dkms", version=NEW_RELEASE)
        config["healing"]["max_attempts"] = 1
        service.start(config)
        [entry] = attempts("rebuild-dkms")
        assert entry["result"] == "failed" and "DKMS cannot build" in entry["detail"]
        self.assert_release(guest, OLD_RELEASE)
        # An interface that had been made anew would have another index.
        for name, link in field_tools.interfaces(guest).items():
            assert (link["ifindex"], link["operstate"]) == (before[name]["ifindex"], "UP")
        service.wait_for_findings("driver_drift driver")
        until(lambda: assert_works_in_full(service.scrape()))

    @pytest.mark.parametrize(
        "build",
        [pytest.param(vendor_driver.COPY, id="copies")]
        + [pytest.param(vendor_driver.COMPILE, id="really_compiles")] * FULL,
    )
    def test_drift_is_repaired_once_the_card_is_free(
        self, service, guest, prometheus, attempts, build
    ):
        def assert_waiting(metrics):
            assert metrics.each("ibmedic_healing_blocked", "reason") == {"busy": 1}
            assert metrics("ibmedic_finding", check="driver_drift")
            assert metrics("ib_driver_info", flavor="vendor", version=OLD_RELEASE)
            assert metrics("ibmedic_healing_attempts_total") == 0

        def assert_repaired(metrics):
            assert metrics("ib_driver_info", flavor="vendor", version=NEW_RELEASE)
            assert metrics.each("ib_port_state_id", "device") == dict.fromkeys(DEVICES, 4)
            assert metrics("ibmedic_node_status") == 0
            assert_works_in_full(metrics)

        def assert_network_is_back():
            assert self.network(guest) == network

        guest.run(SET_UP_IPOIB)
        until(lambda: assert_ipoib_carries_traffic(guest))
        network = self.network(guest)
        vendor_driver.add(guest, NEW_RELEASE, build)
        guest.run(
            """ibv_asyncwatch -d mlx5_1 >/dev/null &
            echo $! >/tmp/job
            until rdma resource show mlx5_1 | grep 'ctx 1'; do kill -0 $!; done"""
        )
        try:
            service.start(self.config("rebuild-dkms", version=NEW_RELEASE))
            prometheus.wait_for(assert_waiting)
            assert "ibv_asyncwatch" in service.log()
            process = guest.run("systemctl show -P MainPID ibmedic")
        finally:
            guest.run("kill $(</tmp/job)")

        [entry] = attempts("rebuild-dkms")
        assert entry["result"] == "healed"
        self.assert_release(guest, NEW_RELEASE)
        until(assert_network_is_back)
        until(lambda: assert_ipoib_carries_traffic(guest))
        prometheus.wait_for(assert_repaired)
        assert guest.run("systemctl show -P MainPID ibmedic") == process


class TestJobs:
    """It comes last, since it leaves Slurm running and then reboots the guest."""

    @pytest.fixture(scope="class")
    def jobs(self, service):
        """The id of a job of the real Slurm on each of two cards, by the version of its cgroups."""
        guest = service.guest
        start_fabric(service, opensm=False)
        slurm = GuestSlurm(guest)
        # Only a scrape makes it look.
        service.start(settings(), interval="1h", lasting=True)
        jobs = {}
        try:
            for node, device in [("v2", "mlx5_1"), ("v1", "mlx5_2")]:
                slurm.start_node(node)
                jobs[node] = slurm.submit(node, f"exec ibv_asyncwatch -d {device}")
                guest.run(
                    f"""until rdma resource show ctx dev {device} | grep -q asyncwatch; do
                      if grep 'fatal\\|DRAIN' /tmp/slurm*.log; then exit 1; fi
                      ((SECONDS < 240)); sleep 1
                    done"""
                )
        except AssertionError:
            print(slurm.log())
            raise
        return jobs

    @staticmethod
    def wait_for_holders(service, expected):
        def check():
            metrics = service.scrape()
            found = [labels for labels, _ in metrics.find("ib_device_workload_info")]
            assert {(each["device"], each["kind"], each["workload"]) for each in found} == expected
            assert metrics.find("ib_device_workloads")

        until(check)

    def test_holders_are_as_slurm_and_rdma_say(self, service, guest, jobs):
        owners = dict(re.findall(r"dev (\w+) .*?pid (\d+)", guest.run("rdma resource show ctx")))
        for device, path in [
            ("mlx5_1", rf"0::/system.slice/\w*slurmstepd.scope/job_{jobs['v2']}/step_batch/user/"),
            ("mlx5_2", rf":freezer:/slurm\w*/uid_{USER}/job_{jobs['v1']}/step_batch"),
        ]:
            said = guest.run(f"cd /proc/{owners[device]}; cat cgroup; grep Uid status")
            assert re.search(path, said) and f"Uid:\t{USER}" in said, said
        expected = {("mlx5_1", "slurm", jobs["v2"]), ("mlx5_2", "slurm", jobs["v1"])}
        self.wait_for_holders(service, expected)
        # The collector takes three references to ib_uverbs for one context's, and searches for others.
        said = guest.run("cd /sys/module/ib_uverbs; cat refcnt; ls holders").split()
        assert int(said[0]) - len(said[1:]) == 3 * len(owners)

        # Netlink knows nothing of a node that is open without a context. Only a reader can see it.
        guest.run(
            f"""node=$(ls /sys/class/infiniband/mlx5_2/device/infiniband_verbs)
            setpriv --reuid={USER} sleep 600 </dev/infiniband/$node &
            echo $! >/tmp/holder"""
        )
        self.wait_for_holders(service, expected | {("mlx5_2", "process", "sleep")})
        assert f"shared: {jobs['v1']}, sleep" in guest.run(f"ibmedic {PATIENT} status")
        guest.run("kill $(</tmp/holder)")
        self.wait_for_holders(service, expected)

        said = guest.run("grep Cap /proc/$(systemctl show -P MainPID ibmedic)/status")
        rights = {kind: int(bits, 16) for kind, bits in re.findall(r"Cap(\w+):\t(\w+)", said)}
        kept = 1 << 2 | 1 << 34  # CAP_DAC_READ_SEARCH and CAP_SYSLOG
        assert rights == {"Inh": 0, "Prm": kept, "Eff": kept, "Bnd": kept, "Amb": 0}

    def test_a_job_learns_after_a_reboot_that_its_cable_was_pulled(
        self, service, guest, prometheus, jobs
    ):
        def assert_job_and_switch_are_known():
            metrics = service.scrape()
            assert metrics("ib_device_workload_info", device="mlx5_1", workload=jobs["v2"])
            assert metrics("ib_port_peer_info", device="mlx5_1")

        def events(job):
            said = guest.run(f"ibmedic events --workload {job} --format json 2>/tmp/errors")
            return json.loads(said)["events"]

        with prometheus.paused():
            until(assert_job_and_switch_are_known)
            pulled_at = int(guest.run("date +%s"))
            guest.control(1, cable=0)
            guest.control(1, cable=1)
            guest.wait_for_active_ports()
            back_at = int(guest.run("date +%s"))
            assert service.scrape()("ib_port_state_id", device="mlx5_1") == 4
            assert "alice" not in service.log()
            assert_kernel_is_content(guest)
            guest.reboot()
            vendor_driver.install_without_dkms(guest, OLD_RELEASE)
            guest.load_stack()
            service.resume_after_reboot()

        [down] = [event for event in events(jobs["v2"]) if event["kind"] == "link_down"]
        earliest, latest = (
            datetime.fromisoformat(down[key]).timestamp() for key in ("after", "time")
        )
        assert earliest <= pulled_at <= back_at <= latest < back_at + guest.patience
        assert (down["subject"], down["workloads"]) == ("mlx5_1:1", [jobs["v2"]])
        assert "leaf1 port 2" in down["message"]
        assert [event["kind"] for event in events(jobs["v1"])] == ["reboot"]
        said = guest.run(
            f"ibmedic events --workload {jobs['v2']}; ibmedic {PATIENT} ticket mlx5_1:1"
        )
        print(said)
        assert len(re.findall(rf"link_down +mlx5_1:1 .*leaf1 port 2.*{jobs['v2']}", said)) == 2
        assert re.search("Far end +leaf1 port 2", said)
