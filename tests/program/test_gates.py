"""Each gate closes, says why, and opens again."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import eventually, tool
from hosts import card, catalog
from hosts.catalog import RELEASE
from repairs import REPAIR, blocked_by, configure, runs

NFS = "10.0.0.9:/home /home nfs4 rw,proto=tcp,addr={} 0 0"


def route(node, interface, network="00000000", mask="00000000"):
    node.append("/proc/1/net/route", f"{interface}\t{network}\t00000000\t0001\t0\t0\t0\t{mask}")


def ethernet_card(node, name="ens1"):
    added = node.add_card("mlx5_9", card.CX6_DX, link_layer="Ethernet")
    path = node.add_interface(name, 1, "0c:42:a1:00:00:01", added.pci_path)
    node.link(f"{path}/device", added.pci_path)
    return path


def stack(node, name, *lower):
    path = node.add_interface(name, 1, "0c:42:a1:00:00:01")
    for each in lower:
        node.link(f"{path}/lower_{each}", f"/sys/class/net/{each}")
    return path


def vlan_on_bond(node):
    ethernet_card(node)
    stack(node, "bond0", "eth0", "ens1")
    stack(node, "bond0.7", "bond0")


def accelerated_networking(node):
    ethernet_card(node, "enP1s1")
    node.link("/sys/class/net/eth0/lower_enP1s1", "/sys/class/net/enP1s1")
    node.raw_link("/sys/class/net/eth0/device/driver", "../../bus/vmbus/drivers/hv_netvsc")


def open_vswitch(node, *uplinks):
    ethernet_card(node)
    stack(node, "ovs-system", *uplinks)
    stack(node, "br-ex")
    route(node, "br-ex")


def nvme_over_tcp(address):
    return lambda node: node.write_all(
        "/sys/class/nvme/nvme1", transport="tcp", address=f"traddr={address},trsvcid=4420"
    )


def mount(line):
    return lambda node: node.append("/proc/1/mounts", line)


def file(path, text):
    return lambda node: node.write(path, text)


def process(name, holds):
    return lambda node: node.add_process(4711, name, holds)


def unreadable(path):
    """A folder where a file should be, or a link to itself."""
    return lambda node: node.raw_link(path, os.path.basename(path))


CLOSED = {
    "job": ("busy", process("train.py", "/dev/infiniband/uverbs0")),
    "job on a removed device": ("busy", process("a.out", "/dev/infiniband/uverbs0 (deleted)")),
    "lustre": ("storage", mount("10.1.0.1@o2ib:/fs /scratch lustre rw 0 0")),
    "ko2iblnd alone": ("storage", file("/sys/module/ko2iblnd/refcnt", 1)),
    "gpfs": ("storage", mount("fs1 /gpfs gpfs rw 0 0")),
    "beegfs": ("storage", mount("beegfs_nodev /mnt/beegfs beegfs rw 0 0")),
    "nfs": ("storage", mount("fs:/data /data nfs rw,proto=rdma,port=20049 0 0")),
    "nfs server": ("storage", file("/sys/module/rpcrdma/refcnt", 2)),
    "nvme": ("storage", file("/sys/class/nvme/nvme1/transport", "rdma")),
    "iser": ("storage", file("/sys/class/scsi_host/host7/proc_name", "iscsi_iser")),
    "srp": ("storage", file("/sys/class/scsi_host/host7/proc_name", "ib_srp")),
    "mounts unreadable": ("storage network_mount", unreadable("/proc/1/mounts")),
    "vfs": ("virtual_functions", file("/sys/class/infiniband/mlx5_0/device/sriov_numvfs", 4)),
    "a function that may be a vf": (
        "virtual_functions",
        unreadable("/sys/bus/pci/devices/0000:7f:00.2/class"),
    ),
    "opensm": ("subnet_manager", process("opensm", "/var/log/opensm.log")),
    "ufm": ("subnet_manager busy", process("ufm", "/dev/infiniband/issm0")),
    "route over ipoib": ("default_route", lambda node: route(node, "ib0")),
    "route over vlan": ("default_route", lambda node: (vlan_on_bond(node), route(node, "bond0.7"))),
    "ipv6 route": (
        "default_route",
        file("/proc/1/net/ipv6_route", f"{'0' * 32} 00 {'0' * 32} 00 {'0' * 32} 0 0 0 3 ib0"),
    ),
    "routes unreadable": ("default_route", unreadable("/proc/1/net/route")),
    "nfs over ipoib": ("network_mount", mount(NFS.format("172.16.3.4"))),
    "nfs over vlan": (
        "network_mount",
        lambda node: (
            vlan_on_bond(node),
            route(node, "bond0.7", "0000A8C0", "00FFFFFF"),
            mount(NFS.format("192.168.0.9"))(node),
        ),
    ),
    "server unknown": ("network_mount", mount("mon.example:/ /ceph ceph rw 0 0")),
    "route over open vswitch": ("default_route", lambda node: open_vswitch(node, "ens1")),
    "nfs over ipv6": (
        "network_mount",
        lambda node: (
            node.write("/proc/1/net/ipv6_route", f"fd01{'0' * 28} 40 0 00 0 0 0 0 1 ib0"),
            mount(NFS.format("fd01::9"))(node),
        ),
    ),
    "nvme over tcp": ("network_mount", nvme_over_tcp("172.16.3.4")),
    "iscsi": (
        "network_mount",
        file("/sys/class/iscsi_connection/connection1:0/address", "172.16.3.4"),
    ),
    "rbd": ("network_mount", file("/sys/bus/rbd/devices/0/client_addr", "172.16.3.4:0/7")),
    "nbd": ("network_mount", file("/sys/block/nbd0/pid", 7)),
    "no mount table": ("storage network_mount", lambda node: node.remove("/proc/1/mounts")),
    "no routes": ("default_route", lambda node: node.remove("/proc/1/net")),
    "no process 1": (
        "package_manager busy storage subnet_manager default_route network_mount",
        lambda node: node.remove("/proc/1"),
    ),
    "firmware update": ("package_manager", process("mlxfwmanager", "/dev/null")),
    "dnf": ("package_manager", process("dnf", "/dev/null")),
    "unattended upgrade": (
        "package_manager",
        process("unattended-upgr", "/var/lib/dpkg/lock-frontend"),
    ),
    "processes unreadable": ("package_manager busy subnet_manager", unreadable("/proc/77/fd")),
    "extension": ("extension", lambda node: node.add_extension("transitioning")),
    "gpu extension": (
        "extension",
        lambda node: node.add_extension(
            "transitioning", name="Microsoft.HpcCompute.NvidiaGpuDriverLinux"
        ),
    ),
    "extension half written": (
        "extension",
        lambda node: node.write(node.add_extension() + "/status/0.status", "[{"),
    ),
    "just booted": ("boot_grace", lambda node: node.boot(seconds_ago=400)),
    "uptime unreadable": ("boot_grace", file("/proc/uptime", "soon")),
    "driver from a container": ("cannot_help", file("/run/mellanox/drivers/usr", "")),
}

OPEN = {
    "idle updater": process("unattended-upgr", "/var/log/unattended-upgrades.log"),
    "ignored daemon": process("nv-fabricmanage", "/dev/infiniband/umad0"),
    "ibacm": process("ibacm", "/dev/infiniband/uverbs0"),
    "srp_daemon": process("srp_daemon", "/dev/infiniband/umad0"),
    "nfs over the other card": mount(NFS.format("10.0.0.9")),
    "rdma cgroup": mount("cgroup /sys/fs/cgroup/rdma cgroup rw,rdma 0 0"),
    "rpcrdma unused": file("/sys/module/rpcrdma/refcnt", 0),
    "local nvme": file("/sys/class/nvme/nvme0/transport", "pcie"),
    "no vfs": file("/sys/class/infiniband/mlx5_0/device/sriov_numvfs", 0),
    "accelerated networking": accelerated_networking,
    "another extension long silent": lambda node: node.add_extension(
        "transitioning", name="Microsoft.Azure.Monitor", age=7200
    ),
    "open vswitch over the other card": lambda node: open_vswitch(node, "eth0"),
    "nvme over the other card": nvme_over_tcp("10.0.0.9"),
}


@pytest.mark.parametrize("case", CLOSED)
def test_closed(ibmedic, drifted, case):
    reasons, arrange = CLOSED[case]
    arrange(drifted)
    configure(ibmedic, REPAIR)
    assert blocked_by(ibmedic) == set(reasons.split())
    said = ibmedic.run("heal", "--healing.mode=dry-run").stdout
    assert f"would be blocked ({reasons.split()[0]})" in said


@pytest.mark.parametrize("case", OPEN)
def test_open(ibmedic, drifted, case):
    OPEN[case](drifted)
    configure(ibmedic, REPAIR, ignore_processes=["nv-fabricmanager"])
    ibmedic.run("heal")
    assert runs(ibmedic) == ["1"]


@pytest.mark.parametrize("is_empty", [True, False])
def test_a_proc_that_is_not_mounted_proves_nothing(ibmedic, drifted, is_empty):
    configure(ibmedic, REPAIR)
    drifted.remove("/proc")
    if is_empty:
        drifted.mkdir("/proc")
    said = ibmedic.run("heal", "explain").stdout
    assert {"busy", "package_manager", "storage"} <= set(re.findall(r"UNKNOWN +(\w+)", said))
    ibmedic.run("heal", code=1)
    assert runs(ibmedic) == []


def start_on_node(ibmedic, node, name, code):
    """Runs a real Python script, and shows its process in the made-up node's /proc."""
    (script := ibmedic.directory / name).write_text(code)
    started = ibmedic.start([sys.executable, script])
    node.raw_link(f"/proc/{started.process.pid}", f"/proc/{started.process.pid}")
    return started


