"""The built program on a real kernel, with rdma_rxe as its card."""

import json
from pathlib import Path

import pytest

from guest import ADD_DEVICE
from harness import eventually

PORT = {"device": "rxe0", "port": 1}
TRAFFIC = """
ibv_rc_pingpong -d rxe0 -g 1 -n 100 &
until ss -Htln | grep -q 18515; do sleep 0.1; done
ibv_rc_pingpong -d rxe0 -g 1 -n 100 127.0.0.1
wait $!
"""
RXE = {"driver": {"module": "rdma_rxe"}}


def test_verbs_traffic_moves_the_counters_as_rdma_statistic_shows(guest):
    guest.serve()

    def both():
        [theirs] = json.loads(guest.run("rdma -j statistic show link rxe0/1"))
        del theirs["ifname"], theirs["port"]
        theirs.pop("ifindex", None)
        ours = guest.scrape()
        assert {name: ours(f"ib_port_hw_{name}_total", **PORT) for name in theirs} == theirs
        return theirs

    before = both()
    guest.run(TRAFFIC)
    after = both()
    assert after["rdma_sends"] - before["rdma_sends"] == 200
    assert after["sent_pkts"] - before["sent_pkts"] >= 800


def test_a_link_taken_down_shows(guest):
    guest.serve()
    downs = guest.scrape()("ib_port_hw_link_downed_total")
    guest.run("ip link set v1 down")
    eventually(lambda: guest.scrape()("ib_port_hw_link_downed_total") == downs + 1)
    metrics = guest.scrape()
    assert (metrics("ib_port_state_id"), metrics("ib_port_physical_state_id")) == (1, 2)
    guest.run("ip link set v1 up")
    eventually(lambda: guest.scrape()("ib_port_physical_state_id") == 5)


def test_a_device_removed_and_added_again_is_followed(guest):
    guest.serve()
    guest.run(TRAFFIC + "rdma link delete rxe0")
    metrics = guest.scrape()
    assert metrics("ib_devices") == 0 and not metrics.find("ib_port_state_id")
    guest.run(ADD_DEVICE + TRAFFIC)
    assert guest.scrape()("ib_port_hw_rdma_sends_total", **PORT) == 200
    # The device is made anew between two scrapes, so the server still holds the old one's files.
    guest.run("rdma link delete rxe0" + ADD_DEVICE)
    assert guest.scrape()("ib_port_hw_rdma_sends_total", **PORT) == 0
    guest.run("rdma dev set rxe0 name renamed")
    assert guest.scrape().each("ib_port_state_id", "device") == {"renamed": 4}
    guest.run("rdma link delete renamed")


def test_driver_drift_is_found_and_repaired(guest):
    reload = "rmmod rdma_rxe" + ADD_DEVICE
    guest.run(guest.install_script("2.0") + reload)
    guest.write(
        "/opt/reinstall",
        "#!/bin/bash -e\nPATH=/sbin:$PATH\n" + guest.install_script("2.0") + reload,
        "755",
    )
    remedy = {"name": "reinstall", "checks": ["driver_drift"], "command": ["/opt/reinstall"]}
    guest.configure(
        expect={"driver": {"version": "2.0"}},
        collectors=RXE,
        healing={"hold": "1s", "remedies": [remedy]},
    )
    guest.serve("--collect.interval=1s")
    assert guest.scrape()("ibmedic_check_status", check="driver_drift") == 0

    guest.run("ibmedic heal pause\n" + guest.install_script("1.0") + reload)
    eventually(lambda: guest.scrape()("ibmedic_finding", check="driver_drift"))
    assert guest.scrape().labels("ib_driver_info")["version"] == "1.0"
    guest.run("ibmedic heal resume")
    eventually(lambda: [entry["result"] for entry in guest.journal()] not in ([], ["running"]))

    [entry] = guest.journal()
    assert (entry["result"], entry["driver_before"], entry["driver_after"]) == (
        "healed",
        "vendor 1.0",
        "vendor 2.0",
    )
    assert guest.run("cat /sys/module/rdma_rxe/version") == "2.0\n"
    metrics = guest.scrape()
    assert metrics("ibmedic_check_status", check="driver_drift") == 0
    assert (metrics("ib_port_state_id", **PORT), metrics("ibmedic_healing_attempts_total")) == (
        4,
        1,
    )


ETHERNET = {"link_layers": ["Ethernet"]}


def test_a_link_flapped_between_two_scrapes_is_flapping(guest):
    guest.configure(expect=ETHERNET)
    guest.serve("--collect.interval=1h")
    assert guest.scrape()("ibmedic_node_status") == 0
    guest.run(
        """port=/sys/class/infiniband/rxe0/ports/1
        for flap in 1 2 3; do
          downs=$(<$port/hw_counters/link_downed)
          ip link set v1 down
          until (($(<$port/hw_counters/link_downed) > downs)); do sleep 0.1; done
          ip link set v1 up
          until grep -q ACTIVE $port/state && grep -qx up /sys/class/net/v0/operstate; do sleep 0.1; done
        done"""
    )
    assert guest.scrape().each("ibmedic_finding", "check", subject="rxe0:1") == {"link_flapping": 1}
    guest.run("ibmedic check --from=:10315", 2)
    guest.run("ibmedic capture /tmp/capture.gz; ibmedic ack rxe0:1; ibmedic check --from=:10315")
    assert "link_flapping" in guest.run("ibmedic check --replay=/tmp/capture.gz", 2)


