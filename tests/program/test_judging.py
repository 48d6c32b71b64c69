"""Nodes that other tools judge wrongly."""

import http.server
import json
import os
import shutil
import subprocess
import threading

import pytest

from harness import LIMIT, eventually
from hosts import azure, card, catalog
from hosts.catalog import RELEASE
from hosts.node import KERNEL, Node, status_text

H100 = "Standard_ND96isr_H100_v5"
NEW_KERNEL = "5.15.0-1090-generic"


@pytest.mark.parametrize("host", catalog.ALL, ids=lambda host: host.__name__)
def test_a_healthy_host_is_ok_with_no_config_and_against_its_baseline(ibmedic, host):
    host(ibmedic.root)
    assert ibmedic.findings() == []
    assert ibmedic.replayed()["status"] == "ok"
    ibmedic.config.write_text(ibmedic.run("baseline").stdout)
    verdict = ibmedic.check()
    assert (verdict["status"], verdict["findings"]) == ("ok", [])
    assert ibmedic.replayed() == verdict
    assert "SECRET" not in json.dumps(ibmedic.capture())


def test_a_baseline_describes_the_node_and_catches_one_that_differs(ibmedic, big_node):
    ibmedic.config.write_text(baseline := ibmedic.run("baseline").stdout)
    for line in ("ports: 8", "rate_gbps: 400", RELEASE, "interfaces: 8", "28.41.1000", "0xffff"):
        assert line in baseline
    big_node.cards[7].pull()
    big_node.driver.use("23.10-2.1.3.1")
    assert ibmedic.findings(fresh=True) == ["device_missing node", "driver_drift driver"]


@pytest.mark.parametrize("name", ["mlx5_0", "mlx5_an0"])
def test_accelerated_networking_is_not_the_fabric(ibmedic, name):
    node = catalog.azure_hb(ibmedic.root)
    node.cards[0].rename(name)
    ibmedic.configure(expect={"vm_size": "standard_hb120-64rs_v3"})
    node.cards[0].port.down()
    assert ibmedic.check()["notes"][0].startswith("The card is a virtual function")
    assert ibmedic.findings() == []
    node.cards[1].pull()
    assert ibmedic.findings() == ["device_missing 0102:00:00.0"]
    assert ibmedic.findings(fresh=True) == ["device_missing node"]


class TestEvidenceThatAPortShouldBeUp:
    def test_like_cards(self, ibmedic):
        node = catalog.bare_metal(ibmedic.root)
        for added in node.cards[:5]:
            added.port.down()
        assert ibmedic.findings() == [f"port_down mlx5_{index}:1" for index in range(5)]

    def test_one_second_port_in_use_does_not_make_the_others_faults(self, ibmedic):
        node = catalog.bare_metal(ibmedic.root)
        node.cards[0].ports[1].up()
        assert ibmedic.findings("--no-collector.ipoib") == []
        for added in node.cards[:7]:
            added.ports[1].up()
        assert ibmedic.findings("--no-collector.ipoib") == ["port_down mlx5_7:2"]

    def test_a_card_with_a_function_for_each_port(self, ibmedic):
        node = Node(ibmedic.root)
        for slot in range(2):
            first = node.add_card(f"mlx5_{2 * slot}", card.CX6)
            node.add_card(f"mlx5_{2 * slot + 1}", card.CX6, beside=first).port.down()
        assert ibmedic.findings() == []
        node.cards[2].port.down()
        assert ibmedic.findings(fresh=True) == ["port_down mlx5_2:1"]

    def test_its_history_even_across_a_reboot_and_a_rename(self, ibmedic):
        node = catalog.home_lab(ibmedic.root)
        node.cards[0].ports[1].up()
        assert ibmedic.findings() == []
        node.boot()
        node.cards[0].rename("ibp17s0")
        node.cards[0].ports[1].down()
        assert ibmedic.findings() == ["port_down ibp17s0:2"]
        assert ibmedic.findings(fresh=True) == []

    def test_not_the_history_of_the_card_that_was_there_before(self, ibmedic):
        node = catalog.home_lab(ibmedic.root)
        node.cards[0].ports[1].up()
        ibmedic.check()
        node.cards[0].ports[1].down()
        node.write(f"{node.cards[0].path}/node_guid", "0002:c903:00ff:0001")
        assert ibmedic.findings() == []

    def test_no_port_up_at_all(self, ibmedic, node):
        node.cards[0].port.down()
        assert ibmedic.findings() == ["port_down mlx5_0:1"]

    def test_the_expectation(self, ibmedic):
        catalog.home_lab(ibmedic.root)
        ibmedic.configure(expect={"ports": 2})
        assert ibmedic.findings() == ["port_down mlx4_0:2"]
        ibmedic.configure(expect={"ports": 3})
        assert ibmedic.findings() == ["device_missing node", "port_down mlx4_0:2"]

    def test_spares_are_not_blamed_for_a_missing_card(self, ibmedic):
        catalog.bare_metal(ibmedic.root).cards[2].pull()
        ibmedic.configure(expect={"ports": 8, "ipoib": {"interfaces": 8}})
        assert ibmedic.findings() == ["device_missing node"]

    def test_an_expectation_that_is_met_forgives_the_rest(self, ibmedic, big_node):
        big_node.cards[2].port.down()
        ibmedic.configure(expect={"ports": 7})
        assert ibmedic.findings() == []


