"""rebuild-dkms with the real DKMS, depmod and modinfo. Only loading a module is stood in for."""

import os
import signal
import subprocess

import pytest

from harness import eventually, tool
from hosts.catalog import RELEASE
from hosts.node import KERNEL
from real_dkms import PACKAGE, RealDkms
from stand_ins import NEWER_KERNEL, OLD, StandIns

REBUILD = {"name": "rebuild-dkms"}
VENDOR = {"driver": {"flavor": "vendor", "version": RELEASE}}


@pytest.fixture
def tools(ibmedic, node):
    tools = StandIns(ibmedic, node)
    tools.configure(REBUILD, expect=VENDOR)
    return tools


@pytest.fixture
def dkms(tools, node):
    """The kernel's own driver runs, and is the only one on disk."""
    node.driver.use(None)
    return RealDkms(tools)


def loaded_version(node):
    return node.read("/sys/module/mlx5_core/version")


def add_gpu_driver(dkms):
    return dkms.add_source("nvidia", "550.54", ["nvidia", "nvidia-peermem"])


def test_the_expected_source_is_built_where_the_inbox_driver_runs(dkms, tools, node):
    dkms.add_driver(OLD)
    assert "not the expected" in tools.refusal()
    dkms.add_driver(RELEASE)
    dkms.add_driver("25.01-0.6.0.0")
    assert tools.ibmedic.findings() == ["driver_drift driver"]
    tools.heal()
    assert loaded_version(node) == "24.10-1.1.4"
    assert not list(node.path("/var/tmp").iterdir())


def test_a_build_against_the_wrong_headers_is_built_afresh(dkms, tools, node):
    tools.add_headers(of=NEWER_KERNEL)
    dkms.install(dkms.add_driver(RELEASE))
    assert dkms.fact("mlx5_core", "vermagic") == f"{NEWER_KERNEL} SMP"
    assert "holds the headers of another kernel" in tools.refusal()
    tools.add_headers()
    tools.heal()
    assert dkms.fact("mlx5_core", "vermagic") == f"{KERNEL} SMP"
    assert loaded_version(node) == "24.10-1.1.4"


@pytest.mark.parametrize("place", ["/lib/modules", "/"], ids=["installed", "also built"])
def test_a_deleted_module_is_built_afresh_under_the_running_driver(dkms, tools, node, place):
    dkms.install(dkms.add_driver(RELEASE))
    node.driver.load(RELEASE)
    for path in list(node.path(place).rglob("mlx5_core.ko")):
        path.unlink()
    tools.heal()
    assert dkms.stamp_of("mlx5_core") == dkms.stamp_of("ib_core") == "new"


def test_a_build_that_is_gone_is_rebuilt_and_not_reloaded_away(ibmedic, dkms, tools, node):
    build = dkms.add_driver(RELEASE)
    dkms.install(build)
    node.driver.load(RELEASE)
    dkms.run("dkms", "unbuild", build, "-k", KERNEL)
    assert ibmedic.findings() == ["driver_stale driver"]
    tools.configure({"name": "reload-driver"}, REBUILD, expect=VENDOR)
    assert "reload-driver is passed over" in tools.heal()
    assert dkms.stamp_of("mlx5_core") == "new"


def test_modules_that_dkms_puts_under_kernel_are_the_vendors(ibmedic, dkms, tools, node):
    node.write("/etc/os-release", "ID=azurelinux")
    dkms.add_driver(RELEASE)
    tools.heal()
    assert f"/{KERNEL}/kernel/drivers/vendor/" in dkms.fact("mlx5_core", "filename")
    assert ibmedic.findings() == []


def test_the_kernels_own_driver_is_not_replaced_unasked(tools, node):
    node.driver.use(None)
    node.write("/sys/module/mlx5_core/version", "5.0-0")
    tools.configure(REBUILD, expect={})
    assert "needs only a reload" in tools.refusal()
    node.driver.use(RELEASE)
    tools.configure(REBUILD, expect={"driver": {"flavor": "inbox"}})
    assert "which DKMS does not build" in tools.refusal()


def test_an_older_release_is_replaced_with_all_that_is_built_against_it(dkms, tools, node):
    iser = dkms.add_source("iser", "24.10", ["ib_iser"])
    dkms.install(dkms.add_driver(OLD), add_gpu_driver(dkms), iser)
    node.driver.load(OLD)
    dkms.add_driver(RELEASE)
    tools.heal()
    assert loaded_version(node) == "24.10-1.1.4"
    assert dkms.stamp_of("nvidia_peermem") == dkms.stamp_of("ib_iser") == "new"