def test_a_module_replaced_on_disk_and_not_reloaded_is_stale(guest):
    guest.configure(expect=ETHERNET)
    guest.run(guest.install_script("1.0") + "rmmod rdma_rxe" + ADD_DEVICE + "ibmedic check")
    guest.run(guest.install_script("2.0"))
    stale = " 1.0, but vendor 2.0 is on disk"
    headline = guest.output("ibmedic check", 1).splitlines()[0]
    assert "driver_stale" in headline and stale in headline
    guest.run("rmmod rdma_rxe" + ADD_DEVICE + "ibmedic check")


def test_the_kernels_own_lines_count_and_those_of_user_space_do_not(guest):
    guest.serve()
    text = "mlx5_core 0000:05:00.0: Fatal error 1 detected"
    guest.run(f"echo '<3>{text}' > /dev/kmsg")
    assert not guest.scrape().find("ib_kernel_events_total")
    guest.log_as_kernel(text)
    events = guest.scrape().find("ib_kernel_events_total")
    assert events == [({"pci_address": "0000:05:00.0", "event": "fatal_error"}, 1)]
    assert 'event="fatal_error"} 1' in guest.run("ibmedic metrics")


def closed_gates(guest, wrapper=""):
    """Returns the evidence of each gate that is not open, for a remedy that is wanted."""
    [finding] = [
        finding
        for finding in json.loads(guest.output(f"{wrapper} ibmedic heal explain --format=json"))[
            "findings"
        ]
        if finding["remedies"]
    ]
    gates = finding["remedies"][0]["gates"]
    return {gate["reason"]: gate["evidence"] for gate in gates if gate["state"] != "open"}


@pytest.fixture
def gated(guest):
    """A guest that wants a repair. `card` is a dummy interface whose folder names a card's driver."""
    guest.run(
        """for name in card other; do ip link add $name up type dummy; done
        ip address add 198.51.100.1/24 dev card
        ip address add 203.0.113.1/24 dev other
        mount -t tmpfs none /sys/class/net/card/
        mkdir /sys/class/net/card/device
        echo 1 >/sys/class/net/card/type
        ln -s mlx5_core /sys/class/net/card/device/driver"""
    )
    remedy = {"name": "mend", "checks": ["module_missing"], "command": ["/usr/bin/true"]}
    guest.configure(
        expect={"modules": ["absent"]},
        collectors=RXE,
        healing={"hold": "0s", "remedies": [remedy], "ignore_processes": ["monitor"]},
    )
    yield guest
    guest.run("umount /sys/class/net/card/; ip link delete card; ip link delete other")


def test_the_gates_see_every_routing_table_and_next_hop(gated):
    gated.run(
        """for index in {0..1999}; do
          echo route add 10.$((index / 250)).$((index % 250)).0/24 dev card table 7
        done | ip -batch -
        ip route add default dev other"""
    )
    assert closed_gates(gated) == {}
    for route, said in [
        ("route {} default dev card table 1000", "through card in table 1000;"),
        ("-6 route {} default dev card table 9", "through card in table 9;"),
        ("route {} default metric 5 nexthop dev other nexthop dev card", "through card;"),
    ]:
        gated.run("ip " + route.format("add"))
        assert said in closed_gates(gated)["default_route"]
        gated.run("ip " + route.format("delete"))


def test_the_gates_see_through_open_vswitch(gated):
    gated.write("/tmp/datapath.py", Path(__file__).with_name("datapath.py").read_text())
    gated.run(
        """modprobe openvswitch
        python3 -S /tmp/datapath.py br-ex card
        ip link set br-ex up
        ip route add default dev br-ex"""
    )
    try:
        assert "through br-ex;" in closed_gates(gated)["default_route"]
    finally:
        gated.run("ip route delete default dev br-ex")


def test_the_gates_see_nvme_over_tcp(gated):
    gated.run(
        """modprobe -a nvme_tcp nvmet_tcp
        mount -t configfs none /sys/kernel/config
        cd /sys/kernel/config/nvmet
        mkdir subsystems/disk ports/1
        echo 1 >subsystems/disk/attr_allow_any_host
        for setting in trtype=tcp adrfam=ipv4 traddr=0.0.0.0 trsvcid=4420; do
          echo ${setting#*=} >ports/1/addr_${setting%=*}
        done
        ln -s $PWD/subsystems/disk ports/1/subsystems/"""
    )
    for address, closed in [("203.0.113.1", []), ("198.51.100.1", ["network_mount"])]:
        gated.run(f"echo transport=tcp,traddr={address},trsvcid=4420,nqn=disk >/dev/nvme-fabrics")
        gates = closed_gates(gated)
        gated.run("echo 1 | tee /sys/class/nvme/*/delete_controller")
        assert list(gates) == closed
    assert "is reached over a card, through card" in gates["network_mount"]


def test_the_kernels_count_shows_a_job_that_hides_behind_a_daemon(gated):
    """The pass is in a PID namespace with the daemon, and the job is outside it."""
    gated.write(
        "/tmp/beside-daemon",
        """#!/bin/bash -e
        cp /usr/bin/ibv_rc_pingpong /tmp/monitor
        /tmp/monitor -d rxe0 -g 1 -p 18600 >/dev/null &
        until ss -Htln | grep -q 18600; do sleep 0.1; done
        "$@"
        """,
        "755",
    )
    wrapper = "unshare --pid --fork --mount-proc /tmp/beside-daemon"
    assert closed_gates(gated, wrapper) == {}
    gated.run(
        """ibv_rc_pingpong -d rxe0 -g 1 -n 1 >/dev/null &
        until ss -Htln | grep -q 18515; do sleep 0.1; done"""
    )
    gates = closed_gates(gated, wrapper)
    gated.run("ibv_rc_pingpong -d rxe0 -g 1 -n 1 127.0.0.1")
    assert gates == {"busy": "rxe0 is in use by a process that cannot be seen from here"}