def test_a_port_that_is_down_has_no_other_finding(ibmedic, big_node):
    ibmedic.config.write_text(ibmedic.run("baseline").stdout)
    big_node.cards[2].port.down()
    big_node.cards[2].port.count(link_downed=1, symbol_error=65535)
    big_node.write("/sys/class/net/ib2/operstate", "down")
    assert ibmedic.findings() == ["port_down mlx5_2:1"]


@pytest.mark.parametrize("expect", [{"ports": 1}, {"link_layers": ["InfiniBand"]}])
def test_a_connectx3_in_ethernet_mode(ibmedic, expect):
    Node(ibmedic.root, "mlx4").add_card("mlx4_0", card.CX3, 2, "Ethernet")
    assert ibmedic.findings() == []
    ibmedic.configure(expect=expect)
    [finding] = ibmedic.check()["findings"]
    assert finding["check"] == "wrong_link_layer" and "LINK_TYPE_P1=1" in finding["advice"]


def test_roce_ports_beside_infiniband_are_judged_only_on_request(ibmedic, node):
    for index in (1, 2):
        port = node.add_card(f"mlx5_{index}", card.CX6_DX, link_layer="Ethernet").port
    port.down()
    assert ibmedic.findings() == []
    ibmedic.configure(expect={"link_layers": ["InfiniBand", "Ethernet"]})
    assert ibmedic.findings() == ["port_down mlx5_2:1"]


@pytest.mark.parametrize("rate", ["40 Gb/sec (4X QDR)", "100 Gb/sec (2X HDR)"])
def test_a_slow_link_needs_a_reason_to_be_faster(ibmedic, node, rate):
    node.cards[0].port.set(rate=rate)
    assert ibmedic.findings() == []
    ibmedic.configure(expect={"rate_gbps": 25})
    assert ibmedic.findings() == []
    ibmedic.configure(expect={"rate_gbps": 200})
    assert ibmedic.findings() == ["link_degraded mlx5_0:1"]


def test_like_ports_say_how_fast_a_link_should_be(ibmedic, big_node):
    big_node.cards[5].port.set(rate="200 Gb/sec (4X HDR)")
    [finding] = ibmedic.check()["findings"]
    assert finding["expected"] == "400 Gb/s (like ports run at that rate)"
    ibmedic.run("ack", "mlx5_5:1")
    assert ibmedic.findings() == []
    big_node.cards[5].port.set(rate="100 Gb/sec (2X HDR)")
    assert ibmedic.findings() == ["link_degraded mlx5_5:1"]


def test_old_counts_raise_nothing_and_a_stopped_counter_is_blindness(ibmedic, node):
    port = node.cards[0].port
    port.count(link_downed=254, excessive_buffer_overrun_errors=14, symbol_error=60000)
    first = ibmedic.check()
    assert (first["status"], first["checks"]["link_errors"]) == ("ok", "unknown")
    assert ibmedic.check()["checks"]["link_errors"] == "ok"

    port.count(link_downed=1, excessive_buffer_overrun_errors=1)
    verdict = ibmedic.check(fresh=True)
    [finding] = verdict["findings"]
    assert finding["observed"] == "link_downed 255, excessive_buffer_overrun_errors 15"
    assert (verdict["status"], verdict["checks"]["link_errors"]) == ("warning", "unknown")
    assert len(ibmedic.metrics().find("ib_port_errors_saturated")) == 2


