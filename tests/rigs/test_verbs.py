"""libibverbs, RDMA netlink and `probe` on a real kernel, and that none of them pins the driver."""

import json

import pytest

import walkthrough
from guest import ADD_DEVICE
from harness import STATUSES, Metrics, eventually

START_JOB = """
ibv_rc_pingpong -d rxe0 -g 1 >/dev/null 2>&1 &
echo $! >/tmp/job
until ss -Htln | grep -q 18515; do sleep 0.1; done
"""
END_JOB = "kill $(</tmp/job); while ss -Htln | grep -q 18515; do sleep 0.1; done"

# Each host has a name, a network namespace for TCP, and a soft RoCE device on a bridge. This
# kernel's rdma_rxe works only in the first namespace, so the devices and their links are there.
ADD_HOSTS = """
modprobe -a bridge sch_tbf
ln -sfn /run /var/run
cd /proc/sys/net/ipv4/conf
echo 1 | tee all/accept_local all/arp_ignore >/dev/null
{
  echo link add name roce up type bridge
  echo link add name lan up type bridge
  for n in 1 2 3; do
    echo link add card$n type veth peer name switch$n
    echo link set switch$n master roce up
    echo link set card$n up
    echo address add 198.51.100.$n/24 dev card$n
    echo netns add gpu0$n
    echo link add lan$n type veth peer name eth0 netns gpu0$n
    echo link set lan$n master lan up
  done
} | ip -batch -
for n in 1 2 3; do
  printf 'link set lo up\nlink set eth0 up\naddress add 203.0.113.%s/24 dev eth0\n' $n |
    ip -netns gpu0$n -batch -
  echo 203.0.113.$n gpu0$n >>/etc/hosts
  rdma link add rxe$n type rxe netdev card$n
  until grep -q ACTIVE /sys/class/infiniband/rxe$n/ports/1/state; do sleep 0.1; done
done
"""
REMOVE_HOSTS = """
for n in 1 2 3; do rdma link delete rxe$n; done
{
  for n in 1 2 3; do printf 'link delete %s\n' card$n lan$n; echo netns delete gpu0$n; done
  printf 'link delete %s\n' roce lan
} | ip -batch -
echo 0 | tee /proc/sys/net/ipv4/conf/all/{accept_local,arp_ignore} >/dev/null
"""
# It takes the manual's `-S -f N -w HOSTS COMMAND`, and keeps each host's output and exit code.
PDSH = """#!/bin/bash
shift 5
for n in 1 2 3; do
  (
    nsenter --net=/run/netns/gpu0$n unshare --uts bash -c \
      "echo gpu0$n >/proc/sys/kernel/hostname; $* --device rxe$n --state.dir /tmp/state$n $MORE" \
      >/tmp/gpu0$n.out 2>>/tmp/log
    echo $? >/tmp/gpu0$n.code
  ) &
done
wait
"""


@pytest.fixture
def probe_hosts(guest):
    """Runs the manual's command on three hosts, and returns each one's verdict."""
    [line] = [x for x in walkthrough.commands("acceptance.md", "Accept a rack") if "probe" in x]
    guest.write("/sbin/pdsh", PDSH, "755")
    guest.write("/sbin/dshbak", "#!/bin/sh\ncat", "755")
    guest.run(ADD_HOSTS)

    def run(flags=""):
        guest.run(f"RACK='gpu[01-03]'; export MORE='--format=json {flags}'; {line}")
        verdicts = [json.loads(guest.run(f"cat /tmp/gpu0{n}.out")) for n in (1, 2, 3)]
        codes = guest.run("cat /tmp/gpu0?.code").split()
        assert [STATUSES[int(code)] for code in codes] == [each["status"] for each in verdicts]
        return verdicts

    yield run
    guest.run(REMOVE_HOSTS)


def test_probe_on_three_hosts_names_the_slowed_one_and_then_listens_no_more(guest, probe_hosts):
    guest.run("tc qdisc add dev card2 root tbf rate 2mbit burst 4kb limit 1mb")
    # A stall of the emulator can spoil one run's figures, or end a test.
    for _ in range(5):
        verdicts = probe_hosts()
        faults = [each for each in verdicts[0]["findings"] if each["severity"] != "info"]
        print(json.dumps(verdicts[0], indent=1))
        named = [(each["subject"], "Gb/s, where" in each["observed"]) for each in faults]
        if named == [("gpu02 rxe2:1", True)] and not any(each["unknown"] for each in verdicts):
            break
    else:
        pytest.fail("gpu02 is not named alone")
    assert verdicts[0] == verdicts[1] == verdicts[2]
    hosts = verdicts[0]["hosts"]
    assert [host["status"] for host in hosts] == ["ok", "warning", "ok"]
    assert hosts[1]["ports"][0]["gbps"] < 0.003
    assert "10316" not in guest.run("for n in 1 2 3; do ss -N gpu0$n -Htln; done")


