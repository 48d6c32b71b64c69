"""The README's commands, from a checkout in a minimal Debian root: no install step is hidden."""

import re
import shutil
import subprocess

import pytest

from debian_root import DebianRoot
from harness import SOURCE, Metrics, eventually, fetch, free_port, tool
from hosts import catalog


def copy_checkout(target):
    """Copies the files that git tracks, with their times, and the objects that they gave.

    The objects save compiling the same code again. They hide no missing package: CMake looks for
    each library afresh, make compiles again whatever includes a header that is not there, and every
    program is linked anew.
    """
    git = [tool("git"), "-C", SOURCE]
    subprocess.run([*git, "clone", "--quiet", "--no-checkout", SOURCE, target], check=True)
    for name in subprocess.check_output([*git, "ls-files"], text=True).splitlines():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(SOURCE / name, target / name)
    for folder in SOURCE.glob("build/CMakeFiles/*.dir"):
        shutil.copytree(folder, target / folder.relative_to(SOURCE))


@pytest.fixture(scope="module")
def inside(tmp_path_factory):
    """Returns a function that makes a command run in the checkout, in the new root."""
    if not (SOURCE / ".git").exists():
        pytest.skip("it needs a git checkout")
    root = DebianRoot(tmp_path_factory.mktemp("fresh") / "root")
    # The objects' rules name their sources by whole paths, so the checkout keeps its own.
    copy_checkout(root.path / SOURCE.relative_to("/"))
    catalog.one_card(root.path / "sample")
    return lambda *command: root.command(*command, folder=SOURCE)


def test_scripts_run_serves_the_sample_node(ibmedic, inside):
    address = f"127.0.0.1:{free_port()}"
    run = ibmedic.start(inside("scripts/run", f"--web.listen-address={address}"))

    def scrape():
        assert run.process.poll() is None, run.log
        status, _, body = fetch(f"http://{address}/metrics")
        return status == 200 and Metrics(body.decode())

    first = eventually(scrape, 2400)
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
    script = """cmake --install build; mv "$PWD" /gone; cd /
        ibmedic status --path.rootfs=/sample; test -x /usr/local/libexec/ibmedic/load-modules"""
    assert "mlx5_0:1" in subprocess.check_output(inside("sh", "-ec", script), text=True)