def test_a_counter_reset_and_a_driver_reload_raise_nothing(ibmedic, node):
    added = node.cards[0]
    added.port.count(link_downed=200, symbol_error=5000)
    ibmedic.check()
    for _ in range(4):
        added.unregister()
        assert ibmedic.findings() == ["device_unbound 0000:11:00.0"]
        added.register()
        added.port.count(link_downed=1)
        assert ibmedic.findings() == []


def test_flaps_between_scrapes_count_clear_and_fire_again(ibmedic, node):
    node.remove(f"{node.cards[0].port.path}/counters/link_downed")  # so the carrier counts
    ibmedic.configure(checks={"link_flapping": {"clear_after": "200ms"}})
    # The scrape that first sees a flap reports it, however short the time until it clears.
    server = ibmedic.serve("--collect.interval=1h")

    def flapping():
        return server.scrape()("ibmedic_finding", check="link_flapping")

    assert not flapping()
    node.add("/sys/class/net/ib0/carrier_changes", 6)
    assert flapping()
    eventually(lambda: not flapping())
    node.add("/sys/class/net/ib0/carrier_changes", 2)
    assert flapping()


def test_carrier_changes_are_no_flaps_while_link_downed_stands_still(ibmedic, node):
    ibmedic.check()
    node.add("/sys/class/net/ib0/carrier_changes", 6)
    assert ibmedic.findings() == []


def test_a_bond_is_not_taken_for_the_port_of_its_active_member(ibmedic):
    node = Node(ibmedic.root)
    port = node.add_card("mlx5_0", card.CX7_VF).port
    member = node.add_ipoib("ib0", port)
    node.write_all(member, mode="connected", **{"bonding_slave/state": "active"})
    bond = node.add_ipoib("bond0", port, "10.1.0.4/16")
    node.remove(f"{bond}/mode")
    node.write(f"{bond}/bonding/slaves", "ib0")
    ibmedic.configure(expect={"ipoib": {"mode": "connected", "address": True}})
    assert ibmedic.findings() == []
    node.add(f"{bond}/carrier_changes", 6)
    assert ibmedic.findings() == []
    node.add(f"{member}/carrier_changes", 6)
    assert ibmedic.findings() == ["link_flapping mlx5_0:1"]


@pytest.mark.parametrize("switch", [None, "/sys/devices/pci0000:00/0000:00:03.1/0000:01:00.0"])
def test_a_fatal_pcie_error_that_only_the_root_port_counts_is_seen(ibmedic, switch):
    node = Node(ibmedic.root)
    added = node.add_card("mlx5_0", card.CX7, under=switch)
    root_port = os.path.dirname(switch) if switch else added.bridge_path
    node.write(f"{root_port}/aer_rootport_total_err_fatal", 0)
    assert ibmedic.findings() == []

    node.write(f"{root_port}/aer_rootport_total_err_fatal", 1)
    [finding] = ibmedic.check()["findings"]
    assert finding["observed"] == f"1 fatal below {os.path.basename(root_port)}"
    assert ("shares with other devices" in finding["message"]) == bool(switch)
    assert ibmedic.metrics()("ib_pcie_errors_total", severity="fatal") == (0 if switch else 1)

    added.set_pcie_errors(fatal=1)  # where the card has counted it too, it is one error
    [finding] = ibmedic.check(fresh=True)["findings"]
    assert finding["observed"] == f"1 fatal at {added.address}"
    assert ibmedic.metrics()("ib_pcie_errors_total", severity="fatal") == 1


def test_serve_and_one_shot_commands_share_one_history(ibmedic, node):
    port = node.cards[0].port
    server = ibmedic.serve()
    for change in (port.up, port.down) * 3 + (port.up,):
        change()
        server.scrape()
    assert ibmedic.findings() == ["link_flapping mlx5_0:1"]
    assert server.stop() == 0
    server = ibmedic.serve()
    assert server.scrape()("ibmedic_finding", check="link_flapping")
    ibmedic.run("ack", "mlx5_0:1")
    assert not server.scrape().find("ibmedic_finding")