def test_a_job_whose_main_thread_has_exited_is_still_a_job(ibmedic, drifted):
    drifted.write("/dev/infiniband/uverbs0", "")
    job = start_on_node(
        ibmedic,
        drifted,
        "job.py",
        f"""import ctypes, os, threading
os.open("{drifted.path("/dev/infiniband/uverbs0")}", os.O_RDONLY)
threading.Thread(target=threading.Event().wait).start()
ctypes.CDLL(None).pthread_exit(None)""",
    )
    folder = Path(f"/proc/{job.process.pid}")
    eventually(lambda: ") Z " in (folder / "stat").read_text())
    configure(ibmedic, REPAIR)
    assert blocked_by(ibmedic) == {"busy"}
    # Until it is reaped, it is now a true zombie.
    job.process.kill()
    eventually(lambda: len(os.listdir(folder / "task")) == 1)
    ibmedic.run("heal")


def test_a_firmware_tool_that_is_a_script_blocks_every_remedy(ibmedic, drifted):
    reset = start_on_node(ibmedic, drifted, "mlxfwreset.py", "import signal; signal.pause()")
    configure(ibmedic, REPAIR, {"disruptive": False})
    assert "a firmware tool is at work: mlxfwreset" in ibmedic.run("heal", code=1).stdout
    reset.stop()
    ibmedic.run("heal")