def test_probe_passes_in_loopback_and_judges_its_pass_marks(guest):
    sent = "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts"
    before = int(guest.run(sent))
    verdict = json.loads(guest.output("ibmedic probe --format=json"))
    [port] = verdict["ports"]
    assert (verdict["status"], verdict["loopback"], port["subject"]) == ("ok", True, "rxe0:1")
    assert port["gbps"] > 0 and port["latency_microseconds"] > 0
    assert int(guest.run(sent)) - before > 4 * 128
    assert "does not cross the cable" in guest.run("ibmedic probe --device=rxe0:1")
    text = guest.run("ibmedic probe --min-gbps=1000 --max-latency-us=0.001", 1)
    assert "at least 1000 Gb/s" in text and "at most 0.001 us" in text
    assert "no device or port" in guest.run("ibmedic probe --device=mlx5_9", 3)


def test_probe_passes_between_two_processes(guest):
    guest.run(
        """ibmedic probe --listen=127.0.0.1:10316 --format=json >/tmp/listener &
        ibmedic probe --peer=127.0.0.1 --format=json >/tmp/peer
        wait $!"""
    )
    ends = [json.loads(guest.run(f"cat /tmp/{end}")) for end in ("listener", "peer")]
    assert [(end["status"], end["loopback"]) for end in ends] == [("ok", False)] * 2
    assert len({end["ports"][0]["latency_microseconds"] for end in ends}) == 1
    assert "cannot reach" in guest.run("ibmedic probe --peer=127.0.0.1 --wait=1s", 3)
    assert "no peer came" in guest.run("ibmedic probe --listen=127.0.0.1 --wait=1s", 3)


def test_probe_fails_clearly_on_a_down_port(guest):
    guest.run("ip link set v1 down; until rdma link | grep -q DOWN; do sleep 0.1; done")
    assert "RDMA does not work on rxe0:1: the port is DOWN" in guest.run("ibmedic probe", 2)


def test_another_processs_queue_pairs_are_seen_and_keep_probe_away(guest):
    guest.serve()
    idle = guest.scrape()
    assert idle.each("ib_device_queue_pairs", "module") == {"": 0, "ib_core": 1}
    guest.run(START_JOB)
    try:
        busy = guest.scrape()
        assert busy("ib_device_queue_pairs", owner="user") == 1
        assert busy("ib_device_memory_regions", owner="user") == 1
        [theirs] = json.loads(guest.run("rdma -j resource show rxe0"))
        del theirs["ifindex"], theirs["ifname"]
        assert busy.each("ib_device_resources", "resource") == theirs
        assert "in use by ibv_rc_pingpong" in guest.run("ibmedic probe", 3)
        among_hosts = "ibmedic probe --hosts 127.0.0.[1-2] --listen 127.0.0.1 --wait 10ms"
        assert "in use by ibv_rc_pingpong" in guest.run(among_hosts, 3)
        guest.run("ibmedic probe --force")
    finally:
        guest.run(END_JOB)
    eventually(lambda: guest.scrape()("ib_device_queue_pairs", owner="user") == 0)


def test_limits_and_mtus_equal_ibv_devinfos_and_netlinks_counters_the_files(guest):
    metrics = Metrics(guest.output("ibmedic metrics"))
    theirs = dict(
        line.split()[:2] for line in guest.run("ibv_devinfo -v | grep :.*[0-9]").splitlines()
    )
    limits = metrics.each("ib_device_limit", "limit")
    assert len(limits) == 10 and metrics.complaints() == ""
    assert limits == pytest.approx({name: int(theirs[f"{name}:"], 0) for name in limits}, rel=1e-15)
    assert metrics("ib_port_mtu_bytes") == int(theirs["active_mtu:"])
    assert metrics("ib_port_max_mtu_bytes") == int(theirs["max_mtu:"])
    assert metrics("ib_port_qkey_violations_total") == int(theirs["qkey_viol_cntr:"], 0)

    def hardware(flag):
        trace = "strace -f -y -o /tmp/trace -e read,pread64"
        series = Metrics(guest.output(f"{trace} ibmedic metrics {flag}")).series
        files = guest.run("grep -c hw_counters/sent_pkts /tmp/trace", None)
        return {key: series[key] for key in series if key[0].startswith("ib_port_hw_")}, int(files)

    (by_netlink, unread), (by_file, read) = hardware(""), hardware("--no-collector.rdma_netlink")
    assert by_netlink == by_file and len(by_file) > 10 and unread == 0 < read