def test_commands_at_once_count_each_flap_once(ibmedic, node):
    ibmedic.configure(checks={"link_flapping": {"flaps": 1}})
    ibmedic.check()
    node.cards[0].port.count(link_downed=2)
    runs = [subprocess.Popen(ibmedic.command("check"), stdout=subprocess.DEVNULL) for _ in range(8)]
    assert [run.wait() for run in runs] == [2] * 8
    assert ibmedic.check()["findings"][0]["observed"] == "down 2 times within 1h"


def test_a_virtual_function_is_judged_by_what_it_can_see(ibmedic):
    node = catalog.azure_h100(ibmedic.root)
    ibmedic.check()
    node.cards[0].port.count(link_downed=0, local_ack_timeout_err=600)
    node.add("/sys/class/net/ib1/carrier_changes", 6)
    node.cards[2].port.count(VL15_dropped=65535)
    assert ibmedic.findings() == [
        "link_flapping mlx5_ib1:1",
        "link_errors mlx5_ib0:1",
        "counter_saturated mlx5_ib2:1 info",
    ]
    assert "may never move" in ibmedic.run("status").stdout


def test_a_physical_card_is_not_judged_by_what_jobs_do(ibmedic, node):
    ibmedic.check()
    node.cards[0].port.count(local_ack_timeout_err=100_000, rnr_nak_retry_err=100_000)
    assert ibmedic.findings() == []


def test_a_hosts_virtual_functions_and_passed_through_cards_are_not_judged(ibmedic, node):
    lent = node.add_card("mlx5_1", card.CX7_VF)
    node.link(f"{lent.pci_path}/physfn", node.cards[0].pci_path)
    lent.port.down()
    passed = node.add_card("mlx5_2", card.CX7)
    passed.unregister()
    node.link(f"{passed.pci_path}/driver", "/sys/bus/pci/drivers/vfio-pci")
    assert ibmedic.findings() == []


def test_a_card_that_cannot_be_identified_is_neither_gone_nor_healthy(ibmedic, big_node):
    ibmedic.check()
    unknown = big_node.cards[3]
    big_node.write(f"{unknown.pci_path}/class", "garbage")
    metrics = ibmedic.metrics()
    assert len(metrics.find("ib_card_info")) == len(big_node.cards) - 1
    assert metrics("ibmedic_scrape_collector_success", collector="pci") == 0
    assert ibmedic.check()["status"] == "ok"

    unknown.unregister()
    verdict = ibmedic.check()
    assert (verdict["status"], verdict["findings"]) == ("unknown", [])


def test_a_link_above_a_pcie_switch(ibmedic):
    node = Node(ibmedic.root)
    upper = "/sys/devices/pci0000:00/0000:00:03.1/0000:01:00.0"
    for index in range(2):
        node.add_card(f"mlx5_{index}", card.CX7, under=upper)
    for path in (upper, os.path.dirname(upper)):
        link = {"max_link_speed": "32.0 GT/s PCIe", "max_link_width": 16, "current_link_width": 16}
        node.write_all(path, current_link_speed="8.0 GT/s PCIe", **link)
    [finding] = ibmedic.check()["findings"]
    assert "at 0000:01:00.0, above mlx5_0 runs at 8 GT/s x16" in finding["message"]


@pytest.mark.parametrize("detected", [False, True])
def test_a_driver_from_a_container_is_not_judged_on_disk(ibmedic, node, detected):
    node.driver.install(None)
    node.driver.install(None, NEW_KERNEL)
    assert ibmedic.findings() == ["driver_stale driver", "driver_next_boot driver"]
    if detected:
        node.write("/run/mellanox/drivers/.driver-ready", "")
    else:
        ibmedic.configure(expect={"driver": {"owner": "external"}})
    assert not {"driver_stale", "driver_next_boot", "driver_missing"} & {*ibmedic.check()["checks"]}


