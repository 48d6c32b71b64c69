"""The README's commands, from a fresh clone in a minimal Debian root: no install step is hidden."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, Metrics, eventually, fetch, free_port, tool


@pytest.fixture(scope="module")
def inside(tmp_path_factory):
    """Returns a function that makes a command run in the clone, in the new root."""
    if os.geteuid() != 0 or not (SOURCE / ".git").exists():
        pytest.skip("it needs root and a git checkout")
    root = tmp_path_factory.mktemp("fresh") / "root"
    mirror = subprocess.check_output(
        ["bash", "-c", f"source {SOURCE}/scripts/lib.sh; debian_mirror"], text=True
    )
    subprocess.run(
        [tool("mmdebstrap"), "--quiet", "--variant=minbase", "bookworm", root, mirror.strip()],
        check=True,
    )
    for name in ("hosts", "resolv.conf"):
        (root / "etc" / name).write_text(Path("/etc", name).read_text())
    subprocess.run([tool("git"), "clone", "--quiet", SOURCE, root / "ibmedic"], check=True)
    proxies = [
        f"{name}={value}" for name, value in os.environ.items() if name.lower().endswith("_proxy")
    ]
    enter = f"""mount -t proc proc {root}/proc && mount --rbind /dev {root}/dev &&
        exec chroot {root} env -i -C /ibmedic PATH=/usr/sbin:/usr/bin:/sbin:/bin CI=true "$@" """
    return lambda *command: [
        tool("unshare"),
        "--mount",
        "sh",
        "-c",
        enter,
        "sh",
        *proxies,
        *command,
    ]


def test_scripts_run_serves_the_sample_node(ibmedic, inside):
    address = f"127.0.0.1:{free_port()}"
    run = ibmedic.start(inside("scripts/run", f"--web.listen-address={address}"))

    def scrape():
        assert run.process.poll() is None, run.log
        status, _, body = fetch(f"http://{address}/metrics")
        return status == 200 and Metrics(body.decode())

    first = eventually(scrape, 1200)
    assert re.search(r"Installing with apt-get: g\+\+.*no RDMA device.*SAMPLE", run.log, re.DOTALL)
    assert (len(first.find("ib_port_state_id")), len(first.find("ibmedic_finding"))) == (8, 1)
    sent = first("ib_port_transmit_bytes_total", device="mlx5_0")
    eventually(lambda: scrape()("ib_port_transmit_bytes_total", device="mlx5_0") > sent)
    assert run.stop() == 0


def test_scripts_test_passes_with_nothing_skipped(inside):
    done = subprocess.run(
        inside("scripts/test"), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0 and "100% tests passed" in done.stdout, done.stdout[-8000:]
