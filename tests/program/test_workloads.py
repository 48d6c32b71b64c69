"""Which job holds which card, on made-up nodes and among this machine's real processes."""

import gzip
import json
import os
import re
from pathlib import Path

import pytest

from harness import Metrics, Server, eventually, tool
from hosts import catalog
from processes import POD_UID, add_verbs_nodes, pod_cgroup, slurm_cgroup, start_process

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
SLUID = "s8FXJCCS3F9Z00"


@pytest.fixture
def node(ibmedic):
    node = catalog.eight_cards(ibmedic.root, 3)
    node.verbs = add_verbs_nodes(node)
    return node


def holders(metrics):
    found = metrics.find("ib_device_workload_info")
    return {(labels["device"], labels["kind"], labels["workload"]) for labels, _ in found}


def api(server):
    snapshot = json.loads(server.get("/api/v1/status")[2])["snapshot"]
    devices = {each["name"]: (each["workloads"], each["shared"]) for each in snapshot["devices"]}
    return devices, snapshot["workloads_unknown_because"]


def test_jobs_pods_and_processes_are_named_and_a_shared_card_is_said_to_be(ibmedic, node):
    node.mkdir(f"/var/log/pods/ml_train-0_{POD_UID}")
    node.mkdir("/var/log/pods/ml_train-0_0a0a0a0a-3d4a-4e6f-9a7b-0c1d2e3f4a5b")
    both = node.verbs["mlx5_0"], node.verbs["mlx5_1"]
    for rank in (100, 101):
        start_process(node, rank, "python", *both, *both, cgroup=slurm_cgroup(4711))
    start_process(node, 200, "python", node.verbs["mlx5_1"], cgroup=pod_cgroup())
    start_process(node, 300, "ib_write_bw", node.verbs["mlx5_1"])
    start_process(node, 400, "opensm", "/dev/infiniband/umad0", "/home/uverbs0")
    start_process(node, 500, "stale", node.verbs["mlx5_2"] + " (deleted)")

    server = ibmedic.serve()
    metrics = server.scrape()
    assert holders(metrics) == {
        ("mlx5_0", "slurm", "4711"),
        ("mlx5_1", "slurm", "4711"),
        ("mlx5_1", "pod", "ml/train-0"),
        ("mlx5_1", "process", "ib_write_bw"),
    }
    assert metrics.each("ib_device_workloads", "device") == {"mlx5_0": 1, "mlx5_1": 3, "mlx5_2": 0}
    assert api(server) == (
        {
            "mlx5_0": (["4711"], False),
            "mlx5_1": (["4711", "ml/train-0", "ib_write_bw"], True),
            "mlx5_2": ([], False),
        },
        None,
    )
    rows = {line.split()[0]: line for line in ibmedic.run("status").stdout.splitlines() if line}
    assert " 4711 " in rows["mlx5_0:1"] and "shared" not in rows["mlx5_0:1"]
    assert "shared: 4711, ml/train-0, ib_write_bw" in rows["mlx5_1:1"]
    assert holders(ibmedic.metrics("--collector.infiniband.device-exclude=mlx5_1")) == {
        ("mlx5_0", "slurm", "4711")
    }


def test_a_sluid_is_turned_into_the_job_and_an_unlisted_pod_keeps_its_uid(ibmedic, node):
    cgroup = f"0::/system.slice/n1_slurmstepd.scope/{SLUID}/step_batch/user/task_0"
    start_process(node, 50, "slurmstepd", title="slurmstepd: [4711.batch]")
    start_process(node, 51, "slurmstepd", title="slurmstepd: [1.0]", parent=50, cgroup=cgroup)
    start_process(node, 52, "python", node.verbs["mlx5_0"], parent=51, cgroup=cgroup)
    start_process(node, 60, "daemon", node.verbs["mlx5_1"], cgroup=cgroup)
    start_process(node, 70, "python", node.verbs["mlx5_2"], cgroup=pod_cgroup())
    assert holders(ibmedic.metrics()) == {
        ("mlx5_0", "slurm", "4711"),
        ("mlx5_1", "slurm", SLUID),
        ("mlx5_2", "pod", POD_UID),
    }


def test_the_series_are_bounded_and_the_count_is_whole(ibmedic, node):
    for job in range(1, 101):
        start_process(node, 1000 + job, "a.out", node.verbs["mlx5_0"], cgroup=slurm_cgroup(job))
    metrics = ibmedic.metrics()
    assert holders(metrics) == {("mlx5_0", "slurm", str(job)) for job in range(1, 33)}
    assert metrics("ib_device_workloads", device="mlx5_0") == 100
    assert "shared: 1, 2, 3 and 97 more" in ibmedic.run("status").stdout


def test_names_stay_text(ibmedic, node):
    for number, name in enumerate([b'a"}\\\n# HELP', b"\x1b[2J<blink>", b"\xff", b"\xfe", b""]):
        start_process(node, 100 + number, name + b"\n", node.verbs["mlx5_0"])
    assert len(holders(ibmedic.metrics())) == 5
    for command in (["status"], ["ticket", "mlx5_0"]):
        assert "\x1b" not in ibmedic.run(*command).stdout
    page = ibmedic.serve().get("/")[2]
    assert b"<blink>" not in page and b"&#60;blink" in page