GRUB_MENU = f"""if [ "${{next_entry}}" ] ; then
   set default="${{next_entry}}"
else
   set default="%s"
fi
password_pbkdf2 root SECRET
function load_video {{
  insmod all_video
}}
menuentry 'Debian' --class os $menuentry_id_option 'simple' {{
\tlinux\t/boot/vmlinuz-{NEW_KERNEL} root=/dev/sda1 key=SECRET
}}
submenu 'Advanced options' $menuentry_id_option 'advanced' {{
\tmenuentry 'New' $menuentry_id_option 'new' {{
\t\tlinux /boot/vmlinuz-{NEW_KERNEL}
\t}}
\tmenuentry 'Old one' $menuentry_id_option 'old' {{
\t\tlinux /boot/vmlinuz-{KERNEL}
\t}}
}}"""


@pytest.mark.parametrize(
    "default, environment, kernel",
    [
        ("0", "", NEW_KERNEL),
        ("1>1", "", KERNEL),
        ("Advanced options>Old one", "", KERNEL),
        ("${saved_entry}", "saved_entry=advanced>old", KERNEL),
        ("${saved_entry}", "saved_entry=", NEW_KERNEL),
        ("0", "saved_entry=advanced>old", NEW_KERNEL),
        ("1>1", "next_entry=advanced>new", NEW_KERNEL),
        ("${saved_entry}", "saved_entry=5f0c-pinned", KERNEL),
    ],
)
def test_the_next_kernel_is_the_one_that_grub_will_boot(
    ibmedic, node, default, environment, kernel
):
    node.driver.install(None, NEW_KERNEL)
    node.write("/boot/grub/grub.cfg", GRUB_MENU % default)
    node.write("/boot/grub/grubenv", f"# GRUB Environment Block\n{environment}\n####")
    node.write(
        "/boot/loader/entries/5f0c-pinned.conf", f"title x\nversion {KERNEL}\noptions SECRET"
    )
    assert ibmedic.metrics().labels("ib_next_kernel_info")["kernel"] == kernel
    assert ibmedic.findings() == ["driver_next_boot driver"] * (kernel == NEW_KERNEL)
    assert "SECRET" not in json.dumps(ibmedic.capture())


def test_weak_updates_are_built_for_another_kernel_on_purpose(ibmedic, node):
    node.driver.install(RELEASE, built_for="5.15.0-1000-generic")
    assert ibmedic.findings() == ["driver_kernel_mismatch driver"]
    directory = node.path(f"/lib/modules/{KERNEL}")
    (directory / "updates").rename(directory / "weak-updates")
    index = directory / "modules.dep"
    index.write_text(index.read_text().replace("updates/", "weak-updates/"))
    assert ibmedic.findings() == []
    node.raw_link(f"/lib/modules/{KERNEL}/weak-updates/dkms/mlx5_core.ko", "/lib/modules/gone.ko")
    assert ibmedic.findings() == ["driver_missing driver"]


def test_a_network_direct_module_for_another_kernel(ibmedic):
    node = catalog.network_direct(ibmedic.root)
    node.remove("/sys/module/hv_network_direct")
    node.remove("/sys/class/infiniband/mlx4_0")
    node.driver.install(None, NEW_KERNEL)
    node.write("/proc/sys/kernel/osrelease", NEW_KERNEL)
    assert ibmedic.findings() == ["driver_kernel_mismatch driver"]


def test_a_network_direct_vm_has_no_rate_to_judge(ibmedic):
    catalog.network_direct(ibmedic.root)
    ibmedic.configure(expect={"vm_size": "Standard_H16mr", "ports": 1, "rate_gbps": 56})
    assert ibmedic.findings() == []