def test_the_steps_in_the_message_get_past_nvlsm(ibmedic, drifted):
    drifted.add_process(4711, "nvlsm", "/dev/infiniband/issm0")
    drifted.add_process(4712, "nv-fabricmanage", "/dev/infiniband/umad0")
    configure(ibmedic, REPAIR)
    said = ibmedic.run("heal", code=1).stdout
    assert "nvlsm (4711) is the subnet manager of this node's NVSwitches" in said

    systemctl = ibmedic.script(
        "systemctl",
        f"""echo "$1" >> {ibmedic.directory}/runs
        [ "$*" != "stop nvidia-fabricmanager.service" ] || rm -r {ibmedic.root}/proc/471[12]""",
    )
    steps = {
        key: [systemctl, *arguments.split(", ")]
        for key, arguments in re.findall(r"`(\w+): \[/usr/bin/systemctl, (.*?)\]`", said)
    }
    configure(ibmedic, REPAIR, steps)
    ibmedic.run("heal")
    assert runs(ibmedic) == ["stop", "1", "start"]


def test_an_extension_that_was_seen_at_work_is_not_aged_by_the_wall_clock(ibmedic, drifted):
    """Between the passes the status grows two hours old by the wall clock, as after a step."""
    handler = drifted.add_extension("transitioning", name="Microsoft.Azure.Monitor")
    configure(ibmedic, REPAIR)
    assert blocked_by(ibmedic) == {"extension"}
    for name in ("config/0.settings", "status/0.status"):
        os.utime(drifted.path(f"{handler}/{name}"), (time.time() - 7200,) * 2)
    assert blocked_by(ibmedic) == {"extension"}