def test_a_capture_has_the_holders_and_nothing_else_of_any_process(ibmedic, node):
    node.mkdir(f"/var/log/pods/SECRET_other_{POD_UID[::-1]}")
    cgroup = "4:freezer:/slurm/uid_31337/job_4711/step_0"
    start_process(node, 100, "SECRET", node.verbs["mlx5_0"], cgroup=cgroup)
    start_process(node, 200, "SECRET", node.verbs["mlx5_1"], cgroup=pod_cgroup())
    start_process(node, 300, "SECRET")
    capture = ibmedic.capture()
    assert not re.search("SECRET|uid_31337|/proc/[123]00", json.dumps(capture))
    file = ibmedic.directory / "capture.gz"
    assert holders(ibmedic.metrics("--replay", file)) == holders(ibmedic.metrics()) != set()

    kept = [{"kind": "process", "name": f"\x1b{number % 50}"} for number in range(100)]
    text = json.dumps({"by_device": {"mlx5_0": {"named": kept}}})
    capture["recording"]["answers"]["ask workloads"]["text"] = text
    file.write_bytes(gzip.compress(json.dumps(capture).encode()))
    metrics = ibmedic.metrics("--replay", file)
    assert len(holders(metrics)) == 32 and "\x1b" not in metrics.text


def test_holders_are_followed_as_they_come_and_go(ibmedic, node):
    for number in range(1000, 1300):
        start_process(node, number, "idle")
    server = ibmedic.serve()
    assert holders(server.scrape()) == set()
    start_process(node, 100, "python", node.verbs["mlx5_0"], cgroup=slurm_cgroup(1))
    start_process(node, 200, "python", cgroup=slurm_cgroup(2))
    # With this many processes a whole walk is three minutes away.
    eventually(lambda: holders(server.scrape()) == {("mlx5_0", "slurm", "1")}, 100)
    node.raw_link("/proc/200/fd/9", node.verbs["mlx5_1"])
    node.remove("/proc/100")
    eventually(lambda: holders(server.scrape()) == {("mlx5_1", "slurm", "2")}, 100)
    node.remove("/proc/200/fd/9")
    assert holders(server.scrape()) == set()


def test_an_old_process_that_opens_a_card_is_found_by_the_next_walk(ibmedic, node):
    start_process(node, 100, "lustre-tool")
    server = ibmedic.serve()
    assert holders(server.scrape()) == set()
    node.raw_link("/proc/100/fd/9", node.verbs["mlx5_2"])
    eventually(lambda: holders(server.scrape()) == {("mlx5_2", "process", "lustre-tool")})


def test_scrapes_do_not_walk_the_processes(ibmedic, node):
    for number in range(1000, 1400):
        start_process(node, number, "idle")
    start_process(node, 100, "python", node.verbs["mlx5_0"], cgroup=slurm_cgroup(1))
    trace = ibmedic.directory / "trace"
    strace = [tool("strace"), "-fD", "-e", "trace=openat", "-o", trace]
    flags = ["--web.listen-address=127.0.0.1:0", "--collect.max-age=0s"]
    server = ibmedic.start([*strace, *ibmedic.command("serve", *flags)], Server)
    server.wait_until_listening()
    for _ in range(10):
        assert holders(server.scrape()) == {("mlx5_0", "slurm", "1")}
    assert trace.read_text().count('/proc/1234/fd"') == 1


def test_a_pod_without_the_nodes_processes_says_so_and_never_nobody(ibmedic, node):
    for name in ("fd", "comm"):
        node.remove(f"/proc/1/{name}")
    server = ibmedic.serve()
    assert not server.scrape().find("ib_device_workloads")
    devices, reason = api(server)
    assert devices["mlx5_0"] == (None, None) and "hostPID" in reason
    assert server.log.count("hostPID") == 1
    assert "hostPID" in ibmedic.run("status").stdout
    assert re.search("Held by +unknown: .*hostPID", ibmedic.run("ticket", "mlx5_0").stdout)


@needs_root
class TestRealProcesses:
    """Another user's process has a plain file open that is named like a verbs node."""

    @pytest.fixture
    def flags(self, ibmedic, node):
        node.write(node.verbs["mlx5_1"], "")
        as_other = [tool("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
        with node.path(node.verbs["mlx5_1"]).open() as device:
            holder = ibmedic.start([*as_other, tool("sleep"), "600"], stdin=device)
        eventually(lambda: Path(f"/proc/{holder.process.pid}/comm").read_text() == "sleep\n")
        return ["--path.procfs=/proc"]

    def test_the_listener_learns_of_it_through_a_reader_and_gains_no_right(self, ibmedic, flags):
        server = ibmedic.serve(*flags)
        assert ("mlx5_1", "process", "sleep") in holders(server.scrape())
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        for kind in ("Prm", "Eff", "Bnd"):
            assert int(re.search(rf"Cap{kind}:\t(\w+)", status)[1], 16) & ~(1 << 2 | 1 << 34) == 0

    def test_without_the_right_it_says_what_is_lacking(self, ibmedic, flags):
        without = [tool("setpriv"), "--bounding-set=-sys_ptrace"]
        metrics = Metrics(ibmedic.run("metrics", *flags, wrapper=without).stdout)
        assert ("mlx5_1", "process", "sleep") not in holders(metrics)
        assert not metrics.find("ib_device_workloads")
        said = ibmedic.run("status", *flags, wrapper=without).stdout
        assert re.search("CAP_SYS_PTRACE|hostPID", said)

    def test_in_a_pid_namespace_of_its_own_it_asks_for_the_hosts(self, ibmedic, flags):
        alone = [tool("unshare"), "--pid", "--fork", "--mount-proc"]
        assert "hostPID" in ibmedic.run("status", *flags, wrapper=alone).stdout