@pytest.mark.parametrize(
    "record, flaw",
    [
        (azure.dat_record("ib0"), "it names ib0, and the RDMA address is 172.16.1.23"),
        (azure.dat_record("172.16.9.9"), "it names 172.16.9.9"),
        (azure.dat_record("eth1"), None),
        (azure.dat_record("ND0_172.16.0.0/16"), None),
        (azure.dat_record("ND0_172.17.0.0/16"), "no interface is on the network 172.17.0.0/16"),
        (azure.dat_record(library="libnone.so"), "its library libnone.so does not exist"),
        (azure.dat_record(library="${LIBRARIES}/libdaplofa.so.2"), None),
        (azure.dat_record(library="%UNSET%/libdaplofa.so.2"), "%UNSET%"),
        (azure.dat_record("mlx4_0", "libdaploscm.so.2", 1), None),
        (azure.dat_record("mlx4_0", "libdaploscm.so.2", 2), "there is no port mlx4_0:2"),
        (azure.dat_record()[:-3], "it has 7 fields"),
        (azure.dat_record().replace(" default", " nondefault"), "not marked default"),
        (azure.dat_record()[:-1] + "\n" + azure.dat_record(), None),
        ("# " + azure.dat_record(), "no line has that name"),
    ],
)
def test_a_dapl_provider(ibmedic, monkeypatch, record, flaw):
    node = catalog.network_direct(ibmedic.root)
    node.write("/etc/dat.conf", record)
    node.write("/usr/lib64/libdaploscm.so.2", "")
    monkeypatch.setenv("LIBRARIES", "/usr/lib64")
    ibmedic.configure(expect={"dapl_provider": "ofa-v2-ib0"})
    verdict = ibmedic.check()
    assert verdict["status"] == ("warning" if flaw else "ok")
    assert not flaw or flaw in verdict["findings"][0]["observed"]


@pytest.mark.parametrize("line", ["# OS.EnableRDMA=y", "OS.EnableRDMA=yes"])
def test_the_agents_switch_is_read_as_the_agent_reads_it(ibmedic, line):
    catalog.network_direct(ibmedic.root).write(azure.AGENT_CONFIG, line)
    assert ibmedic.findings() == ["agent_rdma_disabled agent"]


def test_the_agent_need_not_set_up_what_nobody_expects(ibmedic):
    catalog.azure_hb(ibmedic.root).write(azure.AGENT_CONFIG, "OS.EnableRDMA=n")
    ibmedic.config.write_text(ibmedic.run("baseline").stdout)
    assert ibmedic.findings() == []


@pytest.mark.parametrize("content", [b"", status_text("error", 14).encode()[:90]])
def test_a_half_written_status_is_unknown_and_never_a_failure(ibmedic, node, content):
    node.write(node.add_extension() + "/status/0.status", content)
    verdict = ibmedic.check()
    assert (verdict["status"], verdict["checks"]["extension_failed"]) == ("ok", "unknown")
    ibmedic.configure(expect={"extension": "InfiniBandDriverLinux"})
    assert (ibmedic.check()["status"], ibmedic.findings()) == ("unknown", [])


def test_a_status_in_utf16_is_read(ibmedic, node):
    node.write(node.add_extension() + "/status/0.status", status_text("error", 14).encode("utf-16"))
    assert ibmedic.findings() == ["extension_failed InfiniBandDriverLinux"]


def test_a_modules_short_version_is_no_drift(ibmedic, node):
    node.driver.use("5.8-3.0.7.0")
    ibmedic.configure(expect={"driver": {"version": "5.8-3.0.7.0"}})
    assert ibmedic.findings() == []


def test_an_unreadable_state_is_unknown_and_not_healthy(ibmedic, node):
    node.cards[0].port.set(state="garbage")
    assert (ibmedic.check()["status"], ibmedic.findings()) == ("unknown", [])


def test_ports_that_are_still_coming_up_are_info_and_wait_waits_for_them(ibmedic, node):
    node.boot(seconds_ago=60)
    node.cards[0].port.down()
    assert (ibmedic.check()["status"], ibmedic.findings()) == ("ok", ["port_down mlx5_0:1 info"])
    ibmedic.run("check", "--wait=100ms", code=2)

    shutil.rmtree(ibmedic.state)
    waiting = ibmedic.start(ibmedic.command("check", "--wait"))
    eventually((ibmedic.state / "history.json").exists)  # it has seen the port down
    assert waiting.process.poll() is None
    node.cards[0].port.up()
    assert waiting.process.wait(LIMIT) == 0
    # This is more than info only if that process has seen the port up.
    node.cards[0].port.down()
    assert ibmedic.findings() == ["port_down mlx5_0:1"]