def test_each_allowance_opens_its_own_gate_alone(ibmedic, drifted):
    route(drifted, "ib0")
    mount(NFS.format("172.16.3.4"))(drifted)
    for allowed, closed in [("default_route", "network_mount"), ("network_mount", "default_route")]:
        configure(ibmedic, REPAIR, allow=["volatile_state", allowed])
        assert blocked_by(ibmedic) == {closed}
    configure(ibmedic, REPAIR, allow=["volatile_state", "default_route", "network_mount"])
    ibmedic.run("heal")


@pytest.fixture
def small_disk(ibmedic):
    """Runs a command with the state directory on a tmpfs that only it can see."""
    if subprocess.run([tool("unshare"), "-m", "true"], capture_output=True).returncode != 0:
        pytest.skip("no mount namespace can be made")
    ibmedic.state.mkdir()
    script = 'mount -t tmpfs -o size=$1 none "$0"; shift; exec "$@"'
    return lambda size: ["unshare", "-m", "sh", "-c", script, ibmedic.state, size]


def test_a_diskless_node_gets_no_disruptive_repair_unless_that_is_accepted(
    ibmedic, drifted, small_disk
):
    configure(ibmedic, REPAIR, allow=[])
    assert "(volatile_state)" in ibmedic.run("heal", code=1, wrapper=small_disk("64m")).stdout
    drifted.write("/proc/1/mounts", "rootfs / rootfs rw 0 0")
    assert blocked_by(ibmedic) == {"volatile_state"}
    configure(ibmedic, REPAIR)
    ibmedic.run("heal", wrapper=small_disk("64m"))


@pytest.mark.parametrize("size", ["4k", "1m"])
def test_a_full_disk_blocks_and_says_so(ibmedic, drifted, small_disk, size):
    configure(ibmedic, REPAIR)
    assert "is full" in ibmedic.run("heal", code=None, wrapper=small_disk(size)).stdout
    assert ibmedic.metrics(wrapper=small_disk(size))("ibmedic_healing_blocked", reason="journal")
    assert runs(ibmedic) == []


def test_the_maintenance_window(ibmedic, drifted):
    def window(start, end):
        return "-".join(
            time.strftime("%H:%M", time.gmtime(time.time() + 3600 * hours))
            for hours in (start, end)
        )

    configure(ibmedic, REPAIR, maintenance_windows=[window(2, 3)])
    assert blocked_by(ibmedic) == {"window"}
    configure(ibmedic, REPAIR, maintenance_windows=[window(2, 3), window(-1, 1)])
    ibmedic.run("heal")


