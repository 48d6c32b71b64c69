"""reinstall-mlnx-ofed on scratch trees. A script stands in for the vendor's installer."""

import hashlib
import subprocess

import pytest

from hosts.catalog import RELEASE
from hosts.node import KERNEL
from repairs import attempts
from stand_ins import OLD, StandIns

RELOAD = {"name": "reload-driver"}


@pytest.fixture
def old(ibmedic, node):
    tools = StandIns(ibmedic, node)
    node.driver.use(OLD)
    tools.add_headers()
    return tools


def add_bundle(tools, release=RELEASE, body=None, kernels=KERNEL):
    path = f"/opt/MLNX_OFED_LINUX-{release}-rhel8.9-x86_64"
    asks = 'read answer; [ "$answer" = y ] || exit 1\n'
    tools.add(f"{path}/mlnxofedinstall", asks + (tools.installs(release) if body is None else body))
    tools.node.write(f"{path}/.supported_kernels", kernels)
    return path


def ofed(*arguments):
    return {"name": "reinstall-mlnx-ofed", "args": arguments}


def test_a_reload_that_cannot_help_gives_its_turn_to_the_installer(ibmedic, old):
    old.configure(RELOAD, ofed(add_bundle(old)))
    said = ibmedic.run("heal", "--healing.mode=dry-run").stdout
    assert (
        "a reload cannot help" in said
        and f"would run `mlnxofedinstall --without-fw-update` of {RELEASE}" in said
    )
    assert old.changes() == []
    old.heal()
    assert old.changes()[0] == "mlnxofedinstall --without-fw-update"
    assert attempts(ibmedic)["reload-driver"]["attempts"] == 0


def test_a_packed_bundle_is_checked_and_built_for_an_unlisted_kernel(old, node):
    folder = node.path(add_bundle(old, kernels="4.18.0-513"))
    subprocess.run(["tar", "-czf", "ofed.tgz", folder.name], cwd=folder.parent, check=True)
    old.configure(ofed("/opt/ofed.tgz", "--sha256=" + "0" * 64))
    assert "does not have that checksum" in old.refusal()
    checksum = hashlib.sha256(node.path("/opt/ofed.tgz").read_bytes()).hexdigest()
    old.configure(ofed("/opt/ofed.tgz", f"--sha256={checksum}", "--", "--hpc"))
    node.remove(f"/lib/modules/{KERNEL}/build")
    assert "headers" in old.refusal()
    old.add_headers()
    old.heal()
    assert (
        old.changes()[0]
        == "mlnxofedinstall --without-fw-update --hpc --add-kernel-support --skip-repo"
    )
    assert not list(node.path("/var/tmp").iterdir())


@pytest.mark.parametrize(
    "release, expected, reason",
    [
        ("5.8-3.0.7.0", RELEASE, "is older than the installed 23.10-2.1.3"),
        ("24.04-0.6.6.0", RELEASE, "is not the expected"),
        ("5.8-3.0.7.0", "5.8-3.0.7.0", None),
        ("25.01-0.6.0.0", ">= 24.10", None),
    ],
)
def test_only_the_expected_release_is_installed(old, release, expected, reason):
    old.configure(ofed(add_bundle(old, release)), expect={"driver": {"version": expected}})
    assert reason in old.refusal() if reason else "healed" in old.heal()


def test_a_bundle_that_lacks_something_is_refused(old, node):
    bundle = add_bundle(old)
    for arguments, reason in [
        (["/opt/nothing"], "does not exist"),
        ([bundle, "--", "--force-fw-update"], "flash firmware"),
    ]:
        old.configure(ofed(*arguments))
        assert reason in old.refusal()
    old.configure(ofed(bundle))
    node.path(f"{bundle}/mlnxofedinstall").chmod(0o777)
    assert "others can write" in old.refusal()


def test_packages_that_depend_on_the_old_stack_go_only_if_listed(old):
    complaint = r"Those packages should be removed before uninstalling it:\n\nlustre-client ucx\n\nTo force it"
    bundle = add_bundle(
        old,
        body=f"""case "$*" in *--force*) {old.installs()} ;; *) printf '{complaint}'; exit 174 ;; esac""",
    )
    old.configure(ofed(bundle, "--may-remove=ucx"))
    assert "it would remove lustre-client;" in old.heal(2)
    assert old.changes() == ["mlnxofedinstall --without-fw-update"]
    old.configure(ofed(bundle, "--may-remove=ucx,lustre-client"))
    old.heal()


@pytest.mark.parametrize(
    "code, text", [(28, "disk space"), (172, "lacks packages"), (1, "may have removed")]
)
def test_the_installers_exit_codes_are_explained(old, code, text):
    old.configure(ofed(add_bundle(old, body=f"exit {code}")))
    assert text in old.heal(2)


@pytest.mark.parametrize("arguments", [[], ["--no-reload"]])
def test_a_driver_that_cannot_be_reloaded_needs_a_reboot(old, node, arguments):
    if not arguments:
        node.write("/sys/module/ib_core/refcnt", 3)
    old.configure(ofed(add_bundle(old), *arguments))
    assert "reboot_required" in old.heal(1)
    assert len(old.changes()) == 1
