"""The README's commands, from a fresh clone in a minimal Debian root: no install step is hidden."""

import re
import subprocess

import pytest

from debian_root import DebianRoot
from harness import SOURCE, Metrics, eventually, fetch, free_port, tool
from hosts import catalog


@pytest.fixture(scope="module")
def inside(tmp_path_factory):
    """Returns a function that makes a command run in the clone, in the new root."""
    if not (SOURCE / ".git").exists():
        pytest.skip("it needs a git checkout")
    root = DebianRoot(tmp_path_factory.mktemp("fresh") / "root")
    subprocess.run(
        [tool("git"), "clone", "--quiet", f"file://{SOURCE}", root.path / "ibmedic"], check=True
    )
    catalog.one_card(root.path / "sample")
    return lambda *command: root.command(*command, folder="/ibmedic")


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


def test_cmake_installs_a_program_that_runs_away_from_the_checkout(inside):
    script = """cmake --install build; cd /; mv /ibmedic /gone; ibmedic status --path.rootfs=/sample
        test -x /usr/local/libexec/ibmedic/load-modules"""
    assert "mlx5_0:1" in subprocess.check_output(inside("sh", "-ec", script), text=True)