def test_peer_memory_that_dkms_cannot_rebuild_is_refused(dkms, tools, node):
    dkms.add_driver(RELEASE)
    node.mkdir("/sys/module/nvidia_peermem")
    assert "DKMS does not have its source" in tools.refusal()


def test_a_gpu_driver_that_is_not_in_use_cannot_fail_the_repair(dkms, tools, node):
    dkms.add_driver(RELEASE)
    add_gpu_driver(dkms)
    node.write("/opt/breaks-nvidia", "")
    tools.heal()
    assert loaded_version(node) == "24.10-1.1.4"


@pytest.mark.parametrize(
    "broken, system", [(PACKAGE, "debian"), ("nvidia", "debian"), ("nvidia", "rhel")]
)
def test_a_failed_build_leaves_the_old_driver_working(dkms, tools, node, broken, system):
    """Outside Debian, DKMS moves the kernel's own modules away when it installs others."""
    node.write("/etc/os-release", f"ID={system}")
    if system == "debian":
        dkms.install(dkms.add_driver(OLD))
        node.driver.load(OLD)
    dkms.add_driver(RELEASE)
    add_gpu_driver(dkms)
    node.mkdir("/sys/module/nvidia_peermem")
    node.write(f"/opt/breaks-{broken}", "")
    before = dkms.disk()
    said = tools.heal(2)
    assert f"DKMS cannot build {broken}" in said and "are as they were" in said
    assert dkms.disk() == before
    assert not [line for line in tools.changes() if line.startswith("rmmod")]
    [log] = node.path(f"/var/lib/dkms/{broken}").glob("*/build/make.log")
    assert "does not compile" in log.read_text()


def test_a_build_that_is_ended_leaves_the_old_one_in_place(dkms, tools, node):
    dkms.install(dkms.add_driver(RELEASE))
    node.write(f"/opt/hangs-{PACKAGE}", "")
    before = dkms.disk()
    hook = tools.start_hook("rebuild-dkms")
    eventually(lambda: list(node.path("/var/lib/dkms").glob("*/*/build/make.log")), 120)
    os.killpg(hook.pid, signal.SIGTERM)
    hook.communicate()
    assert dkms.disk() == before


def test_the_next_kernel_is_built_for_under_a_running_job(dkms, tools, node):
    dkms.install(dkms.add_driver(RELEASE))
    node.driver.load(RELEASE)
    dkms.add_kernel(NEWER_KERNEL)
    node.remove(f"/lib/modules/{NEWER_KERNEL}/build")
    node.add_process(4711, "train.py", "/dev/infiniband/uverbs0")
    tools.configure({"name": "rebuild-dkms-next"}, standalone=False)
    assert f"headers of the kernel {NEWER_KERNEL}" in tools.refusal()
    tools.add_headers(NEWER_KERNEL)
    tools.heal()
    assert dkms.fact("mlx5_core", "version", NEWER_KERNEL) == "24.10-1.1.4"
    assert dkms.stamp_of("mlx5_core") == "old"


def test_only_the_vendors_modules_matter_to_autoinstall(dkms, tools, node):
    dkms.add_driver(RELEASE)
    dkms.add_source("evdi", "1.14", ["evdi"])
    node.write("/opt/breaks-evdi", "")
    node.write(f"/opt/breaks-{PACKAGE}", "")
    assert f"error: DKMS cannot build {PACKAGE}" in tools.call("dkms.sh", "autoinstall_dkms").stdout
    node.remove(f"/opt/breaks-{PACKAGE}")
    done = tools.call("dkms.sh", "autoinstall_dkms")
    assert done.returncode == 0 and "could not build every module" in done.stdout
    assert dkms.fact("mlx5_core", "version") == "24.10-1.1.4"


def test_secure_boot_needs_an_enrolled_key_and_signed_modules(dkms, tools, node):
    dkms.add_driver(RELEASE)
    tools.add("/usr/bin/openssl", f'exec {tool("openssl")} $(echo "$@" | sed "s| /| $R/|")')
    tools.lock_down()
    assert "DKMS has no key" in tools.refusal()
    key_id = "5d1c0ffee5d1c0ffee5d1c0ffee5d1c0ffee5d1c"
    request = f"""req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=DKMS
        -addext subjectKeyIdentifier={key_id} -outform DER -keyout mok.key -out mok.pub"""
    folder = node.path("/var/lib/dkms")
    subprocess.run([tool("openssl"), *request.split()], cwd=folder, check=True, capture_output=True)
    assert "mokutil --import /var/lib/dkms/mok.pub" in tools.refusal()
    # These headers have no sign-file, and DKMS then goes on without signing.
    tools.lock_down(f"DKMS: {key_id}")
    before = dkms.disk()
    assert "the mlx5_core on disk is unsigned" in tools.heal(2)
    assert dkms.disk() == before