@pytest.mark.parametrize(
    "name, mode", [("hook", 0o757), ("hook", 0o775), ("config.yaml", 0o666), (".", 0o777)]
)
def test_what_others_can_write_to_is_not_run(ibmedic, drifted, name, mode):
    configure(ibmedic, REPAIR, {"gates": [ibmedic.directory / "hook"]})
    (ibmedic.directory / name).chmod(mode)
    assert blocked_by(ibmedic) == {"unsafe_hook"}
    ibmedic.run("heal", "--healing.mode=dry-run")
    assert runs(ibmedic) == []


@pytest.mark.parametrize("starter", ["sh -e", "env A=1", "timeout 60 sh -c", "nice -n 1 sh --"])
def test_a_hook_behind_an_interpreter_or_a_wrapper_is_checked_too(ibmedic, drifted, starter):
    program, *arguments = starter.split()
    hook = ibmedic.directory / "hook"
    configure(ibmedic, REPAIR, {"command": [tool(program), *arguments, hook]})
    hook.chmod(0o777)
    assert blocked_by(ibmedic) == {"unsafe_hook"}
    hook.chmod(0o755)
    ibmedic.run("heal")


def test_a_link_is_judged_by_where_it_leads_and_a_sticky_folder_is_fine(ibmedic, drifted):
    (shared := ibmedic.directory / "shared").mkdir()
    (link := ibmedic.directory / "link").symlink_to("shared/../shared/hook")
    configure(ibmedic, REPAIR, {"command": ["/bin/sh", link]})
    assert "No such file" in ibmedic.run("heal", code=1).stdout
    (ibmedic.directory / "hook").rename(shared / "hook")
    shared.chmod(0o777)
    assert f"others can write to {shared}" in ibmedic.run("heal", code=1).stdout
    shared.chmod(0o1777)
    ibmedic.run("heal")


def test_an_operators_gate_blocks_and_its_output_goes_nowhere(ibmedic, drifted):
    gate = ibmedic.script(
        "gate", f'echo SECRET; [ -e {ibmedic.directory}/go ] && [ "$IBMEDIC_STEP" = gate ]'
    )
    configure(ibmedic, REPAIR, gates=[gate])
    assert blocked_by(ibmedic) == {"gate_command"}
    server = ibmedic.serve()
    eventually(lambda: "gate: exited with 1" in server.log)
    assert "SECRET" not in server.log + server.get("/api/v1/status")[2].decode()
    (ibmedic.directory / "go").touch()
    eventually(lambda: server.scrape() and ibmedic.results() == ["healed"])


def test_a_gate_that_closes_at_the_last_moment_still_stops_the_hook(ibmedic, drifted):
    flag = ibmedic.directory / "asked"
    job = f"mkdir -p {ibmedic.root}/proc/9/fd; ln -s /dev/infiniband/uverbs0 {ibmedic.root}/proc/9/fd/3"
    configure(
        ibmedic,
        REPAIR,
        gates=[ibmedic.script("gate", f"if [ -e {flag} ]; then {job}; fi; touch {flag}")],
    )
    assert blocked_by(ibmedic) == {"busy"}
    assert ibmedic.results() == []


@pytest.mark.parametrize("owner", ["external", "image"])
def test_only_the_hosts_own_driver_is_repaired(ibmedic, drifted, owner):
    configure(ibmedic, REPAIR, expect={"driver": {"version": RELEASE, "owner": owner}})
    assert blocked_by(ibmedic) == {"cannot_help"}


def test_no_driver_remedy_runs_for_a_card_that_is_gone(ibmedic, big_node):
    ibmedic.check()
    big_node.remove("/sys/class/infiniband/mlx5_3")
    big_node.remove(f"/sys/bus/pci/devices/{big_node.cards[3].address}")
    big_node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    configure(ibmedic, REPAIR)
    assert f"device_missing {big_node.cards[3].address}" in ibmedic.findings()
    assert blocked_by(ibmedic) == {"cannot_help"}


def test_no_driver_remedy_runs_on_a_node_that_never_had_a_card(ibmedic):
    catalog.no_card(ibmedic.root)
    configure(ibmedic, REPAIR)
    assert blocked_by(ibmedic) == {"cannot_help"}