@pytest.mark.parametrize("file", ["/etc/machine-id", "/sys/class/dmi/id/product_uuid"])
def test_the_state_of_a_cloned_image_is_set_aside(ibmedic, big_node, file):
    big_node.write(file, "1" * 32)
    remedy = {"name": "r", "checks": ["driver_drift"], "command": [ibmedic.script("r", "exit 194")]}
    healing = {"mode": "enforce", "standalone": True, "remedies": [remedy]}
    ibmedic.configure(expect={"driver": {"version": "99.1"}}, healing=healing)
    ibmedic.run("heal", code=1)
    big_node.cards[7].pull()
    found = ["device_missing 0000:18:00.0", "driver_drift driver", "reboot_required node"]
    assert ibmedic.findings() == found

    big_node.write(file, "2" * 32)
    assert ibmedic.findings() == ["driver_drift driver"]
    ibmedic.run("heal", code=1)
    assert [entry["attempt"] for entry in ibmedic.journal()] == [1]
    set_aside = [file.name.split(".")[0] for file in ibmedic.state.glob("*set-aside*")]
    assert sorted(set_aside) == ["history", "journal", "timeline"]


def test_damaged_history_is_set_aside_and_a_newer_one_is_left_alone(ibmedic, node):
    ibmedic.check()
    stored = ibmedic.state / "history.json"
    stored.write_text(stored.read_text()[:200])
    assert "history.json" in ibmedic.run("check").stderr
    assert json.loads(stored.read_text())["version"] == 1
    stored.write_text('{"version": 2}')
    assert any("newer ibmedic" in note for note in ibmedic.check()["notes"])
    assert stored.read_text() == '{"version": 2}'


def test_everything_else_works_without_a_state_directory(ibmedic, node):
    ibmedic.state.write_text("a file is in the way")
    assert any("history is not stored" in note for note in ibmedic.check()["notes"])
    ibmedic.run("ack", "mlx5_0:1", code=1)
    server = ibmedic.serve()
    assert server.scrape()("ibmedic_history_stored") == 0
    node.cards[0].port.count(link_downed=3)
    assert server.scrape()("ibmedic_finding", check="link_flapping")


class TestVmSizes:
    def test_an_unknown_one_is_said_and_the_generic_checks_run(self, ibmedic, big_node):
        ibmedic.configure(expect={"vm_size": "Standard_ND999_v9"})
        big_node.cards[0].port.down()
        assert ibmedic.findings() == ["port_down mlx5_0:1"]
        assert "Standard_ND999_v9 is unknown" in ibmedic.run("check", code=2).stdout

    def test_an_operator_can_add_one(self, ibmedic, node):
        sizes = {"Standard_ND999_v9": {"ports": 1, "rate_gbps": 800}}
        ibmedic.configure(expect={"vm_size": "ND999-64_v9"}, vm_sizes=sizes)
        [finding] = ibmedic.check()["findings"]
        assert finding["expected"] == "800 Gb/s (the VM size ND999-64_v9)"

    @pytest.fixture
    def service(self):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                server.requests.append((self.path, self.headers["Metadata"]))
                self.send_response(server.status)
                self.end_headers()
                self.wfile.write(server.body.encode())

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        server.requests, server.status, server.body = [], 200, H100
        server.settings = {"address": f"127.0.0.1:{server.server_port}"}
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()

    def test_the_service_is_asked_only_when_switched_on_and_only_once(self, ibmedic, node, service):
        ibmedic.configure(collectors={"azure": {"metadata": service.settings}})
        assert (ibmedic.findings(), service.requests) == ([], [])

        ibmedic.configure(collectors={"azure": {"metadata": {"enabled": True, **service.settings}}})
        server = ibmedic.serve()
        for _ in range(3):
            assert server.scrape().labels("ib_vm_size_info") == {"size": H100, "known": "true"}
        leaf = "/metadata/instance/compute/vmSize?api-version=2021-02-01&format=text"
        assert service.requests == [(leaf, "true")]
        assert ibmedic.replayed()["findings"][0]["check"] == "device_missing"
        assert len(service.requests) == 2, "the capture asks, and its replay does not"

    @pytest.mark.parametrize("status, body", [(429, H100), (302, ""), (200, "<html>")])
    def test_a_bad_answer_is_unknown(self, ibmedic, node, service, status, body):
        service.status, service.body = status, body
        ibmedic.configure(collectors={"azure": {"metadata": {"enabled": True, **service.settings}}})
        assert (ibmedic.check()["status"], ibmedic.findings()) == ("unknown", [])