def test_the_exporter_lets_the_whole_stack_unload_and_does_not_load_it_again(guest):
    guest.configure(collectors={"verbs": {"interval": "1s"}})
    guest.serve("--collect.interval=200ms")
    assert guest.scrape().find("ib_device_limit")
    guest.run("timeout 120 rdma link delete rxe0")  # it never returns while the device is held
    guest.run("rmmod rdma_rxe rdma_ucm rdma_cm iw_cm ib_cm ib_umad ib_uverbs ib_core")
    for _ in range(3):
        assert guest.scrape()("ib_devices") == 0
        # The second is an input: the verbs collector is due again after it.
        guest.run("sleep 1; ibmedic check; ibmedic metrics; ibmedic probe || [ $? = 3 ]")
    guest.run("[ ! -e /sys/module/ib_core ]")
    guest.run(ADD_DEVICE)
    eventually(
        lambda: (now := guest.scrape()).find("ib_device_limit") and now.find("ib_device_resources")
    )


def test_nothing_of_the_stack_is_opened_while_a_hook_runs(guest):
    wait = "#!/bin/bash\ntouch /tmp/began\nuntil [ -e /tmp/end ]; do sleep 0.2; done"
    guest.write("/opt/wait", wait, "755")
    remedy = {"name": "wait", "checks": ["module_missing"], "command": ["/opt/wait"]}
    guest.configure(
        expect={"modules": ["absent"]},
        collectors={"verbs": {"interval": "1s"}},
        healing={
            "hold": "0s",
            "verify_timeout": "0s",
            "remedies": [remedy],
        },
        boot_grace="0s",
    )
    guest.serve("--collect.interval=500ms")
    guest.run("until [ -e /tmp/began ]; do sleep 0.2; done")
    # Each second is an input: the verbs collector is due again after it.
    guest.run(
        """strace -f -o /tmp/trace -e openat,socket -p $(</tmp/server) 2>/tmp/tracer &
        until grep -qs attached /tmp/tracer; do sleep 0.1; done
        for round in 1 2 3; do sleep 1; busybox wget -qO /dev/null http://127.0.0.1:10315/metrics; done
        kill $!; wait $! || true"""
    )
    trace = guest.run("cat /tmp/trace")
    assert (
        "/sys/class/infiniband" in trace
        and "/dev/infiniband" not in trace
        and "NETLINK_RDMA" not in trace
    )
    assert guest.scrape()("ib_port_hw_sent_pkts_total") is not None
    assert "a repair is under way" in guest.run("ibmedic probe", 3)
    guest.run("touch /tmp/end")
    eventually(lambda: guest.journal()[0]["result"] != "running")
    eventually(lambda: guest.scrape().find("ib_device_resources"))


def test_without_the_libraries_the_rest_is_served_and_they_are_picked_up_later(guest):
    libraries = "$(realpath /usr/lib/*/libibumad.so.3 /usr/lib/*/libibverbs.so.1)"
    guest.configure(expect={"link_layers": ["Ethernet"]})
    guest.run(f"for file in {libraries}; do busybox mount --bind /dev/null $file; done")
    try:
        guest.serve("--collect.interval=1s")
        metrics = guest.scrape()
        assert metrics.each("ibmedic_library_loaded", "library") == {
            "libibumad": 0,
            "libibverbs": 0,
        }
        assert metrics("ib_port_state_id") == 4 and not metrics.find("ib_device_limit")
        for text in guest.run("ibmedic status"), guest.run("cat /tmp/log"):
            assert "libibumad cannot be loaded" in text and "libibverbs cannot be loaded" in text
        assert "libibverbs.so.1 is missing" in guest.run("ibmedic probe", 3)
    finally:
        guest.run(f"busybox umount {libraries}")
    eventually(lambda: guest.scrape().find("ib_device_limit"))
